"""The workflow's jobs, from data to a search's result. Arguments are text, since rules pass them in a shell.

Each job imports what it alone needs: the small ones are many, and torch takes a second.
"""

import json
import logging
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from reale.errors import RealeError
from reale.experiment.selection import best_first, drop_beaten_weights, is_sure_to_be_tested
from reale.experiment.sources import AUX_FILE, load_data, make_data
from reale.files import read_json, write_json
from reale.runs.migration import FORMAT_VERSION
from reale.runs.records import RECORD_FILE, TEST_FILE, THEOREMS_FILE, Record

if TYPE_CHECKING:
    from reale.data.facts import Dataset

log = logging.getLogger(__name__)


def data(name: str, source: str, statistics: str, like: str | None = None) -> None:
    """Fetch, read or generate a data set, and save it beside its statistics."""
    from reale.statistics import describe

    try:
        template = load_data(Path(like).parent) if like else None
        dataset = make_data(name, json.loads(source), Path(statistics).parent, template)
    except RealeError as error:
        example = "JF17K" if name == "FB-AUTO" else "FB-AUTO"
        advice = f"To go on without {name}, list only the other data sets, as in --config datasets=[{example}]"
        raise RealeError(f"{error}\n{advice}") from None
    origin = {"is_own": True} if "path" in json.loads(source) else {}
    origin |= {"has_aux": True} if Path(statistics).with_name(AUX_FILE).exists() else {}
    write_json(Path(statistics), {"name": name, **describe(dataset), **origin})
    log.info("saved %s in %s", name, Path(statistics).parent)


def train(statistics: str, searches: str, marker: str, model: str, settings: str, seed: str, threads: str) -> None:
    folder = Path(marker).parent
    if (folder / RECORD_FILE).exists():
        return
    from reale.backends.devices import use_threads
    from reale.experiment.placement import placed
    from reale.experiment.trials import without_protocol
    from reale.runs import trainer

    use_threads(int(threads))
    dataset = load_data(Path(statistics).parent)
    values, with_valid = without_protocol(json.loads(settings))
    identity = trainer.identify(dataset, model, values, int(seed), ["valid"] * bool(with_valid))
    logging.getLogger("reale.engine.training").setLevel(logging.DEBUG)  # a line for each validation
    log.info("training %s with seed %s and %s", model, seed, settings)
    with placed(trainer.needed_on_a_card(dataset, identity)) as device:
        record = trainer.train(dataset, folder, identity, device)
        if record.valid and is_sure_to_be_tested(folder, read_json(Path(searches))):
            _test_run(dataset, statistics, folder, model, device)  # which saves the test job from importing torch
    if record.failure:
        log.warning("this trial failed, and will not be selected: %s", record.failure)
    result = f"validation MRR {record.valid['mrr']:.3f}" if record.valid else record.failure or "no validation"
    _announce(folder, f"{result} in {record.total_seconds:.0f} s")
    drop_beaten_weights(folder.parent.parent, read_json(Path(searches)))


def screen(finalists: str, heats: str, keep: str, *markers: str) -> None:
    order = best_first([Path(marker).parent for marker in markers])
    winners = ([index for index in order if index in heat][: int(keep)] for heat in json.loads(heats))
    write_json(Path(finalists), kept := sorted(chain.from_iterable(winners)))
    log.info("%d of %d trials go on", len(kept), len(markers))


def select(selection: str, *markers: str) -> None:
    order = best_first([Path(marker).parent for marker in markers])
    winner = _trial(Path(markers[order[0]])) if order else None
    write_json(Path(selection), {"winner": winner})
    log.info("the best of %d trials on validation: %s", len(markers), winner or "none, since all failed")


def test(statistics: str, model: str, threads: str, *markers: str) -> None:
    if folders := _lacking(TEST_FILE, markers):
        from reale.backends.devices import use_threads
        from reale.experiment.placement import placed
        from reale.runs.trainer import needed_on_a_card

        use_threads(int(threads))
        dataset = load_data(Path(statistics).parent)
        with placed(needed_on_a_card(dataset, Record.load(folders[0]).identity)) as device:
            for folder in folders:
                _test_run(dataset, statistics, folder, model, device)
    else:
        log.info("each run was already ranked on test")


def theorems(statistics: str, *markers: str) -> None:
    """Appendix C.3 for tested ReAlE runs."""
    if folders := _lacking(THEOREMS_FILE, markers):
        from reale.backends.devices import use_threads
        from reale.experiment.testing import compare_with_theorems

        use_threads(1)
        dataset = load_data(Path(statistics).parent)
        for folder in folders:
            write_json(folder / THEOREMS_FILE, compare_with_theorems(dataset, folder))
            log.info("%s: compared with the theorems", folder)


def conclude(result: str, statistics: str, selection: str, *markers: str) -> None:
    """List a finished search's runs. With their records, this is all that the tables read."""
    folders = dict.fromkeys(Path(marker).parent for marker in markers)
    runs = [f"{folder.parent.name}/{folder.name}" for folder in folders]
    contents = {**read_json(Path(selection)), "runs": runs, "statistics": read_json(Path(statistics))}
    write_json(Path(result), {"format_version": FORMAT_VERSION, **contents})
    log.info("the search's runs: %s", ", ".join(runs))


def measure_rates(results: str) -> None:
    """Store the rates of a folder's runs in the package, for estimates."""
    from reale.experiment import rates

    write_json(rates.RATES_FILE, rates.measure(Path(results)))


def _test_run(dataset: "Dataset", statistics: str, folder: Path, model: str, device: str) -> None:
    from reale.experiment.testing import test_run

    metrics = test_run(dataset, Path(statistics).with_name(AUX_FILE), folder, model, device)
    write_json(folder / TEST_FILE, metrics)
    log.info("%s: %s", folder, f"test MRR {metrics['all']['mrr']:.3f}" if metrics else "failed")


def _announce(run: Path, result: str) -> None:
    """In the job's log, and where Snakemake was started."""
    from reale.experiment.estimate import time_left

    result = "; ".join(filter(None, [result, time_left(run.parents[4])]))
    log.info("%s", result)
    print(f"{' '.join(run.parts[-4:])}: {result}", flush=True)


def _lacking(name: str, markers: tuple[str, ...]) -> list[Path]:
    """What was measured once stands, even where only the records were kept, and not the weights."""
    return [folder for marker in markers if not ((folder := Path(marker).parent) / name).exists()]


def _trial(run_file: Path) -> str:
    return run_file.parent.parent.name
