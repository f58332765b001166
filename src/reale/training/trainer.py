"""From a data set and settings to a run folder."""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from filelock import FileLock, Timeout

from reale.data.facts import Dataset
from reale.errors import RealeError
from reale.models import model_class
from reale.models.base import Shape
from reale.models.dot_product import DotProductModel
from reale.records import RECORD_FILE, Identity, Record, describe_hardware, describe_software
from reale.runs import Run
from reale.training.driver import Epoch, fit
from reale.training.losses import POOLED_LOSSES

log = logging.getLogger(__name__)


def find_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RealeError(f"cannot use device '{name}': {str(error).splitlines()[0]}") from None
    return torch.device(name)


def train(
    dataset: Dataset,
    folder: Path,
    model: str = "reale",
    settings: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    progress: bool = False,
) -> Record:
    """Train into `folder`, unless it already holds this very run. A diverged run's record has a `failure`."""
    kind = model_class(model)
    parsed = kind.Settings.parse(settings or {})
    if parsed.loss in POOLED_LOSSES and not issubclass(kind, DotProductModel):
        raise RealeError(f"loss={parsed.loss} needs a model that compares by a dot product, which {model} does not")
    identity = Identity.now(model, parsed.model_dump(), seed, dataset.digest())
    target = find_device(device)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            if (folder / RECORD_FILE).exists():
                record = Record.load(folder)
                if not (differences := record.identity.differences(identity)):
                    log.info("%s already holds this run", folder)
                    return record
                if not record.failure:
                    raise RealeError(
                        f"{folder} holds a finished run with {'; '.join(differences)}. "
                        "Choose another folder, or remove it"
                    )
            return _train_anew(dataset, folder, identity, target, progress)
    except Timeout:
        raise RealeError(f"another command is training into {folder}") from None


def _train_anew(dataset: Dataset, folder: Path, identity: Identity, device: torch.device, progress: bool) -> Record:
    started, clock = datetime.now(UTC), time.perf_counter()
    kind = model_class(identity.model)
    settings = kind.Settings.parse(identity.settings)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(identity.seed)
        model = kind(Shape.of(dataset.vocabulary), settings).to(device)
        outcome = fit(model, dataset, identity.seed, progress)
    record = Record(
        identity=identity,
        reduced_budget=settings.shortfalls(),
        failure=outcome.failure,
        epochs=len(outcome.history),
        best_epoch=outcome.best_epoch,
        valid=outcome.valid,
        started=started.isoformat(timespec="seconds"),
        training_seconds=sum(epoch.seconds for epoch in outcome.history),
        total_seconds=time.perf_counter() - clock,
        hardware=describe_hardware(str(device), torch.get_num_threads()),
        software=describe_software(),
    )
    Run(record, model, dataset).save(folder, pd.DataFrame(outcome.history, columns=Epoch._fields))
    return record
