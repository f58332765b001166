"""The workflow's rendering jobs. `cells` is the plan's cells as JSON, each with the path of its result."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from reale.files import read_json, write_csv
from reale.report import tables
from reale.report.measurements import measurements, reproduction, run_table

PRECISION = "%.6g"


def dataset_table(csv: str, *statistics: str) -> None:
    tables.dataset_table([read_json(Path(path)) for path in statistics]).save(Path(csv))


def table(csv: str, cells: str) -> None:
    getattr(tables, Path(csv).stem)(measurements(json.loads(cells))).save(Path(csv))


def figure3(csv: str, cells: str) -> None:
    from reale.report import figures  # here, since matplotlib takes half a second

    curve = figures.window_curve(measurements(json.loads(cells)))
    write_csv(Path(csv), curve, PRECISION)
    figures.save_figure(figures.draw_window_curve(curve), Path(csv))


def appendix_c3(csv: str, renamings_csv: str, cells: str) -> None:
    parts: dict[str, list[dict[str, Any]]] = {"renamings": [], "operations": []}
    for cell in json.loads(cells):
        for seed, comparison in enumerate(read_json(Path(cell["result"]).with_name("theorems.json"))):
            for name, rows in parts.items():
                rows += [{"dataset": cell["dataset"], "seed": seed, **row} for row in comparison[name]]
    renamings = pd.DataFrame(
        parts["renamings"], columns=["dataset", "seed", "relation", "definition", "distance", "rank", "relations"]
    )
    operations = pd.DataFrame(parts["operations"], columns=["dataset", "operation", "learned", "derived", "facts"])
    notes = {row.dataset: tables.describe_runs(row) for row in measurements(json.loads(cells)).itertuples()}
    write_csv(Path(renamings_csv), renamings, PRECISION)
    tables.appendix_c3(renamings, operations, notes).save(Path(csv))


def overview(reproduction_csv: str, runs_csv: str, cells: str) -> None:
    write_csv(Path(reproduction_csv), reproduction(measurements(json.loads(cells))), PRECISION)
    write_csv(Path(runs_csv), run_table(json.loads(cells)), PRECISION)
