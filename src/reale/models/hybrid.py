from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import ConfigDict, model_validator
from torch import Tensor

from reale import settings as shared
from reale.data.facts import Dataset, Facts
from reale.errors import NonFiniteError
from reale.models.base import CandidateScorer, Model, Shape
from reale.models.reale import ReAlE
from reale.models.rolenet import RoleNet
from reale.models.rules import Rules
from reale.ranking.evaluator import chunk_size, scorer_of
from reale.ranking.queries import pose_queries
from reale.rules.combiner import Combiner, Shortlists
from reale.rules.features import TINY, describe
from reale.rules.graph import spans
from reale.rules.likeness import Likeness, unit_vectors

EMBEDDINGS: dict[str, type[Model]] = {"rolenet": RoleNet, "reale": ReAlE}
OWN_SETTINGS = {"embedding", "combiner", "paths"}
SHORTLIST = 100
BELOW_SHORTLIST = -100.0
FEWEST_FITTED_FACTS, MOST_FITTED_FACTS = 100, 15_000
MOST_CHECKED_FACTS, MOST_JUDGED_FACTS = 1000, 5000  # of the rest


class Shortlisted(NamedTuple):
    chances: Tensor  # [queries, entities], and 0 for the training facts
    candidates: Tensor  # [queries, size]: the best of them
    lists: Shortlists
    known: tuple[np.ndarray, np.ndarray]  # where the training facts are in `chances`


class Hybrid(Rules):
    """Rules and an embedding, each learned from the training facts alone.

        chance(x) = softmax(embedding's scores)(x) + (the rules' best confidence + a tenth of their second best)²
        score(x) = log softmax over the 100 best of (log chance(x) + combiner(evidence for x))

    The other candidates follow by chance, and a training fact scores 0. The combiner is fitted on four fifths of the
    validation facts, and the run's validation metrics come from the rest.
    """

    class Settings(Rules.Settings):
        """All but `embedding`, `combiner` and `paths` are the embedding's, with its defaults."""

        model_config = ConfigDict(extra="allow")
        embedding: Literal["rolenet", "reale"] = "rolenet"
        combiner: bool = True

        @model_validator(mode="before")
        @classmethod
        def _fill_from_embedding(cls, values: dict[str, Any]) -> dict[str, Any]:
            own = {key: value for key, value in values.items() if key in OWN_SETTINGS}
            others = {key: value for key, value in values.items() if key not in OWN_SETTINGS}
            return EMBEDDINGS.get(own.get("embedding", ""), RoleNet).Settings.parse(others).model_dump() | own

        def of_embedding(self) -> shared.Settings:
            return EMBEDDINGS[self.embedding].Settings.parse(self.model_dump(exclude=OWN_SETTINGS))

        def shortfalls(self) -> list[str]:
            return self.of_embedding().shortfalls()

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        self.embedding = EMBEDDINGS[settings.embedding](shape, settings.of_embedding())
        self.combiner = Combiner(shape.relations * shape.arity)
        self.likeness: Likeness | None = None

    @classmethod
    def check(cls, settings: Any) -> None:
        EMBEDDINGS[settings.embedding].check(settings)

    def gradient_part(self) -> Model:
        return self.embedding

    def entity_vectors(self) -> Tensor:
        return self.embedding.entity_vectors()

    def relation_vectors(self) -> Tensor:
        return self.embedding.relation_vectors()

    @torch.no_grad()
    def _shortlister(self) -> Callable[[Tensor, Tensor, Tensor], Shortlisted]:
        embedding, rule_set = scorer_of(self.embedding), self.rule_set
        if self.likeness is None or self.likeness.graph is not rule_set.graph:
            self.likeness = Likeness(rule_set.graph)
        likeness, units = self.likeness, unit_vectors(self.entity_vectors().cpu().numpy())

        def shortlist(*tensors: Tensor) -> Shortlisted:
            queries, position, known = self.as_queries(*tensors)
            logits = embedding(*tensors).cpu()
            if not logits.sum().isfinite():
                raise NonFiniteError
            logits[known] = torch.finfo(logits.dtype).min
            chances = logits.softmax(1).clamp_(min=TINY)
            chances[known] = 0
            size = min(SHORTLIST, self.shape.entities)
            candidates, evidence = rule_set.apply(queries, position, chances.numpy(), size, power=2)
            best, answers = torch.from_numpy(candidates), np.bincount(known[0], minlength=len(queries))
            alike = likeness.describe(units, queries, position, candidates)
            lists = (
                torch.from_numpy(rule_set.graph.roles(queries.relation, position)),
                chances.gather(1, best).clamp(min=TINY).log(),
                describe(
                    rule_set.graph, queries, position, candidates, evidence, logits.gather(1, best), answers, alike
                ),
            )
            return Shortlisted(chances, best, Shortlists(*(tensor.to(self.device) for tensor in lists)), known)

        return shortlist

    def candidate_scorer(self) -> CandidateScorer:
        shortlist = self._shortlister()

        def score(*tensors: Tensor) -> Tensor:
            chances, best, lists, known = shortlist(*tensors)
            leaders = self.combiner(lists).log_softmax(1).cpu().clamp(BELOW_SHORTLIST + 2, -TINY)
            scores = chances.log_().add_(BELOW_SHORTLIST).scatter_(1, best, leaders)
            scores[known] = 0
            return scores.to(self.device)

        return score

    def complete(self, dataset: Dataset) -> Facts | None:
        valid = super().complete(dataset)
        if valid is None or not self.settings.combiner:
            return valid
        size = min(len(valid) * 4 // 5, MOST_FITTED_FACTS)
        if size < FEWEST_FITTED_FACTS:
            return valid
        fitted, rest = np.split(np.random.default_rng(0).permutation(len(valid)), [size])
        lists, is_answer = self._examples(valid[fitted])
        if len(is_answer):
            self.combiner.fit(lists, is_answer)
            self.combiner.withdraw_unless_better(*self._examples(valid[rest[:MOST_CHECKED_FACTS]]))
        return valid[rest[:MOST_JUDGED_FACTS]]

    @torch.no_grad()
    def _examples(self, facts: Facts) -> tuple[Shortlists, Tensor]:
        """The shortlists that hold an answer, and which of their candidates are answers."""
        shortlist, queries, size = self._shortlister(), pose_queries(facts, facts), chunk_size(self)

        def examples(rows: slice) -> list[Tensor]:
            arrays = queries.facts.relation[rows], queries.facts.entities[rows], queries.position[rows]
            chances, best, lists, _ = shortlist(*(torch.tensor(array, device=self.device).long() for array in arrays))
            index, query = spans(queries.answer_starts[:-1][rows], queries.answer_starts[1:][rows])
            is_answer = torch.zeros(chances.shape, dtype=torch.bool)
            is_answer[query, queries.answers[index]] = True
            is_answer = (is_answer.gather(1, best) & (chances.gather(1, best) > 0)).to(self.device)
            halved = lists._replace(features=lists.features.half())  # they take most of a run's memory
            return [tensor[is_answer.any(1)] for tensor in (*halved, is_answer)]

        parts = [examples(slice(first, first + size)) for first in range(0, len(queries.facts), size)]
        *lists, is_answer = (torch.cat(column) for column in zip(*parts, strict=True))
        return Shortlists(*lists), is_answer
