"""The long tables, of which every other table and figure is a view."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reale.files import read_json
from reale.models import PAPER_MODELS
from reale.ranking.metrics import METRICS

KEYS = ["table", "dataset", "model", "group", "metric"]
Cell = dict[str, str]


def measurements(cells: Sequence[Cell]) -> pd.DataFrame:
    """A row for each figure: its keys, the mean and deviation over seeds, the test facts behind it and a note."""
    rows = [row for cell in cells for row in _measure(cell)]
    table = pd.DataFrame(rows, columns=[*KEYS, "measured", "std", "seeds", "facts", "ceiling", "note"])
    return table.astype({"measured": float, "std": float, "seeds": "Int64", "facts": "Int64"})


def _measure(cell: Cell) -> Iterator[dict[str, Any]]:
    runs = read_json(Path(cell["result"]))["runs"]
    tested = [run for run in runs if run.get("test")]
    failed = sum(bool(run["record"]["failure"]) or run.get("test", True) is None for run in runs)
    notes = [cell["note"]]
    if tested and (shortfalls := tested[0]["record"]["reduced_budget"]):
        notes.append(f"reduced budget: {', '.join(shortfalls)}")
    if failed:
        notes.append(f"{'' if tested else 'not measured: '}{failed} of {len(runs)} runs gave non-finite scores")

    is_broken_down = cell["table"].startswith("table3")
    for group in tested[0]["test"] if tested and is_broken_down else ["all"]:
        for metric in ["mrr"] if is_broken_down else METRICS:
            values = [run["test"][group][metric] for run in tested]
            yield {
                **cell,
                "group": group if is_broken_down else cell["group"],
                "metric": metric,
                "measured": np.mean(values) if values else None,
                "std": np.std(values, ddof=1) if len(values) > 1 else None,
                "seeds": len(values),
                "facts": tested[0]["test"][group]["facts"] if tested else None,
                "ceiling": read_json(Path(cell["statistics"])).get("ceiling", {}).get(group),
                "note": "; ".join(notes),
            }


def published_figures() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("published.csv")).rename(columns={"value": "published"})


def reproduction(measured: pd.DataFrame) -> pd.DataFrame:
    published = published_figures()
    measured = measured.assign(group=measured["group"].mask(measured["group"] == measured["model"], "all"))
    is_beyond = ~measured["model"].isin(list(PAPER_MODELS))
    measured = measured.assign(table=measured["table"].mask(is_beyond, "beyond"))[
        ~is_beyond | (measured["table"] != "table4")
    ]
    table = measured.merge(published, on=KEYS, how="outer").fillna({"note": "not measured: not in this config"})
    return table[[*KEYS, "published", "measured", "std", "seeds", "note"]]


def run_table(cells: Sequence[Cell]) -> pd.DataFrame:
    """A row for each run. Only the seeds of a selected trial have test metrics."""
    rows: dict[tuple[str, str, int], dict[str, Any]] = {}
    for dataset, result in dict.fromkeys((cell["dataset"], cell["result"]) for cell in cells):
        for run in read_json(Path(result))["runs"]:
            record = {key: value for key, value in run["record"].items() if key != "derived"}
            identity = dict(record.pop("identity"))
            row = rows.setdefault(
                (dataset, run["trial"], identity["seed"]), {"dataset": dataset, "trial": run["trial"]}
            )
            row |= (
                identity
                | record
                | {"reduced_budget": "; ".join(record["reduced_budget"]), "valid": record["valid"] or {}}
            )
            if run.get("test"):
                row["test"] = run["test"]["all"]
    return pd.json_normalize(list(rows.values())) if rows else pd.DataFrame(columns=["dataset", "trial"])
