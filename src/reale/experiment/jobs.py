"""The workflow's jobs, from data to a search's result. Arguments are text, since rules pass them in a shell.

Each job imports what it alone needs: the small ones are many, and torch takes a second.
"""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reale.errors import RealeError
from reale.experiment.placement import placed
from reale.experiment.selection import best_first, drop_beaten_weights
from reale.files import read_json, write_json
from reale.records import RECORD_FILE, Record

if TYPE_CHECKING:
    from reale.data.facts import Dataset

log = logging.getLogger(__name__)


def data(name: str, source: str, statistics: str, like: str | None = None) -> None:
    """Fetch, read or generate a data set, and save it beside its statistics."""
    from reale.algebra.generator import synthesize
    from reale.data import public
    from reale.data.loading import load_dataset
    from reale.data.reading import FileFormat
    from reale.data.saving import save_dataset
    from reale.data.split import training_data
    from reale.statistics import describe

    parameters = json.loads(source)
    try:
        if "public" in parameters:
            dataset = load_dataset(public.fetch(name))
        elif "path" in parameters:
            path, seed = Path(parameters.pop("path")).expanduser(), parameters.pop("seed", 0)
            dataset = training_data(load_dataset(path, FileFormat(**parameters)), seed)
            if len(dataset.splits) < 3:
                raise RealeError(f"{path} needs train, valid and test files to be benchmarked")
        else:
            relations = [(arity, float(probability)) for arity, probability in parameters.get("relations", [])]
            dataset = synthesize(**parameters | {"relations": relations, "like": like and _load_beside(like)})
    except RealeError as error:
        example = "JF17K" if name == "FB-AUTO" else "FB-AUTO"
        advice = f"To go on without {name}, list only the other data sets, as in --config datasets=[{example}]"
        raise RealeError(f"{error}\n{advice}") from None
    save_dataset(dataset, Path(statistics).parent)
    write_json(Path(statistics), {"name": name, **describe(_load_beside(statistics))})


def train(statistics: str, searches: str, marker: str, model: str, settings: str, seed: str, threads: str) -> None:
    folder = Path(marker).parent
    if (folder / RECORD_FILE).exists():
        return
    with placed() as device:
        from reale.devices import use_threads
        from reale.training import trainer

        use_threads(int(threads))
        record = trainer.train(
            _load_beside(statistics), folder, model, json.loads(settings), seed=int(seed), device=device
        )
    if record.failure:
        log.warning("this trial failed, and will not be selected: %s", record.failure)
    drop_beaten_weights(folder.parent.parent, read_json(Path(searches)))


def screen(finalists: str, keep: str, *markers: str) -> None:
    write_json(Path(finalists), sorted(best_first([Path(marker).parent for marker in markers])[: int(keep)]))


def select(selection: str, *markers: str) -> None:
    order = best_first([Path(marker).parent for marker in markers])
    write_json(Path(selection), {"winner": _trial(Path(markers[order[0]])) if order else None})


def test(statistics: str, model: str, threads: str, *outputs: str) -> None:
    with placed() as device:
        from reale.devices import use_threads
        from reale.experiment.testing import test_run

        use_threads(int(threads))
        dataset = _load_beside(statistics)
        for metrics in map(Path, outputs):
            write_json(metrics, test_run(dataset, metrics.parent, model, device))


def theorems(statistics: str, *outputs: str) -> None:
    """Appendix C.3 for tested ReAlE runs."""
    from reale.algebra.comparison import compare
    from reale.devices import use_threads
    from reale.runs import Run

    use_threads(1)
    dataset = _load_beside(statistics)
    for path in map(Path, outputs):
        if Record.load(path.parent).failure:
            write_json(path, {"renamings": [], "operations": []})
        else:
            renamings, operations = compare(Run.load(path.parent), dataset)
            write_json(path, {"renamings": renamings.to_dict("records"), "operations": operations.to_dict("records")})


def gather(result: str, *comparisons: str) -> None:
    write_json(Path(result), [read_json(Path(path)) for path in comparisons])


def conclude(result: str, selection: str, *files: str) -> None:
    """Gather a search's records and test metrics into one file, which is all that the tables read."""
    runs: dict[Path, dict[str, Any]] = {}
    for path in map(Path, files):
        run = runs.setdefault(path.parent, {"trial": _trial(path), "record": Record.load(path.parent).model_dump()})
        if path.name == "test.json":
            run["test"] = read_json(path)
    write_json(Path(result), {**read_json(Path(selection)), "runs": list(runs.values())})


def _load_beside(statistics: str) -> "Dataset":
    from reale.data.loading import load_dataset
    from reale.data.reading import EXACT_TABS

    return load_dataset(Path(statistics).parent, EXACT_TABS)


def _trial(run_file: Path) -> str:
    return run_file.parent.parent.name
