"""What a config asks for: data sets, trials, searches and the table cells that they fill.

Each gets an id that hashes everything that decides its content. Ids go into paths, so work is shared between
tables, and is repeated only when it would come out differently. Every job reads the plan, so it imports little.
"""

import hashlib
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from reale.data import public
from reale.errors import RealeError
from reale.files import digest
from reale.models import model_digest, model_reference
from reale.version import ENGINE_VERSION

Values = dict[str, Any]
BUDGET = ("seeds", "max_epochs", "screen_epochs", "screen_keep", "screen_each")


class Source(NamedTuple):
    id: str
    parameters: Values


class Search(NamedTuple):
    trials: list[str]
    screening: list[str]  # a short run of each trial, or none
    heats: list[list[int]]  # of the screening runs, those that compete with each other
    keep: int  # how many of each heat go on
    seeds: int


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
    axes = [
        [value if isinstance(value, Mapping) else {key: value} for value in _listed(axis)] for key, axis in grid.items()
    ]
    return [{key: _canonical(value) for part in parts for key, value in part.items()} for parts in product(*axes)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _canonical(value: Any) -> Any:
    """One spelling for each value: YAML reads 1e-3 as text, and so are nested values of --config."""
    if isinstance(value, bool):
        return value
    try:
        number = float(value)
    except ValueError:
        return {"true": True, "false": False}.get(value.lower(), value)
    return int(number) if number.is_integer() else number


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = config
        self.sources: dict[str, Source] = {}
        self.trials: dict[str, Values] = {}
        self.searches: dict[str, Search] = {}
        generated = [*config["algebra_datasets"], *config["hard_datasets"], *config["beyond_only_datasets"]]
        self.real_datasets = [name for name in config["datasets"] if name not in generated]
        self.model_digests = {model: model_digest(model) for model in config["models"]}
        overridden = [key for override in config["overrides"] for key in _listed(override.get("model", []))]
        for key in [*config["grids"], *overridden]:
            model_reference(key)
        if missing := [model for model in config["models"] if model not in config["grids"]]:
            raise RealeError(f"model '{missing[0]}' needs an entry under 'grids'")
        for name in config["datasets"]:
            self._add_source(name)
        self.cells = [
            self._cell(table, dataset, model, group, fixed)
            for table, dataset, model, group, fixed in self._requests()
            if not {dataset, model, group} & set(config["left_out"].get(table, []))
        ]

    def _add_source(self, name: str, waiting: tuple[str, ...] = ()) -> str:
        parameters = dict(self.config["data"].get(name, {}))
        if name in waiting:
            raise RealeError(f"data set '{name}' is shaped like itself")
        if "path" in parameters:
            content: Any = _content_hash(name, Path(parameters["path"]).expanduser())
        elif "like" in parameters:
            content = self._add_source(parameters["like"], (*waiting, name))
        elif name in self.config["data"]:
            content = None
        elif name in public.FILES:
            parameters, content = {"public": True}, [pinned.checksum for pinned in public.FILES[name]]
        else:
            known = ", ".join([*public.FILES, *self.config["data"]])
            raise RealeError(f"unknown data set '{name}'. Add it under 'data', or choose from {known}")
        recipe = {key: value for key, value in parameters.items() if key != "path"}
        self.sources[name] = Source(digest([recipe, content, ENGINE_VERSION]), parameters)
        return self.sources[name].id

    def _requests(self) -> Iterator[tuple[str, str, str, str, Values]]:
        """For each cell: its table, data set, model and group, and the settings that the table fixes."""
        config, small = self.config, self.config["small_sampling"]
        for dataset, (group, row) in product(config["datasets"], config["beyond"].items()):
            if row["model"] in config["models"]:
                yield (
                    "beyond",
                    dataset,
                    row["model"],
                    group,
                    {key: value for key, value in row.items() if key != "model"},
                )
        own_table = {row["model"] for row in config["beyond"].values()}
        for dataset, model in product(config["datasets"], config["models"]):
            if model in own_table or dataset in config["beyond_only_datasets"]:
                continue
            if dataset in self.real_datasets:
                yield "table2", dataset, model, "all", {}
                yield "table4", dataset, model, "all", small
            else:
                yield "table3_hard" if dataset in config["hard_datasets"] else "table3", dataset, model, "all", small
            if (dataset, model) == (config["ablation_dataset"], "reale"):
                for name in config["nonlinearities"]:
                    yield "table5", dataset, model, name, {**small, "nonlinearity": name}
                for windows in config["window_counts"]:
                    yield "figure3", dataset, model, str(windows), small

    def _cell(self, table: str, dataset: str, model: str, group: str, fixed: Values) -> Cell:
        place = {"table": table, "dataset": dataset, "model": model, "group": group}
        grid, budget = dict(self.config["grids"][model]), {key: self.config[key] for key in BUDGET}
        remark = ""
        for override in self.config["overrides"]:
            if all(value in map(str, _listed(override.get(key, value))) for key, value in place.items()):
                # Later keys win, so an overridden one moves behind any mapping that also sets it.
                changes = override.get("grid", {})
                grid = {key: axis for key, axis in grid.items() if key not in changes} | changes
                budget |= {key: override[key] for key in BUDGET if key in override}
                remark = override.get("remark", remark)

        trials = {}
        for settings in expand({**grid, "fixed by the table": fixed}):
            if table == "figure3":
                settings["window"] = _window(settings["dim"], int(group))
            trials[self._add_trial(dataset, model, settings, budget["max_epochs"])] = settings
        note = f"best of {len(trials)} trials" if len(trials) > 1 else "1 trial"
        epochs, keep, each = budget["screen_epochs"], budget["screen_keep"], budget["screen_each"]
        heats: dict[Any, list[int]] = {}
        for index, settings in enumerate(trials.values()):
            heats.setdefault(settings.get(each), []).append(index)
        search = Search(list(trials), [], [], 0, budget["seeds"])
        if max(map(len, heats.values())) > keep and 0 < epochs < max(self.trials[trial]["epochs"] for trial in trials):
            screening = [self._add_trial(dataset, model, self.trials[trial], epochs) for trial in trials]
            search = search._replace(screening=screening, heats=list(heats.values()), keep=keep)
            note += (
                f"; reduced budget: only {keep}{f' for each {each}' * (len(heats) > 1)} went on after {epochs} epochs"
            )
        self.searches[digest(search)] = search
        return Cell(table, dataset, model, group, digest(search), note, remark)

    def _add_trial(self, dataset: str, model: str, settings: Values, most_epochs: int | None) -> str:
        if not isinstance(settings["epochs"], int):
            raise RealeError(f"epochs of '{model}' must be a whole number, not {settings['epochs']}")
        settings = {**settings, "epochs": min(settings["epochs"], most_epochs or settings["epochs"])}
        trial = digest([self.sources[dataset].id, model, self.model_digests[model], ENGINE_VERSION, settings])
        self.trials[trial] = settings
        return trial


def _window(dim: Any, windows: int) -> int:
    if not isinstance(dim, int) or dim % windows:
        raise RealeError(f"window_counts holds {windows}, which does not divide ReAlE's dim, {dim}")
    return dim // windows


def _content_hash(name: str, path: Path) -> dict[str, str]:
    from reale.data.loading import data_files  # here, since it imports pandas

    if not path.exists():
        raise RealeError(f"the path of data set '{name}' does not exist: {path}")
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in data_files(path)}
