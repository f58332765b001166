"""A column's predictor: a softmax over a shortlist of its values, and one more place that stands for all the others.

    score(value) = w · (log of its frequency, log of the trees' chance, each source's votes for it)

No weight is negative, so a source can only speak for what it votes for, and a reason is what it seems to be.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reale.data.facts import ABSENT
from reale.tables.learning.evidence import Source, evidence_from
from reale.tables.learning.target import Target
from reale.tables.learning.trees import Trees

SHORTLIST, COMMONEST = 24, 8
ROWS_AT_ONCE = 8192
FREQUENCY, TREES, IS_OTHER, IS_LISTED, FIRST_SOURCE = range(5)
SOURCE_FEATURES = 4
SURE_ENOUGH_FOR_A_QUANTITY = 0.5  # or else the trees' estimate comes first, since it is nearer
MOST_REASONS, SLIGHT_REASON = 3, 0.05


@dataclass
class ColumnModel:
    """What is learned and stored."""

    sources: list[Source]
    weights: np.ndarray
    trees: Trees | None

    @property
    def attributes(self) -> set[str]:
        of_trees = [*self.trees.ordered, *self.trees.categories] if self.trees else []
        return {*of_trees, *(name for source in self.sources for name in source.names)}

    def weighs(self, source: int) -> bool:
        return bool(self.weights[source_columns(source)].sum() > SLIGHT_REASON)


class Shortlists(NamedTuple):
    candidates: np.ndarray  # [rows, places], and ABSENT where they run out
    features: np.ndarray  # [rows, places + 1, features]
    estimates: np.ndarray  # [rows]: for a quantity, or else ABSENT

    def marks(self, truth: np.ndarray) -> np.ndarray:
        """[rows, places + 1]: where each row's true value is."""
        is_true = (self.candidates == truth[:, None]) & (self.candidates != ABSENT)
        return np.c_[is_true, ~is_true.any(1)]

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        """[rows, places + 1]"""
        scores = self.features.reshape(-1, len(weights)) @ weights.astype(np.float32)
        scores = scores.reshape(self.features.shape[:2]).astype(float)
        scores[:, :-1][self.candidates == ABSENT] = -np.inf
        chances = np.exp(scores - scores.max(1, keepdims=True))
        return chances / chances.sum(1, keepdims=True)

    def answers(self, weights: np.ndarray) -> "Answers":
        chances = self.probabilities(weights)[:, :-1]
        is_unsure = chances.max(1, keepdims=True) < SURE_ENOUGH_FOR_A_QUANTITY
        comes_first = is_unsure & (self.candidates == self.estimates[:, None])
        order = np.argsort(np.where(self.candidates == ABSENT, 1, -chances - comes_first), kind="stable")
        return Answers(np.take_along_axis(self.candidates, order, 1), np.take_along_axis(chances, order, 1))


class Answers(NamedTuple):
    values: np.ndarray  # [rows, places], best first
    probabilities: np.ndarray

    def ranks_of(self, values: np.ndarray) -> np.ndarray:
        is_right = (self.values == values[:, None]) & (self.values != ABSENT)
        return np.where(is_right.any(1), is_right.argmax(1) + 1, np.inf)


