"""Metrics, as summaries of a table of ranks."""

import pandas as pd

from reale.errors import RealeError

METRICS = ("mrr", "hits@1", "hits@3", "hits@10")


def summarise(ranks: pd.DataFrame) -> dict[str, float]:
    """The metrics over all queries, with ties against the model and, under `mean_tie_`, with ties halved."""
    summary: dict[str, float] = {}
    for prefix in ("", "mean_tie_"):
        rank = ranks[f"{prefix}rank"].to_numpy()
        values = 1 / rank, rank <= 1, rank <= 3, rank <= 10
        summary |= {prefix + metric: float(value.mean()) for metric, value in zip(METRICS, values, strict=True)}
    return summary | {"queries": len(ranks), "facts": ranks["fact"].nunique()}


def summarise_by(ranks: pd.DataFrame, column: str) -> dict[str, dict[str, float]]:
    if column not in ranks:
        raise RealeError(f"cannot group by {column}. Operation and depth need the relations.csv of 'reale synthesize'")
    return {str(group): summarise(rows) for group, rows in ranks.groupby(column)}
