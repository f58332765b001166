"""The steps of the workflow that score test facts."""

import logging
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from reale import api
from reale.backends.devices import find_device
from reale.data.facts import ABSENT, Dataset, Facts
from reale.engine.metrics import summarise, summarise_by
from reale.errors import NonFiniteError
from reale.experiment.comparison import compare
from reale.files import write_csv
from reale.runs import trainer
from reale.runs.records import RANKS_FILE, WEIGHTS_FILE, Record
from reale.runs.run import Run

log = logging.getLogger(__name__)


def overlaps(facts: Facts, train: Facts) -> np.ndarray:
    """Whether each fact has two different entities that are together in a training fact."""

    def pairs(facts: Facts) -> tuple[np.ndarray, np.ndarray]:
        keys, owners = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for low, high in combinations(np.sort(facts.entities, axis=1).T.astype(np.int64), 2):
            owners.append(rows := np.flatnonzero((low != ABSENT) & (low != high)))
            keys.append(low[rows] << 32 | high[rows])
        return np.concatenate(keys), np.concatenate(owners)

    keys, owners = pairs(facts)
    return np.bincount(owners[np.isin(keys, pairs(train)[0])], minlength=len(facts)) > 0


def _with_weights(dataset: Dataset, folder: Path, model: str, device: str) -> Run:
    """A run that won only after a change to the grid has already lost its weights, and is trained again."""
    if not (folder / WEIGHTS_FILE).exists():
        trainer.train(dataset, folder, Record.load(folder).identity, device)
    return Run.load(folder, model).to(find_device(device))


def compare_with_theorems(dataset: Dataset, folder: Path) -> dict[str, Any]:
    if Record.load(folder).failure:
        return {"renamings": [], "operations": []}
    renamings, operations = compare(_with_weights(dataset, folder, "reale", "cpu"), dataset)
    return {"renamings": renamings.to_dict("records"), "operations": operations.to_dict("records")}


def test_run(dataset: Dataset, aux: Path, folder: Path, model: str, device: str) -> dict[str, dict[str, float]] | None:
    """Save a run's ranks, and return its metrics by group, or None if it failed."""
    try:
        run = _with_weights(dataset, folder, model, device)
        ranks = api.ranks(api.add(run, aux) if aux.exists() else run, dataset)
    except NonFiniteError as error:
        log.warning("%s", error)
        return None
    ranks["overlap"] = overlaps(dataset.splits["test"], dataset.splits["train"])[ranks["fact"] - 1].astype(int)
    write_csv(folder / RANKS_FILE, ranks)
    groups = {"all": summarise(ranks)}
    if "operation" in ranks:
        groups |= summarise_by(ranks, "operation")
        depths = summarise_by(ranks[ranks["depth"] > 0], "depth")
        groups |= {f"depth{depth}": values for depth, values in depths.items()}
    return groups
