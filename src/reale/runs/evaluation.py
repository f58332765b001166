"""Ranking a data set with a run, matching the two by label. What the run learned from never passes as held out."""

import logging

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary
from reale.data.index import FactIndex
from reale.data.overlaps import has_published_overlaps, validation_facts
from reale.data.queries import pose_queries
from reale.data.schema import OBJECT, QUALIFIER, SUBJECT
from reale.data.split import training_data
from reale.engine.ranking import rank
from reale.errors import RealeError
from reale.runs.forms import with_forms
from reale.runs.run import Run

log = logging.getLogger(__name__)

RANK_COLUMNS = ["fact", "position", "rank", "mean_tie_rank"]
MOST_MEASURED_FACTS = 10_000  # of a split that a run goes on to learn


def evaluate(
    run: Run, dataset: Dataset, split: str = "test", *, holdout: bool = True, progress: bool = False
) -> pd.DataFrame:
    """The rank of every position of every fact of a split, with columns to group them by.

    Without `holdout`, all the facts of `dataset` are ranked, filtered also by those that the run knows.
    """
    if holdout and "all" in dataset.splits:
        dataset = _split_as_in_training(run, dataset)
    if holdout and split not in dataset.splits:
        raise RealeError(f"the data has no {split} split, only {' and '.join(dataset.splits)}")
    is_measured = holdout and split in run.measured
    is_measured = is_measured and (dataset is run.dataset or dataset.digest() == run.record.identity.data_hash)
    run = with_forms(run, zip(dataset.vocabulary.schema.names, dataset.vocabulary.schema.roles, strict=True))
    dataset = dataset.renumbered(run.dataset.vocabulary)
    facts = dataset.splits[split] if holdout else dataset.known("all")
    if is_measured:
        log.info("these %s facts were ranked while they were held out. The run has since learned from them", split)
        ranks = run.measured[split]
    else:
        rows = np.flatnonzero(~_is_used(run, dataset, facts, split, holdout))
        if 0 < len(rows) < len(facts):
            log.warning("left out %d of the %d facts, since training used them", len(facts) - len(rows), len(facts))
        known = dataset.known(split) if holdout else run.known
        ranks = _rank_rows(run, facts, rows, known, progress)
    if not len(ranks):
        raise RealeError(
            f"none of these {len(facts):,} facts is held out: training used them all, so their ranks would mislead. "
            "Evaluate on the data that the run was trained with, or on new facts"
        )
    return _described(ranks, facts, dataset)


def measure(run: Run, split: str, progress: bool) -> np.ndarray:
    """For `Run.measured`, from a run that has not learned this split yet."""
    facts = run.dataset.splits[split]
    rows = np.flatnonzero(~_is_used(run, run.dataset, facts, split, holdout=True))
    sample = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_MEASURED_FACTS])
    return _rank_rows(run, facts, sample, run.dataset.known(split), progress)


def fitted_facts(run: Run) -> Facts:
    """The validation facts that a part of the predictor was fitted on."""
    valid = run.dataset.splits.get("valid") if run.record.is_of_format_1 else validation_facts(run.dataset)
    return run.predictor.fitted_on(valid) if valid else run.learned[:0]


def _is_used(run: Run, dataset: Dataset, facts: Facts, split: str, holdout: bool) -> np.ndarray:
    if split == "train":
        return np.zeros(len(facts), bool)
    # A test leaves out all validation facts, so that every model is tested on the same.
    is_test = holdout and split == "test" and "valid" in run.dataset.splits
    used = Facts.concatenate([run.learned, run.dataset.splits["valid"] if is_test else fitted_facts(run)])
    is_used = FactIndex(used, dataset.vocabulary).contains(facts)
    if holdout and is_used.any() and has_published_overlaps(dataset):
        is_used &= ~FactIndex(dataset.known("valid" if split == "test" else "train"), dataset.vocabulary).contains(
            facts
        )
    return is_used


def _is_scorable(facts: Facts, vocabulary: Vocabulary) -> np.ndarray:
    return (facts.relation < len(vocabulary.relations)) & (facts.entities.max(axis=1) < len(vocabulary.entities))


def _rank_rows(run: Run, facts: Facts, rows: np.ndarray, known: Facts, progress: bool) -> np.ndarray:
    """RANK_COLUMNS for these rows of `facts`, counted from 0. The others are known answers."""
    vocabulary, (fact, position) = run.dataset.vocabulary, np.nonzero(facts[rows].entities != ABSENT)
    table, is_scorable = (
        np.c_[rows[fact], position, np.full((len(fact), 2), np.inf)],
        _is_scorable(facts[rows], vocabulary),
    )
    if not len(rows):
        return table
    if not is_scorable.any():
        raise RealeError("every fact has a label that the model has never seen. Was it trained on this data?")
    if not is_scorable.all():
        log.warning("%d of %d facts have a label that the model lacks, and are misses", (~is_scorable).sum(), len(rows))
    known = Facts.concatenate([facts, known, run.learned])
    queries = pose_queries(facts[rows[is_scorable]], known[_is_scorable(known, vocabulary)], vocabulary)
    table[is_scorable[fact], 2:] = rank(run.predictor.scorer(), queries, progress)[RANK_COLUMNS[2:]]
    return table


def _described(ranks: np.ndarray, facts: Facts, dataset: Dataset) -> pd.DataFrame:
    fact, position = ranks[:, :2].astype(np.int64).T
    relation = pd.Series(np.array(dataset.vocabulary.schema.names, object)[facts.relation[fact]])
    table = pd.DataFrame({"fact": fact + 1, "relation": relation, "arity": facts.arity[fact], "position": position + 1})
    table[RANK_COLUMNS[2:]] = ranks[:, 2:]
    if dataset.vocabulary.schema.has_statements:
        table["role"] = np.array([SUBJECT.name, OBJECT.name, QUALIFIER])[position.clip(max=2)]
    if dataset.derivations is not None:
        table = table.join(dataset.derivations[["operation", "depth"]].convert_dtypes(), on="relation")
    return table


def _split_as_in_training(run: Run, dataset: Dataset) -> Dataset:
    """Any other split of the file would put training facts among the held-out ones."""
    dataset = training_data(dataset, run.record.identity.seed)
    if len(dataset.splits) > 1 and dataset.digest() == run.record.identity.data_hash:
        return dataset
    raise RealeError("the run did not hold out a part of this file. If its facts are new, rank them with --no-holdout")
