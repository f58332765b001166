"""ReAlE's variants in tensor operations, for any sampler. A replacement changes one term of each window."""

import torch
from torch import Tensor

from reale.models.base import Batch, is_present, positions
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
