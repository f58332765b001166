"""Facts as arrays of numbers, and a data set as facts with their labels."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reale.data.file_format import Origin
from reale.data.schema import Schema
from reale.errors import RealeError
from reale.files import digest

ABSENT = -1  # stands in an empty role, and in the positions past a fact's arity
MAX_ARITY, MOST_QUALIFIERS = 32, 100


def row_ids(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Number the distinct rows of some columns of entities or relations, in order of first appearance."""
    ids = np.zeros(1, np.int64)
    for column in columns:
        ids = pd.factorize((ids << 32) + column)[0]
    return ids


def sorted_set(values: np.ndarray) -> np.ndarray:
    """`np.unique`, whose hash set is many times slower than a sort where most values differ."""
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index of every span, and which span it belongs to."""
    owner = np.repeat(np.arange(len(starts)), ends - starts)
    return np.arange(len(owner)) + (ends - np.cumsum(ends - starts))[owner], owner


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

    def table(self) -> np.ndarray:
        return np.c_[self.relation, self.entities]

    def distinct(self) -> Facts:
        return self[first_rows(self.ids())]

    def trimmed(self) -> Facts:
        """Without the last positions, as far as all are empty."""
        return Facts(self.relation, self.entities[:, : 1 + np.flatnonzero((self.entities != ABSENT).any(0)).max()])

    def widened(self, width: int) -> Facts:
        entities = np.full((len(self), width), ABSENT, self.entities.dtype)
        entities[:, : self.entities.shape[1]] = self.entities[:, :width]
        return Facts(self.relation, entities)

    @staticmethod
    def concatenate(parts: Sequence[Facts]) -> Facts:
        width = max(part.entities.shape[1] for part in parts)
        relation = np.concatenate([part.relation for part in parts])
        return Facts(relation, np.concatenate([part.widened(width).entities for part in parts]))


@dataclass(frozen=True)
class Vocabulary:
    """The label of each entity number, and the relations."""

    entities: list[str]
    schema: Schema

    @property
    def relations(self) -> list[str]:
        return self.schema.relations

    @property
    def arities(self) -> list[int]:
        return self.schema.arities

    @cached_property
    def entity_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.entities)}

    def labels_of(self, facts: Facts) -> list[list[str]]:
        return [
            [self.relations[relation], *(self.entities[entity] for entity in row if entity != ABSENT)]
            for relation, row in zip(facts.relation.tolist(), facts.entities.tolist(), strict=True)
        ]

    def entity_number(self, label: str) -> int:
        if label not in self.entity_numbers:
            raise RealeError.unknown("entity", label, self.entities)
        return self.entity_numbers[label]


@dataclass(frozen=True)
class Dataset:
    vocabulary: Vocabulary
    splits: dict[str, Facts]  # train, valid and test, or all; and in a run, any that were added
    derivations: pd.DataFrame | None = None  # REL-ER's operation and depth, indexed by relation label
    origin: Origin = field(default_factory=Origin)

    def known(self, split: str) -> Facts:
        """The filter for ranking a split. Only the test split's filter holds test facts."""
        hidden = {"train": ["valid", "test"], "valid": ["test"]}.get(split, [])
        return Facts.concatenate([facts for name, facts in self.splits.items() if name not in hidden])

    def digest(self) -> str:
        """A hash of the labels and facts, which does not depend on how their files were saved."""
        tables = {name: facts.table().astype("<i4") for name, facts in self.splits.items()}
        hashes = {name: hashlib.sha256(table.tobytes()).hexdigest() for name, table in tables.items()}
        return digest([self.vocabulary.entities, self.vocabulary.relations, hashes])

    def renumbered(self, known: Vocabulary) -> Dataset:
        """The same facts, numbered as in `known`. Labels that it lacks are numbered after its own."""
        own = self.vocabulary
        entity_number, new_entities = _numbers(map(known.entity_numbers.get, own.entities), len(known.entities))
        found = map(known.schema.find_relation, own.relations, own.arities)
        relation_number, new_relations = _numbers(found, len(known.relations))
        entities = known.entities + [own.entities[index] for index in new_entities]
        vocabulary = Vocabulary(entities, known.schema + own.schema.select(new_relations))
        parts = self.splits.items()
        splits = {name: Facts(relation_number[facts.relation], entity_number[facts.entities]) for name, facts in parts}
        return replace(self, vocabulary=vocabulary, splits=splits)


def _numbers(found: Iterable[int | None], first_new: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers with their gaps filled and then ABSENT, which so maps to itself; and where the gaps were."""
    numbers = np.array([*(ABSENT if number is None else number for number in found), ABSENT], np.int32)
    gaps = np.flatnonzero(numbers[:-1] == ABSENT)
    numbers[gaps] = first_new + np.arange(len(gaps))
    return numbers, gaps
