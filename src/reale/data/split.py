"""Holding facts out at random, 80/10/10."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from reale.data.facts import ABSENT, Dataset, Facts
from reale.errors import RealeError

HELD_OUT_SHARE = 0.1  # for each of valid and test
FEWEST_WITH_UNSEEN_ENTITIES = 50  # facts


def is_unseen(facts: Facts, train: Facts) -> np.ndarray:
    """Which facts have an entity or a relation that `train` lacks."""
    is_new_entity = ~np.isin(facts.entities, train.entities) & (facts.entities != ABSENT)
    return is_new_entity.any(axis=1) | ~np.isin(facts.relation, train.relation)


def split_dropping_unseen(facts: Facts, random: np.random.Generator) -> dict[str, Facts]:
    """As the paper's REL-ER was split: a held-out fact with a label that train lacks is dropped."""
    size = round(len(facts) * HELD_OUT_SHARE)
    valid, test, train = (facts[np.sort(rows)] for rows in np.split(random.permutation(len(facts)), [size, 2 * size]))
    return {"train": train, "valid": valid[~is_unseen(valid, train)], "test": test[~is_unseen(test, train)]}


def split_dataset(dataset: Dataset, seed: int, keeps_entities: bool = True) -> Dataset:
    """Split the distinct facts of one file, keeping every relation in train, and every entity if `keeps_entities`."""
    facts = dataset.splits["all"].distinct()
    # Sorting first makes the split independent of the order of the lines.
    facts = facts[np.lexsort([*facts.entities.T[::-1], facts.relation])]
    order = np.random.default_rng(seed).permutation(len(facts))

    is_needed = np.zeros(len(facts), bool)
    is_needed[np.unique(facts.relation[order], return_index=True)[1]] = True
    if keeps_entities:
        entities, places = np.unique(facts.entities[order], return_index=True)
        is_needed[places[entities != ABSENT] // facts.entities.shape[1]] = True
    spare = order[~is_needed]

    size = min(max(1, round(len(facts) * HELD_OUT_SHARE)), len(spare) // 2)
    if size == 0:
        raise RealeError(
            f"cannot hold any facts out: {is_needed.sum()} of the {len(facts)} distinct facts are needed in train, "
            "each being the first to mention some entity or relation. Add facts"
        )
    # Spare facts are commoner late in the order, so taking the last ones is nearest to a uniform draw.
    valid, test = np.sort(spare[-size:]), np.sort(spare[-2 * size : -size])
    train = np.delete(np.arange(len(facts)), np.r_[valid, test])
    return replace(dataset, splits={"train": facts[train], "valid": facts[valid], "test": facts[test]})


def training_data(dataset: Dataset, seed: int, holdout: bool = True) -> Dataset:
    """A folder's splits as they are, or one file split with the seed, unless it is too small.

    Without `holdout`, everything is train. In a table with a key, each fact has an entity of its own, so those of the
    held-out facts are unseen.
    """
    if holdout and "all" not in dataset.splits:
        return dataset
    attempts = [True, False] if len(dataset.known("all")) >= FEWEST_WITH_UNSEEN_ENTITIES else [True]
    for keeps_entities in attempts if holdout else []:
        with suppress(RealeError):
            return split_dataset(dataset, seed, keeps_entities)
    return replace(dataset, splits={"train": dataset.known("all")})


def with_own_validation(dataset: Dataset, seed: int) -> Dataset:
    """Hold a tenth of the training facts out for validation, unless they are too few."""
    splits = training_data(replace(dataset, splits={"all": dataset.splits["train"]}), seed).splits
    if "valid" not in splits:
        return dataset
    return replace(
        dataset, splits={"train": Facts.concatenate([splits["train"], splits["test"]]), "valid": splits["valid"]}
    )
