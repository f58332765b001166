"""From a data set and settings to a run folder."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from filelock import FileLock, Timeout

from reale.data.facts import Dataset
from reale.devices import device_name, find_device
from reale.errors import NonFiniteError, RealeError
from reale.files import digest, remove_scratch_files, write_csv
from reale.limits import check_memory
from reale.models import model_class
from reale.models.base import Model, Shape
from reale.ranking.evaluator import rank
from reale.ranking.metrics import summarise
from reale.ranking.queries import pose_queries
from reale.records import HISTORY_FILE, MODEL_FILES, RECORD_FILE, Identity, Record
from reale.runs import Run
from reale.training.driver import fit
from reale.training.progress import Checkpoint, Epoch, Progress

log = logging.getLogger(__name__)


CHECKPOINT_SECONDS = 60


def train(
    dataset: Dataset,
    folder: Path,
    model: str = "reale",
    settings: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    device: str = "auto",
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    progress: bool = False,
) -> Record:
    """Train into `folder`, or resume there, unless it holds this run finished. A diverged run has a `failure`."""
    kind = model_class(model)
    parsed = kind.Settings.parse(settings or {})
    kind.check(parsed)
    shape = Shape.of(dataset.vocabulary)
    draws = min(parsed.batch_size, len(dataset.splits["train"])) * shape.arity * parsed.negatives
    check_memory(parsed.dim * (shape.entities + shape.arity * (shape.relations + parsed.negatives)), draws)
    identity = Identity.now(model, parsed.model_dump(), seed, dataset.digest())
    target = find_device(device)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            remove_scratch_files(folder)
            record = earlier = _earlier_record(folder, identity)
            if record and (record.failure or all((folder / name).exists() for name in MODEL_FILES)):
                log.info("%s already holds this run", folder)
            else:
                # Named by all that decides the numbers, so another run's checkpoint is never resumed or replaced.
                path = folder / f"checkpoint-{digest([identity.model_dump(), target.type])}.safetensors"
                run, history = _fit_anew(dataset, identity, target, Checkpoint(path, checkpoint_seconds), progress)
                record = run.record
                if not record.failure:
                    run.save_model(folder)
                if not earlier:
                    write_csv(folder / HISTORY_FILE, history)
                    record.save(folder)  # last, since a record says that the run is whole
            for checkpoint in folder.glob("checkpoint-????????????.safetensors"):
                checkpoint.unlink()
            return record
    except Timeout:
        raise RealeError(f"another command is training into {folder}") from None


def _earlier_record(folder: Path, identity: Identity) -> Record | None:
    """The folder's record of this run. Another run may be replaced only if it failed."""
    if not (folder / RECORD_FILE).exists():
        return None
    record = Record.load(folder)
    differences = record.identity.differences(identity)
    if differences and not record.failure:
        raise RealeError(
            f"{folder} holds a finished run with {'; '.join(differences)}. Choose another folder, or remove it"
        )
    return None if differences else record


def _fit_anew(
    dataset: Dataset, identity: Identity, device: torch.device, checkpoint: Checkpoint, bars: bool
) -> tuple[Run, pd.DataFrame]:
    kind = model_class(identity.model)
    settings = kind.Settings.parse(identity.settings)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(identity.seed)
        model = kind(Shape.of(dataset.vocabulary), settings)
        check_memory(sum(parameter.numel() for parameter in model.parameters()))
        progress = _learn(model.to(device), dataset, identity.seed, checkpoint, bars)
    record = Record.untrained(identity, device_name(device), torch.get_num_threads())
    record.reduced_budget, record.failure, record.valid = settings.shortfalls(), progress.failure, progress.valid
    record.epochs, record.best_epoch = len(progress.history), progress.best_epoch
    record.training_seconds, record.total_seconds = sum(epoch.seconds for epoch in progress.history), progress.seconds
    return Run(record, model, dataset), pd.DataFrame(progress.history, columns=Epoch._fields)


def _learn(model: Model, dataset: Dataset, seed: int, checkpoint: Checkpoint, bars: bool) -> Progress:
    dataset = replace(dataset, splits={name: facts for name, facts in dataset.splits.items() if name != "test"})
    part = model.gradient_part()
    progress = fit(part, dataset, seed, checkpoint, bars) if part else Progress()
    start = time.perf_counter()
    torch.manual_seed(seed)
    try:
        if not progress.failure and (facts := model.eval().complete(dataset)) is not None:
            progress.valid = summarise(rank(model, pose_queries(facts, dataset.known("valid")), bars))
    except NonFiniteError as error:
        progress.valid, progress.failure = None, str(error)
    progress.seconds += time.perf_counter() - start
    return progress
