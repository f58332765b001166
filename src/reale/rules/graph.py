"""The training facts, indexed for following rules."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, first_rows
from reale.rules.atoms import WIDEST

GROUP_LIMIT = 200  # of an entity's facts in one role, or of a pair's facts, only so many are followed
MULTIPLIER = 0x5851F42D4C957F2D


class Links(NamedTuple):
    """What compiled code needs. Entity e is in `facts[starts[e] : starts[e + 1]]`, grouped by role."""

    relation: np.ndarray
    entities: np.ndarray
    arity: np.ndarray
    degree: np.ndarray
    starts: np.ndarray
    facts: np.ndarray
    group_sizes: np.ndarray  # beside `facts`, before any were left out
    pairs: np.ndarray  # sorted keys of two hubs that share a fact
    pair_facts: np.ndarray


def query_hashes(facts: Facts, position: np.ndarray) -> np.ndarray:
    hashes = (facts.relation.astype(np.int64) << 8) + position
    for index, column in enumerate(facts.entities.T):
        hashes += np.where(position == index, 0, column - ABSENT).astype(np.int64) * pow(MULTIPLIER, 1 + index, 2**63)
    return hashes


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index of every span, and which span it belongs to."""
    owner = np.repeat(np.arange(len(starts)), ends - starts)
    return np.arange(len(owner)) + (ends - np.cumsum(ends - starts))[owner], owner


class Graph:
    def __init__(self, facts: Facts, entity_count: int) -> None:
        # Shuffled, so that the first facts of a large group are a fair sample of it.
        self.facts = facts = facts[np.random.default_rng(0).permutation(first_rows(facts.ids()))]
        self.entity_count, self.width = entity_count, facts.entities.shape[1]
        fact, position = np.nonzero(facts.entities != ABSENT)
        entity, role = facts.entities[fact, position].astype(np.int64), self.roles(facts.relation[fact], position)
        self.degree = np.bincount(entity, minlength=entity_count)

        hashes = query_hashes(facts[fact], position)
        order = np.argsort(hashes, kind="stable")
        self.hashes, self.answers, self.answer_facts, self.answer_positions = (
            hashes[order],
            entity[order],
            fact[order],
            position[order],
        )

        order = np.argsort(keys := role * entity_count + entity, kind="stable")
        self.fillers, self.filler_starts, self.filler_counts = np.unique(
            keys[order], return_index=True, return_counts=True
        )
        self.filler_facts = fact[order]
        self.role_sizes = np.bincount(role)
        # After Good and Turing: the chance that a role's next entity is new to it.
        self.novelty = np.bincount(self.fillers // entity_count, self.filler_counts == 1) / self.role_sizes.clip(1)

        order = np.lexsort((role, entity))
        order = order[facts.arity[fact[order]] <= WIDEST]
        kept, sizes = _first_of_groups(entity[order] * len(self.role_sizes) + role[order])
        starts = np.searchsorted(entity[order[kept]], np.arange(entity_count + 1))
        arrays = np.ascontiguousarray(facts.relation), np.ascontiguousarray(facts.entities), facts.arity
        self.links = Links(*arrays, self.degree, starts, fact[order[kept]], sizes, *self._hub_pairs())

    def _hub_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        entities = self.facts.entities.astype(np.int64)
        is_hub = (entities != ABSENT) & (self.degree[entities] > GROUP_LIMIT) & (self.facts.arity <= WIDEST)[:, None]
        keys, facts = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for i, j in combinations(range(min(self.width, WIDEST)), 2):
            facts.append(rows := np.flatnonzero(is_hub[:, i] & is_hub[:, j]))
            a, b = entities[rows, i], entities[rows, j]
            keys.append(np.minimum(a, b) * self.entity_count + np.maximum(a, b))
        pairs, pair_facts = np.concatenate(keys), np.concatenate(facts)
        order = np.lexsort((pair_facts, pairs))
        order = order[_first_of_groups(pairs[order])[0]]
        return pairs[order], pair_facts[order]

    def roles(self, relation: np.ndarray, position: np.ndarray) -> np.ndarray:
        return relation.astype(np.int64) * self.width + position

    def answer_spans(self, queries: Facts, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each query's training answers start and end in `answers`."""
        hashes = query_hashes(queries, position)
        return np.searchsorted(self.hashes, hashes), np.searchsorted(self.hashes, hashes, "right")

    def filler_spans(self, role: np.ndarray, entity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the facts with this entity in this role start in `filler_facts`, and how many there are."""
        keys = role * self.entity_count + entity
        places = np.searchsorted(self.fillers, keys).clip(max=len(self.fillers) - 1)
        return self.filler_starts[places], np.where(self.fillers[places] == keys, self.filler_counts[places], 0)

    def times_filled(self, role: np.ndarray, entity: np.ndarray) -> np.ndarray:
        return self.filler_spans(role, entity)[1]

    def filler_table(self, role: np.ndarray) -> np.ndarray:
        """`times_filled` for every entity: [roles, entities]."""
        index, owner = spans(*np.searchsorted(self.fillers, np.array([role, role + 1]) * self.entity_count))
        table = np.zeros((len(role), self.entity_count), np.float32)
        table[owner, self.fillers[index] % self.entity_count] = self.filler_counts[index]
        return table


def _first_of_groups(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of sorted keys, the indices of each group's first few, and the sizes of their groups."""
    _, starts, sizes = np.unique(keys, return_index=True, return_counts=True)
    kept, group = spans(starts, starts + sizes.clip(max=GROUP_LIMIT))
    return kept, sizes[group]
