from typing import Any, Literal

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
from reale.rules.combiner import TINY, Combiner, Shortlists, describe
from reale.rules.graph import spans

EMBEDDINGS: dict[str, type[Model]] = {"rolenet": RoleNet, "reale": ReAlE}
OWN_SETTINGS = {"embedding", "combiner", "paths"}
SHORTLIST = 100
BELOW_SHORTLIST = -100.0
FEWEST_FITTED_FACTS, MOST_FITTED_FACTS = 100, 12_000


class Hybrid(Rules):
    """Rules and an embedding, each learned from the training facts alone.

        chance(x) = softmax(embedding's scores)(x) + the rules' best confidence + a tenth of their second best
        score(x) = log softmax over the 100 best of (log chance(x) + combiner(evidence for x))

    The other candidates follow by chance, and a training fact scores 0. The combiner is fitted on two thirds of the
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
        self.combiner = Combiner()

    @classmethod
    def check(cls, settings: Any) -> None:
        EMBEDDINGS[settings.embedding].check(settings)

    def gradient_part(self) -> Model:
        return self.embedding

    def entity_vectors(self) -> Tensor:
        return self.embedding.entity_vectors()

    def relation_vectors(self) -> Tensor:
        return self.embedding.relation_vectors()

    def shortlist(self, logits: Tensor, *tensors: Tensor) -> tuple[Tensor, Shortlists, tuple[np.ndarray, np.ndarray]]:
        """Every candidate's chance, the best of them, and where the training facts are."""
        queries, position, known = self.as_queries(*tensors)
        logits = logits.cpu()
        if not logits.sum().isfinite():
            raise NonFiniteError
        logits[known] = torch.finfo(logits.dtype).min
        chances = logits.softmax(1).clamp_(min=TINY)
        chances[known] = 0
        candidates, evidence = self.rule_set.apply(
            queries, position, chances.numpy(), min(SHORTLIST, self.shape.entities)
        )
        best, answers = torch.from_numpy(candidates), np.bincount(known[0], minlength=len(queries))
        features = describe(
            self.rule_set.graph, queries, position, candidates, evidence, logits.gather(1, best), answers
        )
        return chances, Shortlists(best, chances.gather(1, best).clamp(min=TINY).log(), features), known

    def candidate_scorer(self) -> CandidateScorer:
        embedding, _ = scorer_of(self.embedding), self.rule_set

        def score(*tensors: Tensor) -> Tensor:
            chances, best, known = self.shortlist(embedding(*tensors), *tensors)
            leaders = (
                self.combiner.scores(best.start.to(self.device), best.features.to(self.device)).log_softmax(1).cpu()
            )
            scores = (
                chances.log_()
                .add_(BELOW_SHORTLIST)
                .scatter_(1, best.candidates, leaders.clamp(BELOW_SHORTLIST + 2, -TINY))
            )
            scores[known] = 0
            return scores.to(self.device)

        return score

    def complete(self, dataset: Dataset) -> Facts | None:
        valid = super().complete(dataset)
        if (
            valid is None
            or not self.settings.combiner
            or (size := min(len(valid) * 2 // 3, MOST_FITTED_FACTS)) < FEWEST_FITTED_FACTS
        ):
            return valid
        fitted, rest = np.split(np.random.default_rng(0).permutation(len(valid)), [size])
        self.combiner.fit(*(tensor.to(self.device) for tensor in self._examples(valid[fitted])))
        return valid[rest]

    @torch.no_grad()
    def _examples(self, facts: Facts) -> list[Tensor]:
        """For the queries whose shortlists hold an answer: starting scores, features, and which are answers."""
        embedding, queries, size, parts = scorer_of(self.embedding), pose_queries(facts, facts), chunk_size(self), []
        for first in range(0, len(queries.facts), size):
            rows = slice(first, first + size)
            arrays = queries.facts.relation[rows], queries.facts.entities[rows], queries.position[rows]
            tensors = [torch.tensor(array, device=self.device).long() for array in arrays]
            chances, best, _ = self.shortlist(embedding(*tensors), *tensors)
            index, query = spans(queries.answer_starts[:-1][rows], queries.answer_starts[1:][rows])
            is_answer = torch.zeros(chances.shape, dtype=torch.bool)
            is_answer[query, queries.answers[index]] = True
            is_answer = (is_answer.gather(1, best.candidates)) & (chances.gather(1, best.candidates) > 0)
            parts.append([tensor[is_answer.any(1)] for tensor in (best.start, best.features, is_answer)])
        return [torch.cat(column) for column in zip(*parts, strict=True)]
