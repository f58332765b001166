"""Algorithm 1: a random knowledge hypergraph, after Erdős and Rényi."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from reale.algebra.operations import distinct
from reale.data.facts import ABSENT, MAX_ARITY, Dataset
from reale.errors import RealeError

MOST_FACTS = 50_000_000
MOST_ENTITIES = 10_000_000
MOST_RELATIONS = 100_000
LARGEST_BINOMIAL = 2**62


class Blueprint(NamedTuple):
    """How often to draw each entity, and the arity and size of each elementary relation."""

    frequencies: np.ndarray
    relations: list[tuple[int, int]]

    @classmethod
    def explicit(cls, entities: int, relations: Sequence[tuple[int, float]], random: np.random.Generator) -> Blueprint:
        """Each tuple of distinct entities is a fact of an (arity, probability) relation with that probability."""
        if not 1 <= entities <= MOST_ENTITIES:
            raise RealeError(f"the number of entities must be from 1 to {MOST_ENTITIES:,}, not {entities}")
        for arity, probability in relations:
            if not (1 <= arity <= min(MAX_ARITY, entities) and 0 <= probability <= 1):
                limits = f"an arity from 1 to {min(MAX_ARITY, entities)} and a probability from 0 to 1"
                raise RealeError(f"relation {arity}:{probability} needs {limits}")
        tuples = [(math.perm(entities, arity), probability) for arity, probability in relations]
        check_size(sum(count * Fraction(probability) for count, probability in tuples))
        sizes = [random.binomial(n, p) if n < LARGEST_BINOMIAL else random.poisson(n * p) for n, p in tuples]
        return cls(np.ones(entities), [(arity, int(size)) for (arity, _), size in zip(relations, sizes, strict=True)])

    @classmethod
    def like(cls, dataset: Dataset, relations: int, random: np.random.Generator) -> Blueprint:
        """Each relation takes the arity of one of the data set's, and the size of another of that arity."""
        facts = dataset.known("all")
        used, sizes = np.unique(facts.relation, return_counts=True)
        arities = np.array(dataset.vocabulary.arities)[used]
        frequencies = np.bincount(facts.entities[facts.entities != ABSENT])
        chosen = [
            (arity, min(int(random.choice(sizes[arities == arity])), math.perm(len(frequencies), arity)))
            for arity in random.choice(arities, relations).tolist()
        ]
        check_size(sum(size for _, size in chosen))
        return cls(frequencies, chosen)


def check_size(facts: int | Fraction) -> None:
    if facts > MOST_FACTS:
        raise RealeError(f"these parameters ask for more than the limit of {MOST_FACTS:,} facts")


class EntityUrn:
    """Draws entities in proportion to their frequencies."""

    def __init__(self, frequencies: np.ndarray, random: np.random.Generator) -> None:
        self.tickets = np.repeat(np.arange(len(frequencies), dtype=np.int32), frequencies.astype(int))
        self.random = random

    def draw(self, count: int) -> np.ndarray:
        return self.random.choice(self.tickets, count)

    def tuples(self, arity: int, count: int) -> np.ndarray:
        """Tuples without a repeated entity."""
        rows = np.empty((count, arity), np.int32)
        for position in range(arity):
            pending = np.arange(count)
            while len(pending):
                rows[pending, position] = self.draw(len(pending))
                pending = pending[(rows[pending, :position] == rows[pending, position, None]).any(axis=1)]
        return rows

    def relation(self, arity: int, size: int) -> np.ndarray:
        """`size` distinct tuples."""
        rows, surplus = np.empty((0, arity), np.int32), 1
        while len(rows) < size:
            rows = distinct(np.r_[rows, self.tuples(arity, min(size, surplus * (size - len(rows))))])
            surplus *= 4
        return rows[:size]
