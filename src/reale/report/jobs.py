"""The workflow's rendering jobs. An order is a JSON file that lists an artifact's cells."""

import logging
from pathlib import Path
from typing import Any

from reale.files import read_json, write_json
from reale.report import artifacts, tables
from reale.report.outcomes import load_outcomes
from reale.runs.migration import FORMAT_VERSION, read_versioned

log = logging.getLogger(__name__)

CELLS_FILE = "cells.json"


def dataset_table(csv: str, *statistics: str) -> None:
    tables.dataset_table([read_json(Path(path)) for path in statistics]).save(Path(csv))
    log.info("wrote %s", csv)


def artifact(output: str, order: str) -> None:
    _artifacts(Path(output).parent, read_json(Path(order))).write(Path(output).stem)
    log.info("wrote %s", output)


def snapshot(results: str, order: str) -> None:
    """Store the plan's cells, so that the folder can be rendered whatever becomes of the config and the models."""
    contents = {key: value for key, value in read_json(Path(order)).items() if key != "code"}
    write_json(Path(results, CELLS_FILE), {"format_version": FORMAT_VERSION, **contents})
    render(results)
    log.info("wrote every artifact in %s", results)


def render(results: str) -> None:
    """Every artifact of a snapshot, from its records alone."""
    folder = Path(results)
    everything = _artifacts(folder, read_versioned(folder / CELLS_FILE))
    # Without their orders, the workflow does not mistake these tables, which may have gaps, for finished ones.
    for order in folder.glob(".plan/orders/*.json"):
        order.unlink()
    everything.dataset_table().save(folder / "table1.csv")
    for name in artifacts.NAMES:
        everything.write(name)


def _artifacts(folder: Path, order: dict[str, Any]) -> artifacts.Artifacts:
    return artifacts.Artifacts(folder, load_outcomes(folder, order["cells"]), **order.get("view", {}))
