"""Boosted trees over a row's attributes: a source for a column with few values, or an estimate of a quantity.

The filled rows are dealt into folds. Each fold is judged by trees that were grown without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT
from reale.tables.learning.target import Target

FEWEST_ROWS, MANY_ROWS, MOST_ROWS = 50, 20_000, 100_000
FOLDS, FOLDS_FOR_MANY = 5, 2
MOST_CLASSES, LEAST_COVERED = 12, 0.5  # the rarer values are one more class, which must not be most of the rows
MOST_CATEGORIES, ROUNDS = 250, 60
SETTINGS = {"learning_rate": 0.12, "lambda_l2": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


@dataclass
class Trees:
    """What is stored."""

    ordered: list[str]  # attributes
    categories: list[str]
    classes: list[int]  # the values' codes; none for a quantity
    seed: int
    texts: Sequence[str] = ()  # for each fold, in LightGBM's format

    @cached_property
    def boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.texts]

    def inputs(self, target: Target, rows: np.ndarray) -> np.ndarray:
        columns = [target.attributes[name].numbers(rows) for name in self.ordered]
        return np.column_stack(columns + [target.attributes[name].codes[rows] for name in self.categories])

    def folds(self, target: Target, count: int) -> np.ndarray:
        """Further rows leave the earlier ones in their folds."""
        return (np.random.default_rng([self.seed, 1]).random(len(target.codes)) * count).astype(np.int8)

    def class_of(self, target: Target) -> np.ndarray:
        classes = np.full(target.size + 1, len(self.classes))
        classes[self.classes] = range(len(self.classes))
        return classes

    def predict(self, target: Target, rows: np.ndarray) -> np.ndarray:
        """[rows, classes + 1], or [rows, 1] with the share of the column's numbers that are lower."""
        inputs, fold = self.inputs(target, rows), self.folds(target, len(self.texts))[rows]
        # On small data, trees vary much from fold to fold, so an empty cell gets the mean of all.
        asks_all = (target.codes[rows] == ABSENT) & (len(self.texts) == FOLDS)
        outputs = np.zeros((len(rows), len(self.classes) + 1))
        for number, booster in enumerate(self.boosters):
            if (asks := asks_all | (fold == number)).any():
                own = booster.predict(inputs[asks], num_threads=_threads(len(rows) * 4)).reshape(asks.sum(), -1)
                outputs[asks, : own.shape[1]] += own
        return outputs / np.where(asks_all, FOLDS, 1)[:, None]

    def chances(self, target: Target, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """The rarer values share their class by their frequency."""
        classes, uses = self.class_of(target), target.other_uses(rows, candidates)
        is_rare, rare_uses = classes == len(self.classes), target.counts.sum() - target.counts[self.classes].sum()
        shares = np.where(is_rare[candidates], uses / max(1, rare_uses), candidates != ABSENT)
        outputs = self.predict(target, rows)
        if self.boosters[0].num_model_per_iteration() == len(self.classes):  # such values were added after training
            outputs[:, -1] = rare_uses / len(target.known)
        return np.take_along_axis(outputs, classes[candidates], 1) * shares

    def estimates(self, target: Target, rows: np.ndarray) -> np.ndarray:
        """For a quantity: the column's value at the predicted place in its order."""
        numbers = target.own.column.values.numbers
        order = np.argsort(numbers)[: np.isfinite(numbers).sum()]
        below = target.counts[order].cumsum()
        places = np.searchsorted(below, self.predict(target, rows)[:, 0] * below[-1])
        return order[places.clip(max=len(order) - 1)]


def _threads(rows: int) -> int:
    """0 leaves it to OpenMP. On few rows, threads would only wait for each other."""
    return 1 if rows < MANY_ROWS else 0


def grow_trees(target: Target, seed: int) -> Trees | None:
    import lightgbm

    usable = [own for own in target.attributes.values() if not own.is_key]
    ordered = [own.name for own in usable if own.is_ordered and not own.is_reference]
    few = [own.name for own in usable if own.name not in ordered and len(own.column.values.labels) <= MOST_CATEGORIES]
    trees = Trees(ordered, few, [] if target.is_a_quantity else target.commonest[:MOST_CLASSES].tolist(), seed)
    known = np.random.default_rng([seed, 2]).permutation(target.known)
    is_covered = target.is_a_quantity or target.counts[trees.classes].sum() >= LEAST_COVERED * len(known)
    if len(known) < FEWEST_ROWS or not (ordered or few) or target.size < 2 or not is_covered:
        return None

    if target.is_a_quantity:
        known = known[~np.isnan(target.own.numbers(known))]
        wanted = (pd.Series(target.own.numbers(known)).rank().to_numpy() - 0.5) / len(known)
        objective: dict[str, Any] = {"objective": "regression"}
    else:
        wanted = trees.class_of(target)[target.codes[known]]
        objective = {"objective": "multiclass", "num_class": min(target.size, MOST_CLASSES + 1)}
    count = FOLDS if len(known) < MANY_ROWS else FOLDS_FOR_MANY
    fold, texts = trees.folds(target, count)[known], []
    for number in range(count):
        own = np.flatnonzero(fold != number)[:MOST_ROWS]
        sizes = {"num_leaves": int(np.clip(len(own) // 80, 4, 63)), "min_data_in_leaf": min(20, len(own) // 20)}
        categorical = list(range(len(ordered), len(ordered) + len(few)))
        examples = lightgbm.Dataset(trees.inputs(target, known[own]), wanted[own], categorical_feature=categorical)
        settings = SETTINGS | objective | sizes | {"seed": seed % 2**31, "num_threads": _threads(len(own))}
        texts.append(lightgbm.train(settings, examples, ROUNDS).model_to_string())
    trees.texts = texts
    return trees
