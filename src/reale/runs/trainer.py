"""From a data set and settings to a run folder."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from reale.backends.devices import find_device
from reale.data.facts import Dataset
from reale.engine.progress import Checkpoint
from reale.engine.training import Session
from reale.errors import RealeError
from reale.files import csv_text, digest
from reale.models.base import Shape
from reale.registry import model_class, parse_settings
from reale.runs.fitting import first_stage_data, fit_run
from reale.runs.folder import check_ownership, claimed, remove_checkpoints, write_run
from reale.runs.limits import card_bytes, check_memory
from reale.runs.migration import present_revision
from reale.runs.records import HISTORY_FILE, MODEL_FILES, RECORD_FILE, Identity, Record
from reale.runs.revisions import revision_of

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60
NEED_VALIDATION = ("patience", "validate_every")


def identify(
    dataset: Dataset, model: str, values: Mapping[str, Any], seed: int = 0, then_learns: Sequence[str] = ()
) -> Identity:
    """The run that these ask for, unless it cannot be trained."""
    settings, shape, train = parse_settings(model, values), Shape.of(dataset.vocabulary), dataset.splits["train"]
    embedding = getattr(settings, "embedding", model)
    if dataset.vocabulary.schema.has_qualifiers and not model_class(embedding).takes_qualifiers:
        raise RealeError(f"the model '{embedding}' is positional, but this data has qualifiers. Use the default model")
    idle = [key for key in NEED_VALIDATION if key in values]
    if idle and "valid" not in first_stage_data(dataset, model, seed).splits:
        raise RealeError(f"setting '{idle[0]}' has no effect without validation facts")
    if steps := settings.training:
        draws = min(steps.batch_size, len(train)) * shape.arity * steps.negatives
        check_memory(steps.dim * (shape.entities + shape.role_count + shape.arity * steps.negatives), draws)
    return Identity(
        model=model,
        settings=settings.resolved(),
        seed=seed,
        data_hash=dataset.digest(),
        revision=revision_of(model),
        then_learns=list(then_learns),
    )


def needed_on_a_card(dataset: Dataset, identity: Identity) -> int:
    settings = model_class(identity.model).Settings.restore(identity.settings)
    return card_bytes(identity.model, settings, Shape.of(dataset.vocabulary))


def train(
    dataset: Dataset,
    folder: Path,
    identity: Identity,
    device: str = "auto",
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    progress: bool = False,
) -> Record:
    """Train into `folder`, or resume there, unless it holds this run finished. A diverged run has a `failure`."""
    needed = needed_on_a_card(dataset, identity)
    target = find_device(device, needed) if needed else torch.device("cpu")
    try:
        with claimed(folder):
            record = earlier = earlier_record(folder, identity)
            if record and (record.failure or all((folder / name).exists() for name in MODEL_FILES)):
                log.info("%s already holds this run", folder)
            else:
                check_ownership(folder, [*MODEL_FILES, *[HISTORY_FILE] * (not earlier)])
                # Named by all that decides the numbers, so another run's checkpoint is never resumed or replaced.
                path = folder / f"checkpoint-{digest([identity.model_dump(), target.type])}.safetensors"
                session = Session(identity.seed, Checkpoint(path, checkpoint_seconds), progress)
                run, history = fit_run(dataset, identity, target, session)
                files = {} if run.record.failure else run.files()
                files |= {} if earlier else {HISTORY_FILE: csv_text(history).encode()}
                record = write_run(folder, earlier or run.record, files)
            remove_checkpoints(folder)
            return record
    except torch.OutOfMemoryError:
        advice = "Lower batch_size, negatives or dim, or use the device 'cpu'"
        raise RealeError(f"the GPU ran out of memory; this run needs about {needed / 1e9:.1f} GB. {advice}") from None


def earlier_record(folder: Path, identity: Identity) -> Record | None:
    """The folder's record of this run. Another run may be replaced only if it failed."""
    if not (folder / RECORD_FILE).exists():
        return None
    record = Record.load(folder)
    earlier = record.identity.model_copy()
    if earlier.model == identity.model and earlier.revision != identity.revision:
        earlier.revision = present_revision(earlier.model, earlier.revision, record.finished)
    differences = earlier.differences(identity) + ["later additions"] * bool(record.added_facts or record.derived)
    if differences and not record.failure:
        raise RealeError(
            f"{folder} holds a finished run with {'; '.join(differences)}. Choose another folder, or remove it"
        )
    return None if differences else record
