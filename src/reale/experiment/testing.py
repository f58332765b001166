"""The one step of the workflow that scores test facts."""

import logging
from pathlib import Path

import pandas as pd

from reale import api
from reale.data.facts import Dataset
from reale.errors import NonFiniteError
from reale.files import write_csv
from reale.ranking.metrics import summarise, summarise_by
from reale.records import Record

log = logging.getLogger(__name__)

RANKS_FILE = "test-ranks.csv.gz"


def test_run(dataset: Dataset, folder: Path, model: str, device: str) -> dict[str, dict[str, float]] | None:
    """Save a run's ranks, and return its metrics by group, or None if it failed."""
    identity = Record.load(folder).identity
    try:
        # This only loads the run, unless it won after a change to the grid and has already lost its weights.
        run = api.train(dataset, folder, model=model, seed=identity.seed, device=device, **identity.settings)
        ranks = api.ranks(run, dataset)
    except NonFiniteError as error:
        log.warning("%s", error)
        write_csv(folder / RANKS_FILE, pd.DataFrame({"rank": []}))
        return None
    write_csv(folder / RANKS_FILE, ranks)
    groups = {"all": summarise(ranks)}
    if "operation" in ranks:
        groups |= summarise_by(ranks, "operation")
        groups |= {
            f"depth{depth}": values for depth, values in summarise_by(ranks[ranks["depth"] > 0], "depth").items()
        }
    return groups
