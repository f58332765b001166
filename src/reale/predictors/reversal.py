"""Evidence from the other direction: how much a candidate, once in place, raises the scores of the known entities."""

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import Facts
from reale.models.base import is_present, opened
from reale.models.layers import lookup
from reale.models.rolenet import RoleNet

FEATURES = 6
FAR = 20.0  # beyond any gain, for the positions that have no known entity


def gains(model: RoleNet, relation: Tensor, entities: Tensor, position: Tensor, vectors: Tensor) -> Tensor:
    """[queries, candidates, positions], from the candidates' `vectors`. A score is linear in each other entity."""
    role, known = model.role_rows[relation, : entities.shape[1]], opened(entities, position)
    x = model.entities(known)[..., :-1] * is_present(known) * lookup(model.is_seen, known)
    scaled = x * (1 + model.scales(role))
    first, second, _ = model.roles(role).chunk(3, -1)
    slopes = x * (first + 2 * second * (scaled.sum(1, keepdim=True) - scaled))
    return (vectors * (1 + model.scales(role.gather(1, position[:, None])))) @ slopes.mT


def describe(model: RoleNet, queries: Facts, position: np.ndarray, candidates: Tensor) -> Tensor:
    """[queries, candidates, FEATURES], on the CPU."""
    arrays = queries.relation, queries.entities, position
    relation, entities, place = (torch.tensor(array, device=model.device).long() for array in arrays)
    vectors, known = model.entities(candidates)[..., :-1], opened(entities, place)
    each = gains(model, relation, entities, place, vectors)
    is_unused = (is_present(known) * lookup(model.is_seen, known)).mT == 0
    mean = each.sum(-1) / (~is_unused).sum(-1).clamp(min=1)
    extremes = each.masked_fill(is_unused, -FAR).amax(-1), each.masked_fill(is_unused, FAR).amin(-1)
    relative = mean - mean.amax(1, keepdim=True), mean - mean.mean(1, keepdim=True)
    return torch.stack([mean, *extremes, *relative, vectors.norm(dim=-1)], -1).cpu()
