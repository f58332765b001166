"""The workflow's rendering jobs. `cells` is the plan's cells as JSON, each with the path of its result."""

import json
from pathlib import Path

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


def overview(reproduction_csv: str, runs_csv: str, cells: str) -> None:
    write_csv(Path(reproduction_csv), reproduction(measurements(json.loads(cells))), PRECISION)
    write_csv(Path(runs_csv), run_table(json.loads(cells)), PRECISION)
