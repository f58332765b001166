"""Choosing a column's sources and weighing them, and measuring the result on cells that neither step saw."""

from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from reale.tables.learning import predictor
from reale.tables.learning.evidence import Source, evidence_from, single_sources
from reale.tables.learning.held_out import HeldOut
from reale.tables.learning.predictor import ColumnModel, ColumnPredictor, Shortlists
from reale.tables.learning.target import Target
from reale.tables.learning.trees import grow_trees

MOST_EXAMPLES, FOLDS = 4000, 3
MOST_SOURCES, PAIRED_GROUPS = 10, 4
SMOOTHINGS = np.array([0.3, 3, 30])  # in votes
RIDGE, MOST_STEPS = 2.0, 60
TRUSTS, LEAST_CHANCE = (1, 0.85, 0.7, 0.5, 0.25, 0), 1e-12


@threadpool_limits.wrap(1, "blas")  # its products are small, and threads make them many times slower
def fit_column(target: Target, seed: int) -> tuple[ColumnPredictor, HeldOut]:
    rows = np.random.default_rng(seed).permutation(target.known)[:MOST_EXAMPLES]
    gains, trees, fold = _gains(target, rows), grow_trees(target, seed), np.arange(len(rows)) % FOLDS

    def fitted_on(part: np.ndarray) -> ColumnPredictor:
        fitted = ColumnPredictor(target, ColumnModel(_best_sources(gains, part), np.zeros(0), trees))
        fitted.model.weights = _weigh(fitted.shortlists(rows[part]), target.codes[rows[part]])
        return fitted

    final, trials = fitted_on(fold >= 0), []
    # Among many rows, one fold is enough to measure with.
    for number in range(1 if len(rows) == MOST_EXAMPLES else min(FOLDS, len(rows))):
        fitted, own = fitted_on(fold != number) if len(rows) > 1 else final, rows[fold == number]
        trials.append((own, fitted.shortlists(own), fitted.model.weights))

    def likelihood(trust: float) -> float:
        return sum(
            np.log(lists.probabilities(_trusted(weights, trust))[lists.marks(target.codes[own])] + LEAST_CHANCE).sum()
            for own, lists, weights in trials
        )

    # Sources that were chosen on few rows look better there than they are.
    trust, held_out = max(TRUSTS, key=likelihood), []
    for own, lists, weights in trials:
        answers = lists.answers(_trusted(weights, trust))
        held_out.append(HeldOut(own, answers.ranks_of(target.codes[own]), answers.values[:, 0]))
    final.model.weights = _trusted(final.model.weights, trust)
    return final, HeldOut(*map(np.concatenate, zip(*held_out, strict=True)))


def _trusted(weights: np.ndarray, trust: float) -> np.ndarray:
    """With no trust, a value's frequency alone counts."""
    return trust * weights + (1 - trust) * np.eye(len(weights))[predictor.FREQUENCY]


def _gains(target: Target, rows: np.ndarray) -> dict[Source, np.ndarray]:
    """For each source, row and smoothing: the log of how much likelier the source alone makes the true value."""
    truth = target.codes[rows, None]
    uses = target.other_uses(rows, truth)
    frequency = uses.clip(0.5) / len(target.known)

    def gain(source: Source) -> np.ndarray:
        votes, total = evidence_from(target, source).tally(rows, truth)
        return np.log((votes / frequency + SMOOTHINGS) / (total[:, None] + SMOOTHINGS)) * (uses > 0)

    gains = {source: gain(source) for source in single_sources(target)}
    groups = _best_sources({source: own for source, own in gains.items() if source.kind == "group"}, slice(None))
    pairs = (Source("group", (*one.names, *other.names)) for one, other in combinations(groups[:PAIRED_GROUPS], 2))
    return gains | {pair: gain(pair) for pair in pairs}


def _worth(gains: np.ndarray) -> float:
    return float(gains.sum(0).max())


def _best_sources(gains: dict[Source, np.ndarray], rows: np.ndarray | slice) -> list[Source]:
    """Two sources of the very same worth split the rows in the same way, and the nearer one stands for both."""
    worths, by_worth = {source: _worth(own[rows]) for source, own in gains.items()}, dict[float, Source]()
    for source, worth in worths.items():
        if len(source.names) == 1 or all(worth > worths[Source("group", (name,))] for name in source.names):
            by_worth.setdefault(round(worth, 6), source)
    return [by_worth[worth] for worth in sorted(by_worth, reverse=True)[:MOST_SOURCES] if worth > 1]


def _weigh(lists: Shortlists, truth: np.ndarray) -> np.ndarray:
    """The weights under which the true values are likeliest. With few examples, they stay near plain frequency."""
    is_true, width = lists.marks(truth), lists.features.shape[-1]
    features, start = lists.features.reshape(-1, width), np.eye(width)[predictor.FREQUENCY]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances, change = lists.probabilities(weights), weights - start
        gradient = (chances - is_true).astype(np.float32).ravel() @ features
        return RIDGE * change @ change / 2 - np.log(chances[is_true] + 1e-300).sum(), gradient + RIDGE * change

    bounds = [(0, None)] * width
    options = {"maxiter": MOST_STEPS, "ftol": 1e-5}
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)
