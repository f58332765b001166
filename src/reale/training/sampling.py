"""The order of the facts, and their negatives. Both steps train on the same samples."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Facts, first_rows, row_ids
from reale.settings import Settings
from reale.training.losses import POOLED_LOSSES

DRAWS_AT_ONCE = 2**20
ROLE_ATTEMPTS, UNIFORM_ATTEMPTS = 8, 8


class Sample(NamedTuple):
    """Whole batches of facts, with entities to corrupt them with."""

    facts: Facts
    key: int  # seeds dropout
    choices: np.ndarray
    """[rows, 1 + negatives]: an entity of the fact, then replacements. A row is a position, or else a fact."""
    position: np.ndarray | None = None
    """Where a row is a fact, the position of each choice."""

    def variants(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions and replacements of a `Batch`."""
        if self.position is not None:
            return self.position, self.choices
        entities, negatives = self.facts.entities, self.choices.shape[1] - 1
        padded = np.full((*entities.shape, negatives), ABSENT, np.int32)
        padded[entities != ABSENT] = self.choices[:, 1:]
        replacement = np.c_[entities[:, 0], padded.reshape(len(entities), -1)]
        position = np.r_[0, np.repeat(np.arange(entities.shape[1]), negatives)]
        return np.broadcast_to(position, replacement.shape), replacement


class Sampler:
    """Draws depend on the seed and the epoch alone, so a short run is the start of a longer one."""

    def __init__(self, facts: Facts, entity_count: int, settings: Settings, seed: int) -> None:
        self.facts, self.entity_count, self.settings, self.seed = facts, entity_count, settings, seed
        self.negatives = 0 if settings.loss in POOLED_LOSSES else settings.negatives

    def epoch(self, number: int) -> Iterator[Sample]:
        random, batch_size = np.random.default_rng([self.seed, number]), self.settings.batch_size
        order = random.permutation(len(self.facts))
        size = batch_size * max(1, DRAWS_AT_ONCE // (batch_size * self.facts.entities.shape[1] * (1 + self.negatives)))
        draw = self._for_each_position if self.settings.sampler in ("position", "filtered") else self._for_each_fact
        for first in range(0, len(order), size):
            facts = self.facts[order[first : first + size]]
            choices, position = draw(facts, random)
            yield Sample(facts, int(random.integers(2**63)), choices, position)

    def _for_each_position(self, facts: Facts, random: np.random.Generator) -> tuple[np.ndarray, None]:
        choices = random.integers(self.entity_count, size=(facts.arity.sum(), 1 + self.negatives), dtype=np.int32)
        choices[:, 0] = facts.entities[facts.entities != ABSENT]
        if self.settings.sampler == "filtered":
            fact, position = np.nonzero(facts.entities != ABSENT)
            choices[:, 1:] = self._false(facts, fact[:, None], position[:, None], random, role_attempts=0)
        return choices, None

    def _for_each_fact(self, facts: Facts, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        fact = np.arange(len(facts))[:, None]
        position = (random.random((len(facts), 1 + self.negatives)) * facts.arity[:, None]).astype(np.int32)
        choices = facts.entities[fact, position]
        if self.settings.sampler == "role":
            choices[:, 1:] = self._false(facts, fact, position[:, 1:], random, ROLE_ATTEMPTS)
        else:
            shift = random.integers(1, max(2, self.entity_count), (len(facts), self.negatives), dtype=np.int32)
            choices[:, 1:] = (choices[:, 1:] + shift) % self.entity_count
        return choices, position

    def _false(
        self, facts: Facts, fact: np.ndarray, position: np.ndarray, random: np.random.Generator, role_attempts: int
    ) -> np.ndarray:
        """Replacements that make no training fact: first tried among the role's entities, then among all."""
        shape = (len(fact), self.negatives)
        fact, position = np.broadcast_to(fact, shape).ravel(), np.broadcast_to(position, shape).ravel()
        replacement, pending = np.empty(len(fact), np.int32), np.arange(len(fact))
        for attempt in range(role_attempts + UNIFORM_ATTEMPTS):
            corrupted = facts[fact[pending]]
            if attempt < role_attempts:
                starts, entities = self._entities_by_role
                role = corrupted.relation * facts.entities.shape[1] + position[pending]
                replacement[pending] = entities[random.integers(starts[role], starts[role + 1])]
            else:
                replacement[pending] = random.integers(self.entity_count, size=len(pending))
            corrupted.entities[np.arange(len(pending)), position[pending]] = replacement[pending]
            pending = pending[self._known.get_indexer(_hashes(corrupted)) >= 0]
        return replacement.reshape(shape)

    @cached_property
    def _known(self) -> pd.Index:
        return pd.Index(_hashes(self.facts)).unique()

    @cached_property
    def _entities_by_role(self) -> tuple[np.ndarray, np.ndarray]:
        fact, position = np.nonzero(self.facts.entities != ABSENT)
        role, entity = (
            self.facts.relation[fact] * self.facts.entities.shape[1] + position,
            self.facts.entities[fact, position],
        )
        rows = first_rows(row_ids([role, entity]))
        rows = rows[np.argsort(role[rows], kind="stable")]
        return np.r_[0, np.cumsum(np.bincount(role[rows]))], entity[rows]


def _hashes(facts: Facts) -> np.ndarray:
    hashes = facts.relation.astype(np.int64)
    for column in facts.entities.T:
        hashes = hashes * 0x5851F42D4C957F2D + column
    return hashes
