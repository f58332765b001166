"""The long tables, of which every other table and figure is a view."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reale.engine.metrics import METRICS
from reale.experiment.tables import BROKEN_DOWN, RETUNED
from reale.registry import PAPER_MODELS
from reale.report.outcomes import Outcome

UNLISTED: Any = dict.fromkeys(["format_version", "derived", "added_facts", "calibration", "origin", "checksums"], True)
KEYS = ["table", "dataset", "model", "group", "metric"]


def measurements(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each figure: its keys, the mean and deviation over seeds, the test facts behind it and a note."""
    rows = [row for outcome in outcomes for row in _measure(outcome)]
    figures, remarks = (
        ["measured", "std", "seeds", "facts", "ceiling", "seconds"],
        ["is_cut_short", "is_reduced", "learned_from", "note"],
    )
    table = pd.DataFrame(rows, columns=[*KEYS, *figures, *remarks])
    return table.astype({"measured": float, "std": float, "seeds": "Int64", "facts": "Int64", "is_cut_short": bool})


def _measure(outcome: Outcome) -> Iterator[dict[str, Any]]:
    cell, tests = outcome.cell, [run.test for run in outcome.runs if run.test]
    is_broken_down = cell.table in BROKEN_DOWN
    for group in tests[0] if tests and is_broken_down else ["all"]:
        for metric in ["mrr"] if is_broken_down else METRICS:
            values = [test[group][metric] for test in tests]
            yield {
                **cell._asdict(),
                "group": group if is_broken_down else cell.group,
                "metric": metric,
                "measured": np.mean(values) if values else None,
                "std": np.std(values, ddof=1) if len(values) > 1 else None,
                "seeds": len(values),
                "facts": tests[0][group]["facts"] if tests else None,
                "ceiling": outcome.statistics.get("ceiling", {}).get(group),
                "seconds": np.mean([run.record.total_seconds for run in outcome.tested]) if tests else None,
                "is_cut_short": outcome.has_published_budget and any(run.record.is_cut_short for run in outcome.tested),
                "is_reduced": outcome.has_published_budget and any(run.record.reduced_budget for run in outcome.runs),
                "learned_from": _learned_from(outcome),
                "note": _note(outcome),
            }


def _learned_from(outcome: Outcome) -> str:
    splits = "train and valid" if any(run.record.identity.then_learns for run in outcome.runs) else "train"
    return f"{splits}, then new entities" if outcome.statistics.get("has_aux") else splits


def _note(outcome: Outcome) -> str:
    cell, tested = outcome.cell, outcome.tested
    if not outcome.runs:
        return "; ".join(filter(None, ["not measured: its runs have not finished", cell.remark]))
    notes = [cell.note if outcome.has_published_budget else cell.note.replace("reduced budget: ", ""), cell.remark]
    if tested and outcome.has_published_budget and (shortfalls := tested[0].record.reduced_budget):
        notes.append(f"reduced budget: {', '.join(shortfalls)}")
    if failed := sum(run.has_failed for run in outcome.runs):
        notes.append(f"{'' if tested else 'not measured: '}{failed} of {len(outcome.runs)} runs gave non-finite scores")
    return "; ".join(filter(None, notes))


def published_figures() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("published.csv")).rename(columns={"value": "published"})


def reproduction(measured: pd.DataFrame) -> pd.DataFrame:
    published = published_figures()
    measured = measured.assign(group=measured["group"].mask(measured["group"] == measured["model"], "all"))
    is_beyond = ~measured["model"].isin(list(PAPER_MODELS)) & (measured["table"] != RETUNED)
    measured = measured[~is_beyond | (measured["table"] != "table4")]
    measured = measured.assign(table=measured["table"].mask(is_beyond, "beyond"))
    table = measured.merge(published, on=KEYS, how="outer")
    # An unmeasured cell of Table 3 has no groups of its own.
    table["note"] = table["note"].fillna(table.groupby(KEYS[:3])["note"].transform(_unmeasured_note))
    return table[[*KEYS, "published", "measured", "std", "seeds", "note"]]


def _unmeasured_note(notes: pd.Series) -> str:
    unmeasured = (note for note in notes.dropna() if note.startswith("not measured"))
    return next(unmeasured, "not measured: not in this config")


def run_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each run. Only the seeds of a selected trial have test metrics."""
    rows: dict[Path, dict[str, Any]] = {}
    for outcome in outcomes:
        for run in outcome.runs:
            record = run.record.model_dump(exclude=UNLISTED)
            row = rows.setdefault(run.folder, {"dataset": outcome.cell.dataset, "trial": run.folder.parent.name})
            row |= record.pop("identity") | record | {"then_learns": " ".join(run.record.identity.then_learns)}
            row |= {"reduced_budget": "; ".join(record["reduced_budget"]), "valid": record["valid"] or {}}
            if run.test:
                row["test"] = run.test["all"]
    return pd.json_normalize(list(rows.values())) if rows else pd.DataFrame(columns=["dataset", "trial"])
