"""What each Triton kernel is given. Triton comes only with PyTorch's GPU builds, so they are imported on use."""

from typing import Any

import torch
from torch import Tensor

from reale.backends.fast.boxe_training import BEND, INSIDE, straight_pieces
from reale.data.facts import ABSENT
from reale.models.base import CandidateScorer, opened, positions
from reale.models.boxe import BoxE
from reale.models.nalp import NaLP
from reale.models.reale import ReAlE


def _fill(scores: Tensor, kernel: str, *arguments: Any) -> Tensor:
    from reale.kernels import triton_kernels as kernels

    queries, entities = scores.shape
    grid = -(-entities // kernels.CANDIDATES.value), -(-queries // kernels.QUERIES.value)
    parts = (part.detach().contiguous() if isinstance(part, Tensor) else part for part in arguments)
    with torch.cuda.device_of(scores):
        getattr(kernels, kernel)[grid](scores, queries, entities, *parts)
    return scores


def reale_scorer(model: ReAlE) -> CandidateScorer:
    vectors = torch.sigmoid(model.entities).permute(1, 2, 0).contiguous()
    form = *vectors.shape[:2], model.settings.nonlinearity

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        weights, contexts = model.relations[relation, position], model.window_sums(relation, opened(entities, position))
        return _fill(vectors.new_empty(len(relation), model.shape.entities), "reale", vectors, weights, contexts, *form)

    return score


def boxe_scorer(model: BoxE) -> CandidateScorer:
    vectors = torch.stack([model.points.weight.T, model.bumps.weight.T], 1)

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        width, known = entities.shape[1], model.unbounded_points(opened(entities, position))
        middle, sides = model.boxes(relation, width)
        pieces = straight_pieces(middle, sides)[INSIDE:BEND]
        terms, arity = torch.stack([known, middle, *pieces], -1), (entities != ABSENT).sum(1)
        scores = vectors.new_empty(len(relation), model.shape.entities)
        return _fill(scores, "boxe", vectors, terms, arity, position, width, model.shape.arity, len(vectors))

    return score


def nalp_scorer(model: NaLP) -> CandidateScorer:
    everyone = torch.arange(model.shape.entities, device=model.device)
    last_layer = model.bias, model.output.weight, model.output.bias, len(model.bias)

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        known_roles = model.shape.role(relation[:, None], positions(entities))
        known = model.halves(known_roles, opened(entities, position)).amin(1)
        scores = known.new_empty(len(relation), model.shape.entities)
        roles, counts = model.shape.role(relation, position).unique_consecutive(return_counts=True)
        for role, rows, minima in zip(roles, scores.split(counts.tolist()), known.split(counts.tolist()), strict=True):
            _fill(rows, "nalp", model.halves(role.expand_as(everyone), everyone).T, minima, *last_layer)
        return scores

    return score
