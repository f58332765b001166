"""Each fact's loss. Those over a fact's own corruptions suit any model; the other two need a dot product."""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from reale.data.facts import ABSENT
from reale.models.base import Batch, Model, positions
from reale.models.dot_product import DotProductModel

POOLED_LOSSES = ("shared_softmax", "full_softmax")


def fact_losses(model: Model, batch: Batch) -> Tensor:
    """[facts]"""
    penalty = model.penalty(batch.relation, batch.entities)
    if model.settings.loss in POOLED_LOSSES:
        assert isinstance(model, DotProductModel)
        return _pooled_softmax(model, batch) + penalty

    settings = model.settings
    scores = model.score_variants(batch) if settings.fast else Model.score_variants(model, batch)
    true, rivals = scores[:, 0], scores[:, 1:].masked_fill(batch.replacement[:, 1:] == ABSENT, -torch.inf)
    if settings.loss == "softmax":
        return torch.logaddexp(true, rivals.logsumexp(1)) - true + penalty
    if settings.loss == "hinge":
        return torch.relu(settings.margin + rivals - true[:, None]).sum(1) + penalty
    logits = (settings.temperature * scores[:, 1:].detach()).masked_fill(rivals == -torch.inf, -torch.inf)
    return softplus(-settings.margin - true) + (logits.softmax(1) * softplus(settings.margin + rivals)).sum(1) + penalty


def _pooled_softmax(model: DotProductModel, batch: Batch) -> Tensor:
    """A softmax for each position, against all entities or against uniform draws that the batch shares."""
    count = model.shape.entities
    if model.settings.loss == "full_softmax":
        pool = torch.arange(count, device=model.device)
    else:
        pool = torch.randint(count, (model.settings.shared_negatives,), device=model.device)
    queries = model.fold(batch.relation, batch.entities)[0]
    true = (queries * model.candidates(batch.entities, positions(batch.entities))).sum(-1)

    present = batch.entities != ABSENT
    groups = [present]
    if model.candidates_depend_on_position:
        groups = [present & (positions(present) == position) for position in range(present.shape[1])]
    losses = torch.zeros_like(true)
    for position, rows in enumerate(groups):
        scores = queries[rows] @ model.candidates(pool, position).T
        # The answer is not its own rival, and a draw stands for count / len(pool) entities.
        scores = scores.masked_fill_(pool == batch.entities[rows][:, None], torch.finfo(scores.dtype).min)
        losses[rows] = softplus(scores.logsumexp(1) + math.log(count / len(pool)) - true[rows])
    return losses.sum(1)
