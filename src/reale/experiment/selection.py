"""Choosing among trials by validation MRR, and dropping the weights of those that cannot be chosen."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from reale.runs.records import MODEL_FILES, RECORD_FILE, TEST_FILE, Record


def best_first(runs: Sequence[Path]) -> list[int]:
    """The indices of the finished runs that did not fail. Ties keep the grid's order."""
    valid = {index: Record.load(run).valid for index, run in enumerate(runs) if (run / RECORD_FILE).exists()}
    mrr = {index: metrics["mrr"] for index, metrics in valid.items() if metrics}
    return sorted(mrr, key=mrr.__getitem__, reverse=True)


def is_sure_to_be_tested(run: Path, searches: Sequence[Sequence[Any]]) -> bool:
    """Only a winner gets later seeds, and a search's only trial wins it."""
    return run.name != "seed0" or any(list(trials) == [run.parent.name] for trials, *_ in searches)


def drop_beaten_weights(folder: Path, searches: Sequence[Sequence[Any]]) -> None:
    """Keep the weights of each search's leader so far, and of any run that was once selected and tested.

    `folder` holds one model's trials on one data set. A search has the fields of `plan.Search`.
    """
    leaders, everyone = set(), set()
    for trials, screening, *_, rungs in searches:
        runs = [folder / trial / "seed0" for trial in trials]
        # Listed first, so that a run that finishes meanwhile is not dropped without being compared.
        all_runs = (folder / trial / "seed0" for trial in chain(trials, screening, *rungs))
        everyone |= {run for run in all_runs if (run / RECORD_FILE).exists()}
        leaders |= {runs[index] for index in best_first(runs)[:1]}
    for run in everyone - leaders:
        if not (run / TEST_FILE).exists():
            for name in MODEL_FILES:
                (run / name).unlink(missing_ok=True)
