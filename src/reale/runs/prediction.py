"""Answering queries, by label."""

import logging
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Facts
from reale.data.index import FactIndex
from reale.data.kinds import Kinds
from reale.engine.calibration import Calibration, Rivalry
from reale.errors import NonFiniteError
from reale.runs.questions import Allowed
from reale.runs.run import Run

log = logging.getLogger(__name__)

MOST_NAMED = 5


def finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise NonFiniteError
    return scores


def score_facts(run: Run, facts: Facts) -> np.ndarray:
    return finite(run.predictor.score_facts(facts)) if len(facts) else np.empty(0, np.float32)


def best_of(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the best scores above -inf, and their ranks. As in evaluation, ties count against them."""
    bar = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    leaders = np.flatnonzero((scores >= bar) & (scores > -np.inf))
    leaders = leaders[np.argsort(-scores[leaders], kind="stable")]
    return leaders[:top], np.searchsorted(-scores[leaders], -scores[leaders[:top]], "right")


class Answerer:
    """A run, with what may be an answer: no `excluded` fact, and only `allowed` labels or those of a suitable kind."""

    def __init__(self, run: Run, excluded: Facts, allowed: Allowed | None = None, any_kind: bool = False) -> None:
        self.run, self.vocabulary, self.scorer = run, run.dataset.vocabulary, run.predictor.scorer()
        self.excluded, self.allowed = excluded, allowed
        self.any_kind = any_kind or run.record.is_of_format_1  # which answers as it always did
        self.calibration = Calibration(**run.record.calibration) if run.record.calibration else None
        if self.calibration and excluded is run.known:
            self.calibration = self.calibration.without_valid()

    @cached_property
    def kinds(self) -> Kinds:
        return Kinds(self.run.index)

    def entities_for(self, role: int) -> np.ndarray:
        if self.allowed:
            return self.allowed.entities
        return np.ones(self.scorer.entities, bool) if self.any_kind else self.kinds.suiting(role)

    def answer(self, facts: Facts, position: np.ndarray, top: int) -> pd.DataFrame:
        """For queries with one open position: `query`, `rank`, the `entity`'s number, `score` and `probability`."""
        order, top = np.lexsort((position, facts.relation)), min(top, self.scorer.entities)  # neighbours share work
        excluded, learned = (
            FactIndex.for_queries(facts, own, self.vocabulary) for own in (self.excluded, self.run.learned)
        )

        def answer_chunk(chunk: slice) -> list[np.ndarray]:
            asked = facts[order[chunk]], position[order[chunk]]
            scores = finite(self.scorer.score(*asked).cpu().numpy())
            shown, (entities, ranks) = scores.copy(), np.zeros((2, len(scores), top), np.int64)
            shown[excluded.answers(*asked)] = -np.inf
            for row, role in enumerate(self.vocabulary.schema.role_at(asked[0].relation, asked[1]).tolist()):
                best, own_ranks = best_of(np.where(self.entities_for(role), shown[row], -np.inf), top)
                entities[row, : len(best)], ranks[row, : len(best)] = best, own_ranks
            own = np.take_along_axis(scores, entities, 1)
            chances = self._probabilities(scores, entities, learned.answers(*asked))
            return [
                values[ranks > 0] for values in np.broadcast_arrays(order[chunk, None], ranks, entities, own, chances)
            ]

        parts = list(self.scorer.map(answer_chunk, len(order))) or [list(np.empty((5, 0), int))]
        columns = map(np.concatenate, zip(*parts, strict=True))
        return pd.DataFrame(dict(zip(["query", "rank", "entity", "score", "probability"], columns, strict=True)))

    def probabilities(self, facts: Facts, position: np.ndarray) -> np.ndarray:
        """Of each fact, as an answer to the query that opens this position of it."""
        order, entity = np.lexsort((position, facts.relation)), facts.entities[np.arange(len(facts)), position]

        def of_chunk(chunk: slice) -> np.ndarray:
            asked = facts[order[chunk]], position[order[chunk]]
            scores = finite(self.scorer.score(*asked).cpu().numpy())
            return self._probabilities(scores, entity[order[chunk], None], self.run.index.answers(*asked))[:, 0]

        return np.concatenate(list(self.scorer.map(of_chunk, len(order))))[np.argsort(order)]

    def _probabilities(self, scores: np.ndarray, entities: np.ndarray, learned: Any) -> np.ndarray:
        """A learned fact has 1. The scores are overwritten."""
        if not self.calibration:
            return np.full(entities.shape, np.nan)
        rivalry = Rivalry.of(scores, learned)[0]
        own = np.take_along_axis(scores, entities, 1)
        return np.where(own == -np.inf, 1, self.calibration.probabilities(rivalry, own))

    def report_known_answers(self, facts: Facts, is_open: np.ndarray) -> None:
        """Say what `excluded` hides from these queries."""
        is_simple = (is_open.sum(1) == 1) & (facts.relation != ABSENT)
        simple = facts[is_simple]
        index = FactIndex.for_queries(simple, self.excluded, self.vocabulary)
        entities = index.answers(simple, is_open[is_simple].argmax(1))[1]
        names = [self.vocabulary.entities[entity] for entity in entities[:MOST_NAMED]]
        count = len(entities)
        for row in np.flatnonzero(~is_simple):
            is_same = ((self.excluded.widened(is_open.shape[1]).entities == facts.entities[row]) | is_open[row]).all(1)
            is_same &= (self.excluded.relation == facts.relation[row]) | (facts.relation[row] == ABSENT)
            found = self.excluded[is_same].distinct()
            count += len(found)
            names += [f"{name}({', '.join(rest)})" for name, *rest in self.vocabulary.labels_of(found[:MOST_NAMED])]
        if count:
            named = ", ".join(names[:MOST_NAMED]) + ", ..." * (count > MOST_NAMED)
            log.warning("left out %d known answer%s (%s). --exclude none lists them", count, "s" * (count > 1), named)
