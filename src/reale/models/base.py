"""What every model provides, and the slow but general ways to use it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from reale.data.facts import Vocabulary
from reale.settings import Settings as SharedSettings

if TYPE_CHECKING:
    from reale.training.fused_step import FusedForm

CandidateScorer = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(relation [queries], entities [queries, positions], position [queries]) -> scores [queries, entities]"""

FACTS_AT_ONCE = 4096


class Shape(NamedTuple):
    entities: int
    relations: int
    arity: int  # the largest

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Shape:
        return cls(len(vocabulary.entities), len(vocabulary.relations), max(vocabulary.arities))


class Model(nn.Module):
    """A model defines its `Settings`, its parameters and `forward`. The other methods are for speed."""

    Settings: ClassVar[type[SharedSettings]] = SharedSettings

    def __init__(self, shape: Shape, settings: SharedSettings) -> None:
        super().__init__()
        self.shape = shape
        self.settings = settings

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def runs_compiled(self) -> bool:
        return self.settings.compiled and self.device.type == "cpu"

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        """Score facts, higher being likelier: relation [...], entities [..., positions] -> [...].

        The leading axes broadcast. Positions past a fact's arity hold `ABSENT`, and must count for nothing.
        """
        raise NotImplementedError

    def candidate_scorer(self) -> CandidateScorer:
        """A function that scores every entity in each query's open position, with the present weights."""

        def score_candidates(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
            candidates = torch.arange(self.shape.entities, device=self.device)
            scores = torch.empty(len(relation), len(candidates), device=self.device)
            is_open = torch.arange(entities.shape[1], device=self.device) == position[:, None]
            for query in range(len(relation)):
                for part in candidates.split(FACTS_AT_ONCE):
                    facts = torch.where(is_open[query], part[:, None], entities[query])
                    scores[query, part] = self(relation[query, None], facts)
            return scores

        return score_candidates

    def fused_form(self) -> FusedForm | None:
        """The model as the fused CPU step needs it, if it has such a form."""
        return None
