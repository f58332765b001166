"""Facts as arrays of numbers, and a data set as facts with their labels."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reale.errors import RealeError
from reale.files import digest

ABSENT = -1  # fills the positions past a fact's arity
MAX_ARITY = 32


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

    @cached_property
    def entity_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.entities)}

    @cached_property
    def _relation_numbers(self) -> dict[tuple[str, int], int]:
        """`name/3` is `name` at arity 3, in data that has that name at several arities."""
        numbered = list(enumerate(zip(self.relations, self.arities, strict=True)))
        short = {(name.removesuffix(f"/{arity}"), arity): number for number, (name, arity) in numbered}
        return short | {key: number for number, key in numbered}

    def find_relation(self, name: str, arity: int) -> int | None:
        numbers = self._relation_numbers
        return numbers.get((name, arity), numbers.get((name.removesuffix(f"/{arity}"), arity)))

    def relation_number(self, name: str, arity: int) -> int:
        if (number := self.find_relation(name, arity)) is not None:
            return number
        if arities := sorted(str(known) for label, known in self._relation_numbers if label == name):
            raise RealeError(f"'{name}' has arity {' or '.join(arities)}, but was given {arity} arguments")
        raise RealeError.unknown("relation", name, self.relations)

    def entity_number(self, label: str) -> int:
        if label not in self.entity_numbers:
            raise RealeError.unknown("entity", label, self.entities)
        return self.entity_numbers[label]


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
        own = self.vocabulary
        entity_number, new_entities = _numbers(map(known.entity_numbers.get, own.entities), len(known.entities))
        relation_number, new = _numbers(map(known.find_relation, own.relations, own.arities), len(known.relations))
        vocabulary = Vocabulary(
            known.entities + [own.entities[index] for index in new_entities],
            known.relations + [own.relations[index] for index in new],
            known.arities + [own.arities[index] for index in new],
        )
        splits = {
            name: Facts(relation_number[facts.relation], entity_number[facts.entities])
            for name, facts in self.splits.items()
        }
        return replace(self, vocabulary=vocabulary, splits=splits)


def _numbers(found: Iterable[int | None], first_new: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers with their gaps filled and then ABSENT, which so maps to itself; and where the gaps were."""
    numbers = np.array([*(ABSENT if number is None else number for number in found), ABSENT], np.int32)
    gaps = np.flatnonzero(numbers[:-1] == ABSENT)
    numbers[gaps] = first_new + np.arange(len(gaps))
    return numbers, gaps
