"""Facts as arrays of numbers, and a data set as facts with their labels."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reale.files import digest

ABSENT = -1  # fills the positions past a fact's arity
MAX_ARITY = 32


def row_ids(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Number the distinct rows of some columns of entities or relations, in order of first appearance."""
    ids = np.zeros(1, np.int64)
    for column in columns:
        ids = pd.factorize((ids << 32) + column)[0]
    return ids


def first_rows(ids: np.ndarray) -> np.ndarray:
    """Where each of `row_ids` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(ids), prepend=-1))


@dataclass(frozen=True)
class Facts:
    relation: np.ndarray  # int32 [facts]
    entities: np.ndarray  # int32 [facts, positions], padded with ABSENT

    def __len__(self) -> int:
        return len(self.relation)

    def __getitem__(self, rows: Any) -> Facts:
        return Facts(self.relation[rows], self.entities[rows])

    @cached_property
    def arity(self) -> np.ndarray:
        return (self.entities != ABSENT).sum(axis=1)

    def ids(self) -> np.ndarray:
        """Equal numbers for equal facts."""
        return row_ids([self.relation, *self.entities.T])

    def widened(self, width: int) -> Facts:
        padding = (0, 0), (0, width - self.entities.shape[1])
        return Facts(self.relation, np.pad(self.entities, padding, constant_values=ABSENT))

    @staticmethod
    def concatenate(parts: Sequence[Facts]) -> Facts:
        width = max(part.entities.shape[1] for part in parts)
        relation = np.concatenate([part.relation for part in parts])
        return Facts(relation, np.concatenate([part.widened(width).entities for part in parts]))


@dataclass(frozen=True)
class Vocabulary:
    """The label of each entity and relation number."""

    entities: list[str]
    relations: list[str]
    arities: list[int]


@dataclass(frozen=True)
class Dataset:
    vocabulary: Vocabulary
    splits: dict[str, Facts]  # train, valid and test, or all
    derivations: pd.DataFrame | None = None  # REL-ER's operation and depth, indexed by relation label

    def known(self, split: str) -> Facts:
        """The filter for ranking a split. Only the test split's filter holds test facts."""
        names = {"train": ["train"], "valid": ["train", "valid"]}.get(split, self.splits)
        return Facts.concatenate([self.splits[name] for name in names])

    def digest(self) -> str:
        """A hash of the labels and facts, which does not depend on how their files were saved."""
        hashes = {
            name: hashlib.sha256(np.c_[facts.relation, facts.entities].astype("<i4").tobytes()).hexdigest()
            for name, facts in self.splits.items()
        }
        return digest([self.vocabulary.entities, self.vocabulary.relations, hashes])

    def renumbered(self, known: Vocabulary) -> Dataset:
        """The same facts, numbered as in `known`. Labels that it lacks are numbered after its own."""
        entities, entity_number = _extend(known.entities, self.vocabulary.entities)
        relations, relation_number = _extend(
            zip(known.relations, known.arities, strict=True),
            zip(self.vocabulary.relations, self.vocabulary.arities, strict=True),
        )
        vocabulary = Vocabulary(entities, [name for name, _ in relations], [arity for _, arity in relations])
        splits = {
            name: Facts(relation_number[facts.relation], entity_number[facts.entities])
            for name, facts in self.splits.items()
        }
        return replace(self, vocabulary=vocabulary, splits=splits)


def _extend(known: Iterable[Any], labels: Iterable[Any]) -> tuple[list[Any], np.ndarray]:
    number = {label: index for index, label in enumerate(known)}
    numbers = [number.setdefault(label, len(number)) for label in labels]
    return list(number), np.array([*numbers, ABSENT], np.int32)  # the last entry maps ABSENT to itself