class ColumnPredictor:
    def __init__(self, target: Target, model: ColumnModel) -> None:
        self.target, self.model = target, model
        self.evidence = [evidence_from(target, source) for source in model.sources]

    def answers(self, rows: np.ndarray) -> Answers:
        parts = (self.shortlists(part).answers(self.model.weights) for part in _parts(rows))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def shortlists(self, rows: np.ndarray) -> Shortlists:
        target, trees = self.target, self.model.trees
        estimates = trees.estimates(target, rows) if trees and not trees.classes else np.full(len(rows), ABSENT)
        candidates = self._candidates(rows, estimates)
        others = len(target.known) - (target.codes[rows] != ABSENT)
        # After Good and Turing, the values that came once stand for those that have not come yet.
        uses = _with_the_rest(target.other_uses(rows, candidates), others + 0.5 + (target.counts == 1).sum())
        frequency = (uses.clip(0.5) / uses.sum(1, keepdims=True)).astype(np.float32)

        features = np.zeros((*frequency.shape, FIRST_SOURCE + SOURCE_FEATURES * len(self.evidence)), np.float32)
        features[..., FREQUENCY], features[:, -1, IS_OTHER], features[:, :-1, IS_LISTED] = np.log(frequency), 1, 1
        if trees and trees.classes:
            chances = _with_the_rest(trees.chances(target, rows, candidates), np.ones(len(rows)))
            features[..., TREES] = np.log(chances / frequency + 1e-3)
        for number, evidence in enumerate(self.evidence):
            votes, total = evidence.tally(rows, candidates)
            votes, total = _with_the_rest(votes, total), total[:, None].astype(np.float32)
            lift, is_unanimous = votes / frequency, votes > total - 1e-3
            own = np.log1p(lift * 3), np.log1p(lift / 10), 3 * votes / (total + 0.5), is_unanimous * np.log1p(total)
            features[..., source_columns(number)] = np.stack(own, -1)
        return Shortlists(candidates, features, estimates)

    def _candidates(self, rows: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        target = self.target
        if target.size <= SHORTLIST:
            values = np.tile(target.commonest, (len(rows), 1))
            return np.where(target.allows(rows, values), values, ABSENT)
        proposals = [evidence.proposals(rows) for evidence in self.evidence]
        common = np.tile(target.commonest[:SHORTLIST], (len(rows), 1))
        values = np.hstack([estimates[:, None], common, *(own.values for own in proposals)])
        # The estimate and the commonest values are always listed. Sources come by their worth, and break ties so.
        certain = np.tile(np.where(np.arange(1 + SHORTLIST) <= COMMONEST, 2, 1e-6), (len(rows), 1))
        weights = np.hstack([certain, *(own.weights / own.weights.shape[1] ** 0.5 for own in proposals)])
        weights = np.where(target.allows(rows, values), weights, 0)
        order = np.lexsort((-weights, values))
        ordered = np.take_along_axis(values, order, 1)
        is_repeat = np.zeros(values.shape, bool)
        np.put_along_axis(is_repeat, order[:, 1:], ordered[:, 1:] == ordered[:, :-1], 1)
        weights[is_repeat] = 0
        best = np.argsort(-weights, kind="stable")[:, :SHORTLIST]
        return np.where(np.take_along_axis(weights, best, 1) > 0, np.take_along_axis(values, best, 1), ABSENT)

    def reasons(self, rows: np.ndarray, values: np.ndarray) -> list[list[dict[str, Any]]]:
        """For each row's value, the sources that raise its score most above its rivals'."""
        lists, found = self.shortlists(rows), []
        for row, value, candidates, features, chances in zip(
            rows, values, lists.candidates, lists.features, lists.probabilities(self.model.weights), strict=True
        ):
            place = (candidates == value).argmax()
            rivals = np.where(np.arange(len(chances)) == place, 0, chances + 1e-30)
            leads = (features[place] - rivals @ features / rivals.sum()) * self.model.weights
            found.append(self._reasons(row, value, leads))
        return found

    def _reasons(self, row: int, value: int, leads: np.ndarray) -> list[dict[str, Any]]:
        target, trees = self.target, self.model.trees
        weighed = [(leads[source_columns(number)].sum(), own.reason) for number, own in enumerate(self.evidence)]
        uses = target.other_uses(np.array([row]), np.array([[value]])).item()
        usual = f"{uses} other rows of {target.table.name} have {target.own.name} {target.shown(value)}"
        weighed += [(leads[FREQUENCY], lambda *_: usual), (leads[TREES], lambda *_: "boosted trees favour it")]
        best = sorted(weighed, key=lambda pair: -pair[0])[:MOST_REASONS]
        reasons = [{"text": say(row, value), "weight": float(lead)} for lead, say in best if lead > SLIGHT_REASON]
        if trees and not trees.classes and trees.estimates(target, np.array([row]))[0] == value:
            reasons.insert(0, {"text": "it is the estimate of boosted trees", "weight": 0.0})
        return reasons


def source_columns(number: int) -> slice:
    return slice(FIRST_SOURCE + SOURCE_FEATURES * number, FIRST_SOURCE + SOURCE_FEATURES * (number + 1))


def _with_the_rest(parts: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.c_[parts, (whole - parts.sum(1)).clip(0)].astype(np.float32)


def _parts(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + ROWS_AT_ONCE] for start in range(0, max(1, len(rows)), ROWS_AT_ONCE))
