"""What remains of some searches, in time and disk. A dry run prints it, and so does each finished run."""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reale.experiment import rates
from reale.experiment.plan import Plan, Search
from reale.files import read_json
from reale.runs.records import RECORD_FILE

WORK_FILE = Path(".plan/work.json")  # in the results folder


class Run(NamedTuple):
    dataset: str
    model: str
    trial: str
    seed: int


class Work(NamedTuple):
    """Only JSON values, so that jobs can read it without the plan."""

    searches: list[tuple[str, str, Sequence[Any]]]  # the data set, the model, and the fields of a `Search`
    trials: dict[str, dict[str, Any]]
    statistics: dict[str, str]  # each data set's file, under the results folder
    began: float
    jobs_at_once: int

    @classmethod
    def of(cls, plan: Plan, searches: set[str], jobs_at_once: int = 1) -> "Work":
        places = {cell.search: (cell.dataset, cell.model) for cell in plan.cells if cell.search in searches}
        files = {name: f"data/{name}/{source.id}/statistics.json" for name, source in plan.names.sources.items()}
        chosen: Any = [(*place, plan.searches[name]) for name, place in places.items()]
        return cls(chosen, plan.trials, files, time.time(), jobs_at_once)


class Stage(NamedTuple):
    """So many of these trials are trained, though which ones is known only when the stage before has ended."""

    trials: list[str]
    wanted: int
    seed: int = 0


def stages(search: Search) -> Iterator[Stage]:
    if search.screening:
        yield Stage(search.screening, len(search.screening))
        for heat in search.heats:
            yield Stage([search.trials[index] for index in heat], min(search.keep, len(heat)))
    else:
        for rung, trials in enumerate([*search.rungs, search.trials]):
            yield Stage(trials, search.kept_after(rung - 1))
    for seed in range(1, search.seeds):
        yield Stage(search.trials, 1, seed)


class Estimate:
    def __init__(self, results: Path, work: Work) -> None:
        self.results, self.work, self.size = results, work, cache(self._size)
        self.finished: set[Run] = set()
        # For each unfinished run, the chance that it is trained, and that it is tested. Searches share runs.
        self.trained: dict[Run, float] = {}
        self.tested: dict[Run, float] = {}
        for dataset, model, fields in work.searches:
            search = Search(*fields)
            for trials, wanted, seed in stages(search):
                runs = [Run(dataset, model, trial, seed) for trial in trials]
                self.finished.update(run for run in runs if self._record_file(run).exists())
                waiting = [run for run in runs if run not in self.finished]
                missing = max(0, wanted - len(runs) + len(waiting))
                for run in waiting if missing else []:
                    self.trained[run] = max(self.trained.get(run, 0), missing / len(waiting))
                    if run.trial in search.trials:
                        self.tested[run] = max(self.tested.get(run, 0), 1 / len(search.trials))

    def _record_file(self, run: Run) -> Path:
        return self.results.joinpath("runs", run.dataset, run.model, run.trial, f"seed{run.seed}", RECORD_FILE)

    def _size(self, dataset: str) -> Any:
        if (path := self.results / self.work.statistics[dataset]).exists():
            return rates.size_of(read_json(path))
        return rates.expected_size(dataset)

    def _settings_and_size(self, run: Run) -> tuple[Any, Any]:
        return self.work.trials[run.trial], self.size(run.dataset) or rates.expected_size(rates.STAND_IN_DATA)

    def seconds(self) -> dict[str, float]:
        """On one core of the reference machine, for each data set."""
        seconds = dict.fromkeys((run.dataset for run in self.trained), 0.0)
        for chances, seconds_of in (self.trained, rates.run_seconds), (self.tested, rates.test_seconds):
            for run, chance in chances.items():
                seconds[run.dataset] += chance * seconds_of(run.model, *self._settings_and_size(run))
        return seconds

    def disk_bytes(self) -> float:
        kept = sum(chance * rates.tested_bytes(*self._settings_and_size(run)) for run, chance in self.tested.items())
        return kept + rates.RECORD_BYTES * sum(self.trained.values())

    def guesses(self) -> Iterator[str]:
        runs = self.trained
        if models := sorted({run.model for run in runs} - set(rates.stored()["models"])):
            yield f"that {', '.join(models)} trains as fast as {rates.STAND_IN_MODEL}"
        datasets = sorted({run.dataset for run in runs})
        if unknown := [name for name in datasets if not self.size(name)]:
            yield f"that data not yet read ({', '.join(unknown)}) is as large as {rates.STAND_IN_DATA}"
        if others := [name for name in datasets if self.size(name) and name not in rates.stored()["sizes"]]:
            yield f"that the rates hold on {', '.join(others)}"
        settings = {(run.model, run.trial): self.work.trials[run.trial] for run in runs}.items()
        if any(rates.nearest_rate(model, own)["loss"] != own.get("loss") for (model, _), own in settings):
            yield "the cost of losses that were not timed"

    def summary(self) -> str:
        seconds, megabytes = self.seconds(), self.disk_bytes() / 1e6
        disk = f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{max(1, megabytes):.0f} MB"
        runs, largest = round(sum(self.trained.values())), sorted(seconds, key=seconds.__getitem__, reverse=True)
        lines = [
            f"Estimate: {runs} more run{'s' * (runs != 1)}, {_hours(sum(seconds.values()))} core-hours and {disk},"
            " at the rates of the reference runs.",
            "  Core-hours: " + ", ".join(f"{name} {_hours(seconds[name])}" for name in largest),
        ]
        guesses = "; ".join(self.guesses())
        return "\n".join([*lines, f"  Guessed: {guesses}"] if guesses else lines)

    def seconds_left(self) -> float:
        """On the clock, at the speed of the runs that have finished since the work began."""
        observed = expected = 1.0
        for run in self.finished:
            if (path := self._record_file(run)).stat().st_mtime >= self.work.began:
                observed += rates.START_SECONDS + read_json(path)["total_seconds"]
                expected += rates.run_seconds(run.model, *self._settings_and_size(run))
        at_once = max(1, min(self.work.jobs_at_once, sum(self.trained.values())))
        return sum(self.seconds().values()) * observed / expected / at_once


def time_left(results: Path) -> str | None:
    """For the workflow that is running in this folder."""
    if not (results / WORK_FILE).exists():
        return None
    seconds = Estimate(results, Work(**read_json(results / WORK_FILE))).seconds_left()
    if not seconds:
        return "no training left"
    unit, length = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"about {seconds / length:.0f} {unit} left in all"


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:.0f}" if seconds >= 36_000 else f"{seconds / 3600:.2g}"
