"""Negatives for a batch, drawn on the facts' own device, in fixed shapes and without waiting for it."""

import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.models.base import Batch, positions
from reale.settings import Settings
from reale.training.losses import POOLED_LOSSES

ATTEMPTS = 6  # draws from which a filtered sampler takes the first that makes no training fact
MULTIPLIER = 0x5851F42D4C957F2D


class Sampler:
    def __init__(self, relation: Tensor, entities: Tensor, entity_count: int, settings: Settings) -> None:
        """`relation` and `entities` are all the training facts."""
        self.entity_count, self.kind, self.width = entity_count, settings.sampler, entities.shape[1]
        self.negatives = 0 if settings.loss in POOLED_LOSSES else settings.negatives
        if self.kind in ("filtered", "role"):
            factors = [pow(MULTIPLIER, 1 + position, 2**63) for position in range(self.width)]
            self.factors = torch.tensor(factors, device=entities.device)
            self.known = self._hashes(relation, entities).sort().values
        if self.kind == "role":
            roles = relation[:, None] * self.width + positions(entities)
            pairs = (roles * entity_count + entities)[entities != ABSENT].unique()
            self.role_entities, self.role_sizes = pairs % entity_count, torch.bincount(pairs // entity_count)
            self.role_starts = self.role_sizes.cumsum(0) - self.role_sizes

    def draw(self, relation: Tensor, entities: Tensor) -> Batch:
        if self.kind in ("position", "filtered"):
            position = positions(entities)[:, None].expand(-1, self.negatives).flatten().expand(len(entities), -1)
        else:
            position = _below((entities != ABSENT).sum(1, keepdim=True).expand(-1, self.negatives))
        original = entities.gather(1, position)
        if self.kind == "position":
            replacement = torch.randint_like(original, self.entity_count)
        elif self.kind == "fact":
            replacement = (original + torch.randint_like(original, 1, max(2, self.entity_count))) % self.entity_count
        else:
            replacement = self._filtered(relation, entities, position, original)
        return with_negatives(relation, entities, position, replacement.masked_fill(original == ABSENT, ABSENT))

    def _filtered(self, relation: Tensor, entities: Tensor, position: Tensor, original: Tensor) -> Tensor:
        attempts = torch.randint(self.entity_count, (*position.shape, ATTEMPTS), device=position.device)
        if self.kind == "role":
            role = (relation[:, None] * self.width + position)[..., None].expand_as(attempts)
            in_role = self.role_entities[self.role_starts[role] + _below(self.role_sizes[role])]
            attempts = torch.cat([in_role, attempts], -1)
        change = (attempts - original[..., None]) * self.factors[position][..., None]
        hashes = (self._hashes(relation, entities)[:, None, None] + change).contiguous()
        is_false = self.known[torch.searchsorted(self.known, hashes).clamp(max=len(self.known) - 1)] != hashes
        return attempts.gather(-1, is_false.byte().argmax(-1, keepdim=True))[..., 0]

    def _hashes(self, relation: Tensor, entities: Tensor) -> Tensor:
        """Linear in each entity, so that a corruption's hash follows from its fact's."""
        return relation + ((entities - ABSENT) * self.factors[: entities.shape[1]]).sum(1)


def _below(bounds: Tensor) -> Tensor:
    return torch.randint(2**62, bounds.shape, device=bounds.device) % bounds


def with_negatives(relation: Tensor, entities: Tensor, position: Tensor, replacement: Tensor) -> Batch:
    first = entities[:, :1]
    return Batch(
        relation, entities, torch.cat([torch.zeros_like(first), position], 1), torch.cat([first, replacement], 1)
    )
