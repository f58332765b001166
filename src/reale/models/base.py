"""What every model provides, and the slow but general ways to use it."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary
from reale.errors import RealeError
from reale.settings import POOLED_LOSSES
from reale.settings import Settings as SharedSettings

if TYPE_CHECKING:
    from reale.training.fused_step import FusedForm

CandidateScorer = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(relation [queries], entities [queries, positions], position [queries]) -> scores [queries, entities]"""

CPU_VALUES_AT_ONCE, GPU_VALUES_AT_ONCE = 2**22, 2**27  # in the largest tensor of a tile


class Shape(NamedTuple):
    entities: int
    relations: int
    arity: int  # the largest

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Shape:
        return cls(len(vocabulary.entities), len(vocabulary.relations), max(vocabulary.arities))


class Batch(NamedTuple):
    """Facts, each with variants that put one entity in one position. Variant 0 is the fact itself."""

    relation: Tensor  # [facts]
    entities: Tensor  # [facts, positions]
    position: Tensor  # [facts, variants]
    replacement: Tensor  # [facts, variants]; ABSENT where a fact has fewer variants
    pool: tuple[Tensor, Tensor] | None = None  # shared rivals, sorted, and the log of how many each stands for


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
    scores_queries: ClassVar[bool] = False  # if so, `candidate_scorer` is the definition, and `forward` a summary
    entity_tables: ClassVar[tuple[str, ...]] = ("entities",)  # the attributes to export
    relation_tables: ClassVar[tuple[str, ...]] = ("relations",)

    def __init__(self, shape: Shape, settings: SharedSettings) -> None:
        super().__init__()
        self.shape = shape
        self.settings = settings

    @classmethod
    def check(cls, settings: SharedSettings) -> None:
        """Refuse settings that this kind of model cannot train with."""
        if settings.loss in POOLED_LOSSES:
            raise RealeError(
                f"loss={settings.loss} needs a model that compares by a dot product, which {cls.__name__} does not"
            )

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    @property
    def runs_compiled(self) -> bool:
        return self.settings.fast and self.device.type == "cpu"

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

    def gradient_part(self) -> Model | None:
        """The model that the epochs train."""
        return self

    def complete(self, dataset: Dataset) -> Facts | None:
        """Learn what needs no gradients, after the epochs. If it does, return the facts to validate the result on."""
        return None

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
        is_replaced = (batch.position[..., None] == positions(batch.entities)) & is_present(batch.replacement)
        variants = torch.where(is_replaced, batch.replacement[..., None], batch.entities[:, None])
        return self(batch.relation[:, None], variants)

    def candidate_scorer(self) -> CandidateScorer:
        """A function that scores every entity in each query's open position, with the present weights."""

        def score_tile(relation: Tensor, entities: Tensor, position: Tensor, candidates: Tensor) -> Tensor:
            is_open = (positions(entities) == position[:, None])[:, None]
            return self(relation[:, None], torch.where(is_open, candidates[:, None], entities[:, None]))

        return self.tiled(score_tile, self.shape.arity * self.settings.dim)

    def tiled(
        self, score_tile: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor], values_for_pair: int
    ) -> CandidateScorer:
        """A scorer that keeps to a memory budget, by passing `score_tile` some queries and some candidates."""
        pairs = max(1, (CPU_VALUES_AT_ONCE if self.device.type == "cpu" else GPU_VALUES_AT_ONCE) // values_for_pair)
        parts = torch.arange(self.shape.entities, device=self.device).split(pairs)

        def score(*queries: Tensor) -> Tensor:
            groups = zip(*(tensor.split(max(1, pairs // self.shape.entities)) for tensor in queries), strict=True)
            return torch.cat([torch.cat([score_tile(r, e, p, part) for part in parts], 1) for r, e, p in groups])

        return score

    def fused_form(self) -> FusedForm | None:
        """The model as the fused CPU step needs it, if it has such a form."""
        return None
