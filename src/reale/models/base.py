"""What every model provides, and the slow but general ways to use it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from reale.data.facts import ABSENT, Vocabulary
from reale.data.schema import role_number
from reale.errors import RealeError
from reale.settings import Settings as SharedSettings

CandidateScorer = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(relation [queries], entities [queries, positions], position [queries]) -> scores [queries, entities]"""

VALUES_AT_ONCE = 2**22  # in the largest tensor of a tile


class Shape(NamedTuple):
    entities: int
    relations: int
    arity: int  # the largest
    shared_roles: Any = None  # as the schema's, if facts have qualifiers

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Shape:
        schema = vocabulary.schema
        shared_roles = schema.shared_roles if schema.has_qualifiers else None
        return cls(len(vocabulary.entities), len(schema.relations), schema.width, shared_roles)

    @property
    def role_count(self) -> int:
        return self.relations * self.arity if self.shared_roles is None else 1 + int(self.shared_roles.max())

    def role_rows(self) -> Tensor:
        """[relations, arity]: each position's row in a table of `role_count` rows, for models that take qualifiers."""
        if self.shared_roles is None:
            return torch.arange(self.role_count).view(self.relations, self.arity)
        return torch.tensor(self.shared_roles)

    def role(self, relation: Any, position: Any) -> Any:
        """The row for a relation's position, in a table of `relations * arity` rows."""
        return role_number(relation, position, self.arity)


class Batch(NamedTuple):
    """Facts, each with variants that put one entity in one position. Variant 0 is the fact itself."""

    relation: Tensor  # [facts]
    entities: Tensor  # [facts, positions]
    position: Tensor  # [facts, variants]
    replacement: Tensor  # [facts, variants]; ABSENT where a fact has fewer variants
    pool: tuple[Tensor, Tensor] | None = None  # shared rivals, sorted, and the log of how many each stands for

    def variants(self) -> Tensor:
        """Their entities: [facts, variants, positions]."""
        is_replaced = (self.position[..., None] == positions(self.entities)) & is_present(self.replacement)
        return torch.where(is_replaced, self.replacement[..., None], self.entities[:, None])

    def choices(self) -> Tensor:
        """From a sampler that draws for each position: [facts, positions, the fact's own entity and its negatives]."""
        return torch.cat([self.entities[..., None], self.replacement[:, 1:].view(*self.entities.shape, -1)], 2)


def is_present(entities: Tensor) -> Tensor:
    """[...] -> [..., 1], to mask vectors with."""
    return (entities != ABSENT)[..., None]


def positions(entities: Tensor) -> Tensor:
    return torch.arange(entities.shape[-1], device=entities.device)


def opened(entities: Tensor, position: Tensor) -> Tensor:
    """Queries' entities, with the open position made ABSENT."""
    return entities.scatter(1, position[:, None], ABSENT)


class Model(nn.Module):
    """A model defines its `Settings`, its parameters and `forward`. Every other method has a default."""

    Settings: ClassVar[type[SharedSettings]] = SharedSettings
    revision: ClassVar[int] = 1  # part of a run's identity. It rises when the same settings give other numbers
    takes_qualifiers: ClassVar[bool] = False  # if so, it knows a role by `Shape.role_rows`, and not by its position
    entity_tables: ClassVar[tuple[str, ...]] = ("entities",)  # the attributes to export
    relation_tables: ClassVar[tuple[str, ...]] = ("relations",)

    def __init__(self, shape: Shape, settings: SharedSettings) -> None:
        super().__init__()
        self.shape = shape
        self.settings = settings

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        """Score facts, higher being likelier: relation [...], entities [..., positions] -> [...].

        The relation's axes broadcast. Positions past a fact's arity hold `ABSENT`, and must count for nothing.
        """
        raise NotImplementedError

    def penalty(self, relation: Tensor, entities: Tensor) -> Tensor | float:
        """What the model adds to each fact's loss."""
        return 0.0

    def start_epoch(self, relation: Tensor, entities: Tensor) -> None:
        """Called with all the training facts, without gradients, before each epoch."""

    def entity_vectors(self) -> Tensor:
        """[entities, width], for export."""
        return self._rows_of(self.entity_tables, self.shape.entities)

    def relation_vectors(self) -> Tensor:
        return self._rows_of(self.relation_tables, self.shape.relations)

    def _rows_of(self, names: tuple[str, ...], count: int) -> Tensor:
        tables = [value for name, value in self.named_parameters() if name.partition(".")[0] in names]
        if not tables:
            raise RealeError(f"{type(self).__name__} has no table called {' or '.join(names)} to export")
        return torch.cat([table.reshape(count, -1) for table in tables], 1)

    # The rest are for speed. A model may override them, and they must then agree with these defaults.

    def score_variants(self, batch: Batch) -> Tensor:
        """[facts, variants]. The scores of ABSENT variants are ignored."""
        return self(batch.relation[:, None], batch.variants())

    def candidate_scorer(self, values_at_once: int = VALUES_AT_ONCE) -> CandidateScorer:
        """A function that scores every entity in each query's open position, with the present weights."""

        def score_tile(relation: Tensor, entities: Tensor, position: Tensor, candidates: Tensor) -> Tensor:
            is_open = (positions(entities) == position[:, None])[:, None]
            return self(relation[:, None], torch.where(is_open, candidates[:, None], entities[:, None]))

        return self.tiled(score_tile, values_at_once // (self.shape.arity * self.settings.dim))

    def tiled(self, score_tile: Callable[..., Tensor], pairs: int) -> CandidateScorer:
        """A scorer that keeps to a memory budget, by passing `score_tile` so many pairs of query and candidate."""
        parts = torch.arange(self.shape.entities, device=self.device).split(max(1, pairs))

        def score(*queries: Tensor) -> Tensor:
            groups = zip(*(tensor.split(max(1, pairs // self.shape.entities)) for tensor in queries), strict=True)
            return torch.cat([torch.cat([score_tile(*group, part) for part in parts], 1) for group in groups])

        return score
