"""How long a run takes and how much it stores, from the rates that were measured in the reference runs."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from reale.files import read_json
from reale.runs.migration import read_record
from reale.settings import POOLED_LOSSES

type Values = Mapping[str, Any]

RATES_FILE = Path(__file__).with_name("rates.json")
START_SECONDS = 3  # of a job, most of it importing torch
POOLED_SECONDS = 1e-10  # a coordinate of a pooled negative: three matrix products at 60 GFLOP/s
STAND_IN_MODEL, STAND_IN_DATA = "hype", "JF17K"  # HypE has no fused loop, and nor has a user's model
# No reference run has this data. Its training queries follow from the mean arity of its other facts.
PUBLISHED_SIZES = {"M-FB15K": {"entities": 10_314, "train": 1_196_000, "valid": 113_000, "test": 112_000}}
RECORD_BYTES, BYTES_PER_QUERY = 30_000, 12


@cache
def stored() -> dict[str, Any]:
    return read_json(RATES_FILE)


def size_of(statistics: Values) -> dict[str, int]:
    """The entities, and each split's queries."""
    return {"entities": statistics["entities"], **statistics["queries"]}


def expected_size(dataset: str) -> dict[str, int] | None:
    return (PUBLISHED_SIZES | stored()["sizes"]).get(dataset)


def nearest_rate(model: str, settings: Values) -> dict[str, Any]:
    def distance(rate: Values) -> tuple[bool, bool, float]:
        ratio = (1 + settings.get("negatives", 0)) / (1 + rate["negatives"])
        return rate["loss"] != settings.get("loss"), rate["loss"] in POOLED_LOSSES, abs(math.log(ratio))

    return min(stored()["models"].get(model) or stored()["models"][STAND_IN_MODEL], key=distance)


def run_seconds(model: str, settings: Values, size: Values) -> float:
    rate = nearest_rate(model, settings)
    coordinate = rate["training"]
    if "negatives" in settings and rate["negatives"]:
        coordinate *= (1 + settings["negatives"]) / (1 + rate["negatives"])
    elif settings.get("loss") != rate["loss"]:
        coordinate += POOLED_SECONDS * settings.get("shared_negatives", size["entities"])
    epochs = settings.get("epochs", 0)
    if epochs > settings.get("patience", 0):  # it may stop early
        epochs = max(settings["patience"], epochs * rate["share_of_epochs"])
    training = coordinate * _trained(settings, size, epochs)
    return START_SECONDS + training + rate["other"] * _other_work(model, settings, size, epochs)


def test_seconds(model: str, settings: Values, size: Values) -> float:
    """As much as one validation of so many queries."""
    return nearest_rate(model, settings)["other"] * _other_work(model, settings, {**size, "valid": size["test"]}, 1)


def tested_bytes(settings: Values, size: Values) -> int:
    """Only a tested run keeps its weights, its facts and its ranks."""
    return 4 * size["entities"] * settings.get("dim", 0) + BYTES_PER_QUERY * (size["train"] + size["test"])


def _trained(settings: Values, size: Values, epochs: float) -> float:
    return epochs * size["train"] * settings.get("dim", 0)


def _other_work(model: str, settings: Values, size: Values, epochs: float) -> float:
    """Besides its epochs, an embedding ranks coordinates for validation. The others mine and count by the query."""
    if model in ("rules", "hybrid", "commonest"):
        return size["train"] + size["valid"]
    return math.ceil(epochs / settings["validate_every"]) * size["valid"] * size["entities"] * settings["dim"]


def measure(results: Path) -> dict[str, Any]:
    """The contents of `RATES_FILE`, from the runs of a folder's finished searches."""
    sizes, runs = {}, set()
    for path in sorted(results.glob("searches/*/*/*/result.json")):
        result, (dataset, model) = read_json(path), path.parts[-4:-2]
        sizes[dataset] = size_of(result["statistics"])
        runs |= {(dataset, model, run) for run in result["runs"]}
    totals: dict[Any, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for dataset, model, run in sorted(runs):
        record = read_record(results / "runs" / dataset / model / run / "record.json")
        settings, size, epochs = record["identity"]["settings"], sizes[dataset], record["epochs"]
        if not record["failure"]:
            loss = settings.get("loss")
            total = totals[model, loss, 0 if loss in POOLED_LOSSES else settings.get("negatives", 0)]
            total["training seconds"] += record["training_seconds"]
            total["other seconds"] += record["total_seconds"] - record["training_seconds"]
            total["trained"] += _trained(settings, size, epochs)
            total["other"] += _other_work(model, settings, size, epochs)
            total["allowed"] += _trained(settings, size, settings.get("epochs", 0))
    models = defaultdict(list)
    for (model, loss, negatives), total in totals.items():
        ratios = {
            "training": total["training seconds"] / max(total["trained"], 1),
            "other": total["other seconds"] / total["other"],
            "share_of_epochs": total["trained"] / max(total["allowed"], 1),
        }
        rounded = {name: float(f"{ratio:.3g}") for name, ratio in ratios.items()}
        models[model].append({"loss": loss, "negatives": negatives, **rounded})
    return {"sizes": sizes, "models": models}
