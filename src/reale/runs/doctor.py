"""Each device's back end beside the plain definitions, on made-up facts: whether they agree, and how fast it is."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from reale.backends import agreement
from reale.backends.choice import backend_for, step_for
from reale.backends.devices import device_name, find_device
from reale.backends.tensor_step import TensorStep
from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.data.queries import pose_queries
from reale.data.schema import Schema
from reale.engine.ranking import rank
from reale.engine.training import train_epoch
from reale.errors import RealeError
from reale.models.base import Model, Shape
from reale.registry import model_class

ENTITIES, ARITIES, FACTS, RANKED_FACTS = 20_000, np.array([2, 2, 2, 3, 3, 4]), 32_768, 2048
COLUMNS = "device", "name", "model", "score_difference", "update_difference", "facts_per_second", "queries_per_second"


def examine(models: Sequence[str]) -> pd.DataFrame:
    kinds = {key: kind for key in models if issubclass(kind := model_class(key), Model)}
    if others := [key for key in models if key not in kinds]:
        raise RealeError(f"'{others[0]}' has no back end of its own. Name an embedding, such as 'rolenet'")
    rows: list[dict[str, Any]] = []
    for name in ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]:
        for key, kind in kinds.items():
            rows.append(row := {"device": name, "model": key})
            try:
                row["name"] = device_name(device := find_device(name))
                with torch.random.fork_rng(devices=[device] * (device.type == "cuda")):
                    row |= _measure(kind, device)
            except RealeError as error:
                row["fault"] = str(error)
    return pd.DataFrame(rows, columns=[*COLUMNS, "fault"])


def made_up_facts(count: int = FACTS, entities: int = ENTITIES) -> tuple[Facts, Vocabulary]:
    random = np.random.default_rng(0)
    relation = random.integers(len(ARITIES), size=count, dtype=np.int32)
    cells = random.integers(entities, size=(count, ARITIES.max()), dtype=np.int32)
    schema = Schema.positional([f"r{number}" for number in range(len(ARITIES))], ARITIES.tolist())
    facts = Facts(relation, np.where(np.arange(ARITIES.max()) < ARITIES[relation, None], cells, ABSENT))
    return facts, Vocabulary([f"e{number}" for number in range(entities)], schema)


def _measure(kind: type[Model], device: torch.device) -> dict[str, Any]:
    """Without dropout, since each back end draws its masks in its own way."""
    torch.manual_seed(0)
    facts, vocabulary = made_up_facts()
    rates = {name: 0 for name in kind.Settings.model_fields if "dropout" in name}
    model = kind(Shape.of(vocabulary), kind.Settings.parse(rates)).to(device)
    step, backend = step_for(model, facts), backend_for(model)
    training = _seconds(lambda: train_epoch(model, step, 0, 1))
    step.publish()
    queries = pose_queries(facts[:RANKED_FACTS], facts, vocabulary)
    ranking = _seconds(lambda: rank(backend.scorer(), queries))

    batch = TensorStep(backend, facts).sample_batch()
    scores = max(agreement.score_difference(backend, facts), agreement.loss_difference(backend, batch))
    model.train()
    updates = agreement.step_difference(step, facts, batch)
    agrees = scores <= agreement.SCORE_TOLERANCE and updates <= agreement.STEP_TOLERANCE
    figures = scores, updates, len(facts) / training, len(queries.targets) / ranking
    fault = None if agrees else "it differs from the plain definition"
    return dict(zip(COLUMNS[3:], figures, strict=True), fault=fault)


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call compiles
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
