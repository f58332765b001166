"""The stages of a run: learn, calibrate and measure on held-out facts, and then perhaps learn from those too."""

import logging
import time
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from pydantic_core import to_jsonable_python

from reale.backends.devices import device_name
from reale.data.facts import Dataset, Facts
from reale.data.index import FactIndex
from reale.data.overlaps import validation_facts
from reale.data.split import with_own_validation
from reale.engine.calibration import calibrate
from reale.engine.progress import Epoch, Progress
from reale.engine.training import Session
from reale.errors import NonFiniteError
from reale.predictors.base import Predictor
from reale.registry import model_class, new_predictor
from reale.runs.evaluation import measure
from reale.runs.limits import check_memory
from reale.runs.records import Identity, Record
from reale.runs.run import Run, learned_facts

log = logging.getLogger(__name__)


def first_stage_data(dataset: Dataset, model: str, seed: int) -> Dataset:
    """What a predictor is fitted on: training facts and, if there are any, validation facts that are not among them."""
    stage = replace(dataset, splits={"train": dataset.splits["train"]})
    if valid := validation_facts(dataset):
        return replace(stage, splits=stage.splits | {"valid": valid})
    return with_own_validation(stage, seed) if getattr(model_class(model), "needs_validation", False) else stage


def fit_run(dataset: Dataset, identity: Identity, device: torch.device, session: Session) -> tuple[Run, pd.DataFrame]:
    """The run and its history."""
    settings = model_class(identity.model).Settings.restore(identity.settings)
    stage, record = first_stage_data(dataset, identity.model, identity.seed), Record.untrained(identity)
    if repeated := len(dataset.splits.get("valid", ())) - len(validation_facts(dataset) or ()):
        log.warning("%d validation facts are also training facts, and do not count as held out", repeated)
    if (steps := settings.training) and (epochs := steps.epochs_for(len(stage.splits["train"]))) < steps.epochs:
        log.info("data this large gets %d epochs, by fact_budget. Give --epochs for another number", epochs)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(identity.seed)
        predictor = new_predictor(identity.model, settings, stage.splits["train"], dataset.vocabulary)
        check_memory(sum(parameter.numel() for parameter in predictor.module.parameters()))
        predictor.module.to(device)
        start, run = time.perf_counter(), Run(record, predictor, dataset)
        progress = predictor.fit(stage, session)
        try:
            run = run if progress.failure else _finished(run, stage, session)
        except NonFiniteError as error:
            progress.fail(str(error))
    _describe(record, progress, device, time.perf_counter() - start)
    record.origin = to_jsonable_python(dataset.origin)
    if steps:
        record.reduced_budget, record.is_cut_short = steps.shortfalls(), steps.is_cut_short(record.epochs)
    return run, pd.DataFrame(progress.history, columns=Epoch._fields)


def _finished(run: Run, stage: Dataset, session: Session) -> Run:
    predictor, identity = run.predictor, run.record.identity
    facts = learned_facts(run.dataset, identity)
    goes_on = len(facts) > len(stage.splits["train"])
    if valid := stage.splits.get("valid"):
        run.record.calibration = calibration_of(predictor, valid, stage, stays_held_out=not goes_on)
    so_far = replace(run, record=Record.untrained(identity.model_copy(update={"then_learns": []})))
    measured = {split: measure(so_far, split, session.shows_progress) for split in identity.then_learns}
    return replace(run, predictor=predictor.relearned(facts, session) if goes_on else predictor, measured=measured)


def calibration_of(predictor: Predictor, valid: Facts, stage: Dataset, stays_held_out: bool) -> dict[str, Any] | None:
    vocabulary = stage.vocabulary
    unfitted = valid[~FactIndex(predictor.fitted_on(valid), vocabulary).contains(valid)]
    indexes = FactIndex(valid, vocabulary), FactIndex(stage.known("train"), vocabulary)
    return calibrate(predictor.scorer(), unfitted, *indexes, stays_held_out)._asdict() if unfitted else None


def _describe(record: Record, progress: Progress, device: torch.device, seconds: float) -> None:
    ended = Record.untrained(record.identity, device_name(device), torch.get_num_threads())
    record.finished, record.hardware = ended.finished, ended.hardware
    record.failure, record.valid = progress.failure, progress.valid
    record.epochs, record.best_epoch = len(progress.history), progress.best_epoch
    record.training_seconds = sum(epoch.seconds for epoch in progress.history)
    record.total_seconds = progress.earlier_seconds + seconds
