"""ReAlE's fast paths in tensor operations, for any device. A replacement changes one term of each window."""

import torch
from torch import Tensor

from reale.backends.devices import room_on
from reale.models.base import Batch, CandidateScorer, is_present, opened, positions
from reale.models.layers import lookup
from reale.models.reale import ReAlE


def score_variants(model: ReAlE, batch: Batch) -> Tensor:
    width = batch.entities.shape[1]
    position = torch.cat([positions(batch.entities).expand_as(batch.entities), batch.position], 1)
    role = model.shape.role(batch.relation[:, None], position)
    vectors = model.vectors(torch.cat([batch.entities, batch.replacement], 1))
    terms = (vectors * lookup(model.relations.flatten(0, 1), role)).sum(-1)
    own, new = terms[:, :width] * is_present(batch.entities), terms[:, width:]
    contexts = (lookup(model.biases, batch.relation) + own.sum(1))[:, None] - own
    contexts = contexts.gather(1, batch.position[..., None].expand_as(new))
    return model.total(contexts + new * is_present(batch.replacement))


def candidate_scorer(model: ReAlE) -> CandidateScorer:
    vectors = torch.sigmoid(model.entities.detach()).permute(1, 2, 0).contiguous()  # [windows, window size, entities]

    def score_tile(relation: Tensor, entities: Tensor, position: Tensor, candidates: Tensor) -> Tensor:
        context = model.window_sums(relation, opened(entities, position)).T[..., None]
        sums = torch.baddbmm(context, model.relations[relation, position].transpose(0, 1), vectors[..., candidates])
        return model.total(sums.permute(1, 2, 0))

    return model.tiled(score_tile, room_on(model.device).tile_values // len(vectors))
