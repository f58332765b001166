"""What a config asks for: data sets, trials, searches and the table cells that they fill.

Each gets an id that hashes everything that decides its content. Ids go into paths, so work is shared between
tables, and is repeated only when it would come out differently. Every job reads the plan, so it imports little.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from reale.errors import RealeError
from reale.experiment.retuning import SURVIVING_SHARE
from reale.experiment.tables import RETUNED, TABLES, WINDOW_COUNT, Request, datasets_of_kind
from reale.experiment.trials import Trials, Values
from reale.files import digest, read_json
from reale.registry import model_reference, model_title

BUDGET = ("seeds", "max_epochs", "screen_epochs", "screen_keep", "screen_each")


class Search(NamedTuple):
    trials: list[str]
    screening: list[str]  # a short run of each trial, or none
    heats: list[list[int]]  # of the screening runs, those that compete with each other
    keep: int  # how many of each heat go on
    seeds: int
    rungs: Sequence[list[str]] = ()  # in place of screening: ever longer runs of each trial, of which ever fewer go on

    @property
    def name(self) -> str:
        return digest(self if self.rungs else self[:-1])

    def kept_after(self, rung: int) -> int:
        return max(1, round(len(self.trials) * SURVIVING_SHARE ** (rung + 1)))


class Cell(NamedTuple):
    table: str
    dataset: str
    model: str
    group: str
    search: str
    note: str  # on the search
    remark: str  # the config's own


def expand(grid: Mapping[str, Any]) -> list[Values]:
    """Every combination of a grid's values. A value that is a mapping sets several settings together."""
    axes = [[part if isinstance(part, Mapping) else {key: part} for part in _listed(grid[key])] for key in grid]
    return [{key: value for part in parts for key, value in part.items()} for parts in product(*axes)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _format_1_name(search: Search, folder: Path) -> str | None:
    """That name covered trials which were screened out, and so left no record to know their old names by."""
    for path in sorted(folder.glob("*/result.json")) if search.screening else []:
        result = read_json(path)
        runs = Counter(run.partition("/")[0] for run in result["runs"])
        finalists = [sum(search.trials[index] in runs for index in heat) for heat in search.heats]
        is_same = set(search.screening) <= set(runs) <= {*search.screening, *search.trials}
        is_whole = finalists == [min(search.keep, len(heat)) for heat in search.heats]
        if result["format_version"] == 1 and is_same and is_whole and runs[result["winner"]] == search.seeds:
            return path.parent.name
    return None


class Plan:
    def __init__(self, config: Mapping[str, Any], cache: Path | None = None) -> None:
        self.config, self.real_datasets = config, datasets_of_kind(config, "real")
        self.overrides = [*config["overrides"], *config.get("last_overrides", [])]
        self.trials: dict[str, Values] = {}
        self.searches: dict[str, Search] = {}

        def overridden(kind: str) -> list[str]:
            return [key for override in self.overrides for key in _listed(override.get(kind, []))]

        for key in [*config["models"], *config["grids"], *overridden("model")]:
            model_reference(key)
        if unknown := [name for name in [*config["left_out"], *overridden("table")] if name not in TABLES]:
            raise RealeError.unknown("table", unknown[0], TABLES)
        if (chosen := config.get("compare_with", "reale")) not in ["reale", *config["models"]]:
            raise RealeError(f"compare_with is '{chosen}', which is not among 'models'")
        self.names = Trials(config, cache)
        self.cells = [
            self._retuned_cell(request) if name == RETUNED else self._cell(name, request)
            for name, table in TABLES.items()
            for request in table.requests(config)
            if not any(set(_listed(names)) <= set(request[:3]) for names in config["left_out"].get(name, []))
        ]
        self.names.save()

    @property
    def view(self) -> dict[str, Any]:
        """What the report needs besides the cells."""
        remarks = {table: self._absences(table) for table in TABLES if TABLES[table].compares_models}
        return {"compare_with": self.config.get("compare_with", "reale"), "remarks": remarks}

    def _absences(self, table: str) -> list[str]:
        shown, absent = {cell.model for cell in self.cells if cell.table == table}, dict[str, list[str]]()
        for model in self.config["models"]:
            if model in self.config["left_out"].get(table, []):
                absent.setdefault("left out of this table by the config", []).append(model_title(model))
            elif model not in shown and any(row["model"] == model for row in self.config["beyond"].values()):
                absent.setdefault("in the table beyond the paper", []).append(model_title(model))
        return [f"{', '.join(models)}: {reason}" for reason, models in absent.items()]

    def _cell(self, table: str, request: Request) -> Cell:
        dataset, model, group, fixed = request
        place = {"table": table, "dataset": dataset, "model": model, "group": group}
        grid, budget = dict(self.config["grids"].get(model, {})), {key: self.config[key] for key in BUDGET}
        remark = ""
        for override in self.overrides:
            if all(value in map(str, _listed(override.get(key, value))) for key, value in place.items()):
                # Later keys win, so an overridden one moves behind any mapping that also sets it.
                changes = override.get("grid", {})
                grid = {key: axis for key, axis in grid.items() if key not in changes} | changes
                budget |= {key: override[key] for key in BUDGET if key in override}
                remark = override.get("remark", remark)

        trials = {}
        for values in expand({**grid, "fixed by the table": fixed}):
            try:
                settings = self._resolve(model, values)
            except RealeError as error:
                raise RealeError(f"{model} on {dataset} in {table}: {error}") from None
            trials[self._add_trial(dataset, model, settings, budget["max_epochs"])] = settings
        note = f"best of {len(trials)} trials" if len(trials) > 1 else "1 trial"
        epochs, keep, each = budget["screen_epochs"], budget["screen_keep"], budget["screen_each"]
        heats: dict[Any, list[int]] = {}
        for index, settings in enumerate(trials.values()):
            heats.setdefault(settings.get(each), []).append(index)
        search = Search(list(trials), [], [], 0, budget["seeds"])
        longest = max(self.trials[trial].get("epochs", 0) for trial in trials)
        stopped = sum(max(0, len(heat) - keep) for heat in heats.values())
        if 0 < len(trials) * epochs < stopped * longest:  # or else screening would cost more than it saves
            screening = [self._add_trial(dataset, model, self.trials[trial], epochs) for trial in trials]
            search = search._replace(screening=screening, heats=list(heats.values()), keep=keep)
            kept = f"{keep} for each {each}" if len(heats) > 1 else keep
            note += f"; reduced budget: only {kept} went on after {epochs} epochs"
        name = _format_1_name(search, Path(self.config["results"], "searches", dataset, model)) or search.name
        self.searches[name] = search
        return Cell(table, dataset, model, group, name, note, remark)

    def _retuned_cell(self, request: Request) -> Cell:
        """No override applies, so that no model is favoured."""
        (dataset, model, group, _), retune = request, self.config["retune"]
        count = retune["trials_for"].get(dataset, retune["trials"])
        try:
            points = self.names.sample(model, retune["space"], count)
            runs = [
                [self._resolve(model, point | {"epochs": epochs}) for point in points] for epochs in retune["epochs"]
            ]
        except RealeError as error:
            raise RealeError(f"{model} on {dataset} in {RETUNED}: {error}") from None
        cap = self.config["max_epochs"]
        *rungs, trials = ([self._add_trial(dataset, model, settings, cap) for settings in rung] for rung in runs)
        search = Search(trials, [], [], 0, self.config["seeds"], rungs)
        self.searches[search.name] = search
        lengths = ", ".join(str(min(epochs, cap or epochs)) for epochs in retune["epochs"])
        return Cell(RETUNED, dataset, model, group, search.name, f"best of {count} trials, at {lengths} epochs", "")

    def _resolve(self, model: str, values: Values) -> Values:
        if windows := int(values.pop(WINDOW_COUNT, 0)):
            dim = self.names.resolve(model, values | {"window": 1})["dim"]
            if dim % windows:
                raise RealeError(f"window_counts holds {windows}, which does not divide ReAlE's dim, {dim}")
            values["window"] = dim // windows
        return self.names.resolve(model, values)

    def _add_trial(self, dataset: str, model: str, settings: Values, most_epochs: int | None) -> str:
        if most_epochs and "epochs" in settings:
            settings = settings | {"epochs": min(settings["epochs"], most_epochs)}
        self.trials[trial := self.names.name(dataset, model, settings)] = settings
        return trial
