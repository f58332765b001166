"""New facts for a trained run."""

import logging
from dataclasses import replace

import numpy as np
import torch

from reale.data.facts import Dataset, Facts
from reale.data.index import FactIndex
from reale.data.overlaps import validation_facts
from reale.runs.fitting import calibration_of
from reale.runs.run import ADDED, Run

log = logging.getLogger(__name__)

OUTDATED_SHARE = 0.1


def add_facts(run: Run, dataset: Dataset) -> Run:
    """A folder's held-out splits stay held out, so only its training facts are added."""
    old, dataset = run.dataset.vocabulary, dataset.renumbered(run.dataset.vocabulary)
    for name, arity in list(zip(dataset.vocabulary.relations, dataset.vocabulary.arities, strict=True))[
        len(old.relations) :
    ]:
        if (short := name.removesuffix(f"/{arity}")) in old.relations:
            old.schema.relation_number(short, arity)  # which refuses it: a cell is missing, or one too many
    vocabulary, given = dataset.vocabulary, dataset.splits.get("all") or dataset.splits["train"]
    if len(dataset.splits) > 1:
        log.warning("only the training facts of these splits are added")
    new = given[~FactIndex(run.learned, vocabulary).contains(given)].distinct()
    splits = run.dataset.splits | {ADDED: Facts.concatenate([run.dataset.splits.get(ADDED, new[:0]), new])}
    predictor = run.predictor.extended(Facts.concatenate([run.learned, new]), vocabulary)
    record = run.record.model_copy(update={"added_facts": len(splits[ADDED])})
    larger = replace(run, record=record, predictor=predictor, dataset=Dataset(vocabulary, splits))
    if valid := _outdated_validation(run, larger):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(record.identity.seed)
            predictor.fit_on_validation(valid)
        record.calibration = calibration_of(predictor, valid, larger.dataset, stays_held_out=True)
    return larger


def _outdated_validation(run: Run, larger: Run) -> Facts | None:
    """The validation facts, if many name entities that only now have facts: what was fitted on them no longer fits."""
    valid = validation_facts(run.dataset)
    if not valid or run.record.is_of_format_1 or larger.index.contains(valid).any():
        return None
    has_arrived = (run.index.degree == 0) & (larger.index.degree[: run.index.entity_count] > 0)
    return valid if np.r_[has_arrived, False][valid.entities].any(1).mean() > OUTDATED_SHARE else None
