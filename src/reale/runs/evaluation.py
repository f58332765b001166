"""Ranking a data set with a saved run, matching the two by label."""

import logging

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Dataset, Facts
from reale.data.index import FactIndex
from reale.data.queries import pose_queries
from reale.data.split import training_data
from reale.engine.ranking import rank
from reale.errors import RealeError
from reale.runs.run import Run

log = logging.getLogger(__name__)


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
    dataset = dataset.renumbered(vocabulary := run.dataset.vocabulary)
    if holdout:
        facts, known = dataset.splits[split], dataset.known(split)
    else:
        facts, known = dataset.known("all"), run.dataset.known("all")

    def is_scorable(facts: Facts) -> np.ndarray:
        return (facts.relation < len(vocabulary.relations)) & (facts.entities.max(axis=1) < len(vocabulary.entities))

    scorable = is_scorable(facts)
    if not scorable.any():
        raise RealeError("every fact has a label that the model has never seen. Was it trained on this data?")
    if not scorable.all():
        log.warning("%d of %d facts have a label that the model lacks, and are misses", (~scorable).sum(), len(facts))
    learned = FactIndex(run.dataset.splits["train"], vocabulary)
    if split != "train" and (seen := learned.contains(facts[scorable]).sum()):
        log.warning("%d of the %d ranked facts are among the model's training facts", seen, len(facts))

    fact, position = np.nonzero(facts.entities != ABSENT)
    relation = pd.Series(np.array(dataset.vocabulary.relations, object)[facts.relation[fact]])
    table = pd.DataFrame({"fact": fact + 1, "relation": relation, "arity": facts.arity[fact], "position": position + 1})
    ranks = rank(run.predictor.scorer(), pose_queries(facts[scorable], known[is_scorable(known)], vocabulary), progress)
    for column in ("rank", "mean_tie_rank"):
        table[column] = np.inf
        table.loc[scorable[fact], column] = ranks[column].to_numpy()
    if dataset.derivations is not None:
        table = table.join(dataset.derivations[["operation", "depth"]].convert_dtypes(), on="relation")
    return table


def _split_as_in_training(run: Run, dataset: Dataset) -> Dataset:
    """Any other split of the file would put training facts among the held-out ones."""
    dataset = training_data(dataset, run.record.identity.seed)
    if dataset.digest() != run.record.identity.data_hash:
        raise RealeError("the run did not hold out a part of this file. To rank all of its facts, give --no-holdout")
    return dataset
