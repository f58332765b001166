"""Metrics, as summaries of a table of ranks."""

from collections.abc import Sequence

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
    return summary | {"queries": len(ranks), "facts": len(ranks.drop_duplicates(_fact_key(ranks)))}


def _fact_key(ranks: pd.DataFrame) -> list[str]:
    """The rows of each table are numbered apart."""
    return [name for name in ("relation", "fact") if name in ranks]


def summarise_by(ranks: pd.DataFrame, by: str | Sequence[str]) -> dict[str, dict[str, float]]:
    """With several columns, a group is named by their values, as in `sold, 2`."""
    columns = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if "role" in columns and "role" not in ranks:
        ranks = ranks.assign(role=ranks["relation"] + "." + ranks["position"].astype(str))
    if missing := [column for column in columns if column not in ranks]:
        advice = "Operation and depth need the relations.csv of 'reale synthesize'"
        raise RealeError(f"cannot group by {missing[0]}. {advice}")
    return {", ".join(map(str, group)): summarise(rows) for group, rows in ranks.groupby(columns)}
