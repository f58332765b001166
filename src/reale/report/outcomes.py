"""What a results folder holds for each cell of a plan. Only records are read, never weights or data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from reale.experiment.plan import Cell
from reale.experiment.tables import RETUNED
from reale.files import read_json
from reale.registry import BUILT_IN_MODELS
from reale.runs.migration import read_versioned
from reale.runs.records import TEST_FILE, Record


class StoredRun(NamedTuple):
    folder: Path
    record: Record
    test: dict[str, dict[str, float]] | None  # by group, for the seeds of the selected trial
    has_failed: bool


class Outcome(NamedTuple):
    cell: Cell
    runs: list[StoredRun]  # none until the search has finished
    statistics: dict[str, Any]  # of the data set

    @property
    def tested(self) -> list[StoredRun]:
        return [run for run in self.runs if run.test]

    @property
    def has_published_budget(self) -> bool:
        """A user's own model or data has none to fall short of, nor has equal tuning."""
        return self.cell.model in BUILT_IN_MODELS and self.cell.table != RETUNED and not self.statistics.get("is_own")


def load_outcomes(results: Path, cells: Sequence[Mapping[str, str]]) -> list[Outcome]:
    return [_load(results, Cell(**cell)) for cell in cells]


def _load(results: Path, cell: Cell) -> Outcome:
    path = results / "searches" / cell.dataset / cell.model / cell.search / "result.json"
    if not path.exists():
        return Outcome(cell, [], {})
    result, runs = read_versioned(path), []
    for name in result["runs"]:
        folder = results / "runs" / cell.dataset / cell.model / name
        record, is_selected = Record.load(folder), folder.parent.name == result["winner"]
        test = read_json(folder / TEST_FILE) if is_selected else None
        runs.append(StoredRun(folder, record, test, bool(record.failure) or (is_selected and not test)))
    return Outcome(cell, runs, result["statistics"])
