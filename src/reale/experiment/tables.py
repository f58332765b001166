"""The benchmark's tables. Each is one declaration: its cells, and how it is shown."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, Literal, NamedTuple

Config = Mapping[str, Any]


class Request(NamedTuple):
    dataset: str
    model: str
    group: str  # the row, where a model has several
    fixed: Mapping[str, Any]  # the settings that the table does not leave to the search


class Declaration(NamedTuple):
    title: str
    requests: Callable[[Config], Iterator[Request]]
    layout: Literal["metrics", "metrics and published", "breakdown", "curve"]
    caption: str = ""
    compares_models: bool = True  # so that each is tested against ReAlE


def datasets_of_kind(config: Config, kind: str) -> list[str]:
    lists = {"beyond": "beyond_only_datasets", "hard": "hard_datasets", "algebra": "algebra_datasets"}
    kinds = {name: next((own for own in lists if name in config[lists[own]]), "real") for name in config["datasets"]}
    return [name for name in kinds if kinds[name] == kind]


def _every_model(kind: str, is_small: bool = True) -> Callable[[Config], Iterator[Request]]:
    def requests(config: Config) -> Iterator[Request]:
        for dataset, model in product(datasets_of_kind(config, kind), config["models"]):
            if model not in {row["model"] for row in config["beyond"].values()}:
                yield Request(dataset, model, "all", config["small_sampling"] if is_small else {})

    return requests


def _ablation(values: str, setting: str) -> Callable[[Config], Iterator[Request]]:
    def requests(config: Config) -> Iterator[Request]:
        dataset = config["ablation_dataset"]
        for value in config[values] if dataset in config["datasets"] and "reale" in config["models"] else []:
            yield Request(dataset, "reale", str(value), {**config["small_sampling"], setting: value})

    return requests


def _retuned(config: Config) -> Iterator[Request]:
    for dataset, model in product(datasets_of_kind(config, "real"), config["models"]):
        if config.get("retune", {}).get("trials") and model not in ("rules", "hybrid", "commonest"):
            yield Request(dataset, model, "all", {})


def _beyond(config: Config) -> Iterator[Request]:
    for dataset, (group, row) in product(config["datasets"], config["beyond"].items()):
        if row["model"] in config["models"] and dataset in row.get("datasets", [dataset]):
            yield Request(
                dataset, row["model"], group, {key: row[key] for key in row if key not in ("model", "datasets")}
            )


WINDOW_COUNT = "number of windows"  # the plan turns it into a `window`, once it knows the dimension
RETUNED = "retuned"  # its trials come from one space, and not from the grids
BREAKDOWN = (
    "Filtered test MRR by each relation's last operation and by its depth. The ceiling is the share of test "
    "facts that follow from the training facts and the definitions. "
)
TABLES = {
    "table2": Declaration("Table 2", _every_model("real", is_small=False), "metrics", "Filtered test metrics."),
    "table3": Declaration(
        "Table 3",
        _every_model("algebra"),
        "breakdown",
        BREAKDOWN + "Only REL-ER-published compares with the paper's figures.",
    ),
    "table3_hard": Declaration(
        "Table 3, hard", _every_model("hard"), "breakdown", BREAKDOWN + "The paper has no such data set."
    ),
    "table4": Declaration(
        "Table 4",
        _every_model("real"),
        "metrics",
        "Filtered test metrics, with the same negatives and batch size for every model.",
    ),
    "table5": Declaration(
        "Table 5",
        _ablation("nonlinearities", "nonlinearity"),
        "metrics",
        "Filtered test metrics of ReAlE with each nonlinearity.",
        compares_models=False,
    ),
    "figure3": Declaration("Figure 3", _ablation("window_counts", WINDOW_COUNT), "curve", compares_models=False),
    "beyond": Declaration(
        "Beyond the paper",
        _beyond,
        "metrics and published",
        "Filtered test metrics of models that the paper lacks, and of their ablations. "
        "Training includes validating and calibrating. "
        "New entities are introduced by further facts, which are added without training. "
        "Rows marked published were not measured here.",
        compares_models=False,
    ),
    RETUNED: Declaration(
        "Equal tuning",
        _retuned,
        "metrics",
        "Filtered test metrics, after the same quasi-random trials for every model, halved on validation.",
    ),
}
TABULATED = [name for name, table in TABLES.items() if table.layout != "curve"]
BROKEN_DOWN = [name for name, table in TABLES.items() if table.layout == "breakdown"]
