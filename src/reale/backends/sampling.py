"""Negatives for a batch, drawn on the facts' own device, in fixed shapes and without waiting for it."""

from collections.abc import Callable, Iterator
from types import EllipsisType

import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.data.index import hash_factors
from reale.models.base import Batch, Shape, positions
from reale.settings import POOLED_LOSSES, POSITION_SAMPLERS, Settings

ATTEMPTS = 6  # draws from which a filtered sampler takes the first that makes no training fact
ROLE_SAMPLERS = ("role", "mixed")
Wanted = Callable[[Tensor], Tensor | EllipsisType]


class Sampler:
    def __init__(
        self, relation: Tensor, entities: Tensor, shape: Shape, settings: Settings, wanted: Wanted = lambda _: ...
    ) -> None:
        """`relation` and `entities` are all the training facts, and `wanted` is a back end's."""
        self.wanted = wanted
        self.entity_count = entity_count = shape.entities
        self.shape, self.kind = shape, settings.sampler
        self.negatives = 0 if settings.loss in POOLED_LOSSES else settings.negatives
        self.loss, self.shared_negatives = settings.loss, settings.shared_negatives
        if self.loss == "shared_softmax":
            # Frequent entities are the hard rivals, so half of the draws follow frequency.
            degree = torch.bincount(entities[entities != ABSENT], minlength=entity_count).double()
            self.chances = (degree / degree.sum() + 1 / entity_count) / 2
            self.cumulative = self.chances.cumsum(0)
        if self.kind in ("filtered", *ROLE_SAMPLERS):
            self.factors = torch.tensor(hash_factors(shape.arity), device=entities.device)
            self.known = self._hashes(relation, entities).sort().values
        if self.kind in ROLE_SAMPLERS:
            roles = shape.role(relation[:, None], positions(entities))
            pairs = (roles * entity_count + entities)[entities != ABSENT].unique()
            self.role_entities, self.role_sizes = pairs % entity_count, torch.bincount(pairs // entity_count)
            self.role_starts = self.role_sizes.cumsum(0) - self.role_sizes

    def draw(self, relation: Tensor, entities: Tensor) -> Batch:
        return next(self.draw_several(relation, entities, len(relation)))

    def draw_several(self, relation: Tensor, entities: Tensor, batch_size: int) -> Iterator[Batch]:
        parts = relation, entities, *self._variants(relation, entities)
        for own in zip(*(part.split(batch_size) for part in parts), strict=True):
            yield Batch._make([*own, self._pool(entities.device) if self.loss in POOLED_LOSSES else None])

    def _variants(self, relation: Tensor, entities: Tensor) -> tuple[Tensor, Tensor]:
        if self.kind in POSITION_SAMPLERS:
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
        first, replacement = entities[:, :1], replacement.masked_fill(original == ABSENT, ABSENT)
        return torch.cat([torch.zeros_like(first), position], 1), torch.cat([first, replacement], 1)

    def _pool(self, device: torch.device) -> tuple[Tensor, Tensor]:
        if self.loss == "full_softmax" or self.entity_count <= self.shared_negatives:
            return torch.arange(self.entity_count, device=device), torch.zeros((), device=device)
        # One draw from each equal slice of the distribution varies less than independent draws.
        size = self.shared_negatives
        slices = torch.arange(size, device=device) + torch.rand(size, device=device).double()
        pool = torch.searchsorted(self.cumulative, slices / size).clamp(max=self.entity_count - 1)
        return pool, -torch.log(self.chances[pool] * size).float()

    def _filtered(self, relation: Tensor, entities: Tensor, position: Tensor, original: Tensor) -> Tensor:
        attempts = torch.randint(self.entity_count, (*position.shape, ATTEMPTS), device=position.device)
        if self.kind in ROLE_SAMPLERS:
            role = self.shape.role(relation[:, None], position)[..., None].expand_as(attempts)
            in_role = self.role_entities[self.role_starts[role] + _below(self.role_sizes[role])]
            if self.kind == "mixed":
                in_role = torch.where(torch.randint_like(position, 2)[..., None] == 0, in_role, attempts)
            attempts = torch.cat([in_role, attempts], -1)
        # A corruption's hash is its entity times the position's factor, plus the rest.
        factor = self.factors[position]
        rest, chosen = self._hashes(relation, entities)[:, None] - original * factor, attempts[..., 0].clone()
        again = self.wanted(self._is_known(rest + chosen * factor))
        is_false = ~self._is_known(rest[again][..., None] + attempts[again] * factor[again][..., None])
        chosen[again] = attempts[again].gather(-1, is_false.byte().argmax(-1, keepdim=True))[..., 0]
        return chosen

    def _is_known(self, hashes: Tensor) -> Tensor:
        return self.known[torch.searchsorted(self.known, hashes.contiguous()).clamp(max=len(self.known) - 1)] == hashes

    def _hashes(self, relation: Tensor, entities: Tensor) -> Tensor:
        """Linear in each entity, so that a corruption's hash follows from its fact's."""
        return relation + ((entities - ABSENT) * self.factors[: entities.shape[1]]).sum(1)


def _below(bounds: Tensor) -> Tensor:
    return torch.randint(2**62, bounds.shape, device=bounds.device) % bounds
