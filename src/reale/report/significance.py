"""Bootstrap intervals for each MRR, and paired tests against a chosen model.

A test fact's queries are not independent, so facts are resampled, and every model sees the same resamples. Reciprocal
ranks are first averaged over seeds, so an interval covers the choice of test facts, and not the seeds' spread.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from reale.experiment.tables import TABLES
from reale.report.outcomes import Outcome
from reale.runs.records import RANKS_FILE

RESAMPLES, RESAMPLES_AT_ONCE, LEVEL = 4000, 100, 0.05
KEYS = ["table", "dataset", "model", "group"]
COLUMNS = [*KEYS, "mrr", "low", "high", "lead", "lead_low", "lead_high", "p"]


def fact_scores(outcome: Outcome) -> pd.DataFrame:
    """For each test fact: the `total` of its reciprocal ranks, its `arity`, and whether it has an `overlap`."""
    tables = [pd.read_csv(run.folder / RANKS_FILE, usecols=["fact", "rank", "overlap"]) for run in outcome.tested]
    shared = reduce(
        np.intersect1d, [table["fact"] for table in tables]
    )  # format 1 also ranked repeats of training facts
    tables = [table[table["fact"].isin(shared)] for table in tables]
    queries = tables[0].assign(reciprocal=np.mean([1 / table["rank"] for table in tables], 0))
    return queries.groupby("fact").agg(total=("reciprocal", "sum"), arity=("rank", "size"), overlap=("overlap", "max"))


def resampled_mrrs(totals: np.ndarray, arity: np.ndarray) -> np.ndarray:
    """totals [facts, models], arity [facts] -> [RESAMPLES, models]"""
    random, count, parts = np.random.default_rng(0), len(arity), []
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        draws = random.integers(count, size=(RESAMPLES_AT_ONCE, count), dtype=np.int32)
        times = np.array([np.bincount(row, minlength=count) for row in draws], float)
        parts.append(times @ totals / (times @ arity)[:, None])
    return np.concatenate(parts)


def holm(p: pd.Series) -> pd.Series:
    """Each p-value, adjusted for being one of several."""
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def significance(outcomes: Sequence[Outcome], scores: dict[str, pd.DataFrame], chosen: str = "reale") -> pd.DataFrame:
    """A row for each measured cell, given each search's `fact_scores`. `lead` is `chosen`'s MRR less its own."""
    rows, measured = [], [outcome.cell for outcome in outcomes if outcome.tested]
    for dataset in dict.fromkeys(cell.dataset for cell in measured):
        cells = [cell for cell in measured if cell.dataset == dataset]
        shared = pd.concat([scores[cell.search] for cell in cells], axis=1, join="inner")
        totals, arity = shared[["total"]].to_numpy(), shared[["arity"]].to_numpy(float)[:, 0]
        mrrs, resamples = totals.sum(0) / arity.sum(), resampled_mrrs(totals, arity)
        own = {c.table: index for index, c in enumerate(cells) if c.model == chosen and c.group in ("all", chosen)}
        for index, cell in enumerate(cells):
            row = [cell.table, dataset, cell.model, cell.group, mrrs[index], *_interval(resamples[:, index])]
            if TABLES[cell.table].compares_models and (other := own.get(cell.table, own.get("beyond", index))) != index:
                leads = resamples[:, other] - resamples[:, index]
                p = min(1, 2 * (1 + min((leads <= 0).sum(), (leads >= 0).sum())) / (1 + RESAMPLES))
                row += [mrrs[other] - mrrs[index], *_interval(leads), p]
            rows.append(dict(zip(COLUMNS, row, strict=False)))
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[len(KEYS) :], float))
    return table.assign(p=table.groupby(["table", "dataset"])["p"].transform(holm))


def _interval(resamples: np.ndarray) -> np.ndarray:
    return np.quantile(resamples, [LEVEL / 2, 1 - LEVEL / 2])
