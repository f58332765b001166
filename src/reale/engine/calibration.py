"""From any predictor's scores to probabilities, by a logistic regression on validation queries.

A probability is the chance that the completed fact is true, given that the query has some missing answer. It is each
answer's own, so those of a query with several answers add up to more than 1.
"""

from typing import NamedTuple

import numpy as np
import torch

from reale.backends.counting import Scorer
from reale.data.facts import Facts
from reale.data.index import FactIndex

LEADERS, FITTED_LEADERS, MOST_QUERIES = 100, 20, 4000
SHARPNESSES = (2, 4, 8, 16)  # tried as the typical lead of the first candidate over the last fitted one, in logits
LOWEST_LOG, RIDGE, NEWTON_STEPS = -20, 2.0, 12


class Rivalry(NamedTuple):
    """What a candidate's score is compared with."""

    leaders: np.ndarray  # [queries, LEADERS]: the best scores but for the learned answers', -inf where they run out
    learned: np.ndarray  # [queries]: how many answers were learned

    @classmethod
    def of(cls, scores: np.ndarray, learned: tuple[np.ndarray, np.ndarray]) -> tuple["Rivalry", np.ndarray]:
        """Also the leading entities. The learned answers' scores become -inf."""
        scores[learned] = -np.inf
        leaders, entities = torch.from_numpy(scores).topk(min(LEADERS, scores.shape[1]))
        return cls(leaders.numpy(), np.bincount(learned[0], minlength=len(scores))), entities.numpy()


def _features(rivalry: Rivalry, scores: np.ndarray, temperature: float) -> np.ndarray:
    """scores [queries, candidates] -> [queries, candidates, features]. The first is the log-odds of their softmax."""
    top = np.nan_to_num(rivalry.leaders[:, :1], neginf=0).astype(float)
    leads, gap = (((values - top) / temperature).clip(2 * LOWEST_LOG, 0) for values in (rivalry.leaders, scores))
    log_total = np.log(np.exp(leads).sum(1, keepdims=True))
    log_share, entropy = (gap - log_total).clip(LOWEST_LOG), -(np.exp(leads - log_total) * (leads - log_total)).sum(1)
    lead = np.log1p((gap - leads[:, -1:]).clip(0))
    odds = log_share - np.log(1.001 - np.exp(log_share))
    columns = odds, 1, np.exp(log_share), np.exp(gap), np.log1p(-gap), lead, np.log1p(rivalry.learned)[:, None]
    return np.stack(np.broadcast_arrays(*columns, entropy[:, None], entropy[:, None] * np.exp(gap)), -1)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


class Calibration(NamedTuple):
    temperature: float
    weights: list[float]
    weights_without_valid: list[float] | None = None  # for a list that leaves the validation facts out

    def without_valid(self) -> "Calibration":
        return self._replace(weights=self.weights_without_valid or self.weights)

    def probabilities(self, rivalry: Rivalry, scores: np.ndarray) -> np.ndarray:
        """For scores [queries, candidates]. None is above that of a leader with a higher score."""
        own, leaders = (
            _sigmoid(_features(rivalry, values, self.temperature) @ self.weights)
            for values in (scores, rivalry.leaders)
        )
        caps = np.c_[np.ones(len(scores)), np.minimum.accumulate(leaders, 1)]
        higher = torch.searchsorted(torch.tensor(-rivalry.leaders), torch.tensor(-scores)).numpy()
        return np.minimum(own, np.take_along_axis(caps, higher, 1))


def calibrate(
    scorer: Scorer, facts: Facts, held_out: FactIndex, learned: FactIndex, stay_held_out: bool
) -> Calibration:
    """Fit on the queries of `facts`, which are among the `held_out` facts.

    As many facts again are taken to be missing. If they `stay_held_out`, a list that may show them has both kinds.
    """
    fact, position = np.nonzero(facts.entities >= 0)
    chosen = np.random.default_rng(0).permutation(len(fact))[:MOST_QUERIES]
    chosen = chosen[np.lexsort((position[chosen], facts.relation[fact[chosen]]))]  # neighbours share work
    queries, position = facts[fact[chosen]], position[chosen]
    true_keys = np.ravel_multi_index(held_out.answers(queries, position), (len(queries), scorer.entities))

    def lead(rows: slice) -> tuple[np.ndarray, ...]:
        scores = scorer.score(queries[rows], position[rows]).cpu().numpy()
        rivalry, entities = Rivalry.of(scores, learned.answers(queries[rows], position[rows]))
        return *rivalry, entities[:, :FITTED_LEADERS]

    *parts, entities = map(np.concatenate, zip(*scorer.map(lead, len(queries)), strict=True))
    rivalry, numbers = Rivalry(*parts), np.arange(len(queries))[:, None]
    truth = np.isin(numbers * scorer.entities + entities, true_keys).astype(float)
    is_other = truth * (entities != queries.entities[numbers, position[:, None]])  # than the one it was drawn for

    scores = rivalry.leaders[:, :FITTED_LEADERS]
    is_candidate = np.isfinite(scores)
    gaps = (np.nan_to_num(scores[:, :1], neginf=0) - scores)[is_candidate]
    spread = float(np.quantile(gaps, 0.75)) if gaps.any() else 1.0
    fits = {
        temperature: _regress(_features(rivalry, scores, temperature)[is_candidate], truth[is_candidate])
        for temperature in ((spread or 1.0) / sharpness for sharpness in SHARPNESSES)
    }
    best = min(fits, key=lambda temperature: fits[temperature][0])
    if not stay_held_out:
        return Calibration(best, fits[best][1].tolist())
    both = _regress(_features(rivalry, scores, best)[is_candidate], (truth + is_other)[is_candidate])[1]
    return Calibration(best, both.tolist(), fits[best][1].tolist())


def _regress(features: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The squared error and the weights. With few examples, they stay near the plain softmax."""
    weights = np.zeros(features.shape[1])
    prior, ridge = np.eye(len(weights))[0], RIDGE * np.eye(len(weights))

    def loss(weights: np.ndarray) -> float:
        logits = features @ weights
        return (np.logaddexp(0, logits) - truth * logits).sum() + RIDGE * ((weights - prior) ** 2).sum() / 2

    for _ in range(NEWTON_STEPS):
        chances, before = _sigmoid(features @ weights), loss(weights)
        curvature = features.T @ (features * (chances * (1 - chances))[:, None]) + ridge
        step = np.linalg.solve(curvature, features.T @ (chances - truth) + ridge @ (weights - prior))
        weights = next(
            (weights - step / 2**half for half in range(9) if loss(weights - step / 2**half) < before), weights
        )
    return float(((_sigmoid(features @ weights) - truth) ** 2).sum()), weights
