"""From a data set and settings to a run folder."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from filelock import FileLock, Timeout

from reale.backends.devices import device_name, find_device
from reale.data.facts import Dataset
from reale.engine.progress import Checkpoint, Epoch
from reale.engine.training import Session
from reale.errors import RealeError
from reale.files import digest, remove_scratch_files, write_csv
from reale.models.base import Shape
from reale.registry import model_class, new_predictor, parse_settings
from reale.runs.limits import check_memory
from reale.runs.migration import present_revision
from reale.runs.records import HISTORY_FILE, MODEL_FILES, RECORD_FILE, Identity, Record
from reale.runs.revisions import revision_of
from reale.runs.run import Run

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60
NEED_VALIDATION = ("patience", "validate_every")


def identify(dataset: Dataset, model: str, values: Mapping[str, Any], seed: int = 0) -> Identity:
    """The run that these ask for, unless it cannot be trained."""
    settings, shape, train = parse_settings(model, values), Shape.of(dataset.vocabulary), dataset.splits["train"]
    schema = dataset.vocabulary.schema
    if schema.repeats_roles or (train.arity != np.array(schema.arities)[train.relation]).any():
        raise RealeError(f"the model '{model}' needs exactly one entity in each role of a fact")
    if "valid" not in dataset.splits and (idle := [key for key in NEED_VALIDATION if key in values]):
        raise RealeError(f"setting '{idle[0]}' has no effect without validation facts")
    if steps := settings.training:
        draws = min(steps.batch_size, len(train)) * shape.arity * steps.negatives
        check_memory(steps.dim * (shape.entities + shape.arity * (shape.relations + steps.negatives)), draws)
    revision, data_hash = revision_of(model), dataset.digest()
    return Identity(model=model, settings=settings.resolved(), seed=seed, data_hash=data_hash, revision=revision)


def train(
    dataset: Dataset,
    folder: Path,
    identity: Identity,
    device: str = "auto",
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    progress: bool = False,
) -> Record:
    """Train into `folder`, or resume there, unless it holds this run finished. A diverged run has a `failure`."""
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
                session = Session(identity.seed, Checkpoint(path, checkpoint_seconds), progress)
                run, history = _fit_anew(dataset, identity, target, session)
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
    earlier = record.identity.model_copy()
    if earlier.model == identity.model and earlier.revision != identity.revision:
        earlier.revision = present_revision(earlier.model, earlier.revision, record.finished)
    differences = earlier.differences(identity)
    if differences and not record.failure:
        raise RealeError(
            f"{folder} holds a finished run with {'; '.join(differences)}. Choose another folder, or remove it"
        )
    return None if differences else record


def _fit_anew(dataset: Dataset, identity: Identity, device: torch.device, session: Session) -> tuple[Run, pd.DataFrame]:
    settings = model_class(identity.model).Settings.restore(identity.settings)
    without_test = replace(dataset, splits={name: facts for name, facts in dataset.splits.items() if name != "test"})
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(identity.seed)
        predictor = new_predictor(identity.model, settings, without_test)
        check_memory(sum(parameter.numel() for parameter in predictor.module.parameters()))
        predictor.module.to(device)
        start = time.perf_counter()
        progress = predictor.fit(without_test, session)
    record = Record.untrained(identity, device_name(device), torch.get_num_threads())
    record.failure, record.valid = progress.failure, progress.valid
    record.epochs, record.best_epoch = len(progress.history), progress.best_epoch
    record.training_seconds = sum(epoch.seconds for epoch in progress.history)
    record.total_seconds = progress.earlier_seconds + time.perf_counter() - start
    if steps := settings.training:
        record.reduced_budget, record.is_cut_short = steps.shortfalls(), steps.is_cut_short(record.epochs)
    return Run(record, predictor, dataset), pd.DataFrame(progress.history, columns=Epoch._fields)
