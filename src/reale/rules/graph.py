"""The index of facts, with the bounded links between facts that rules follow."""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, Vocabulary, spans
from reale.data.index import FactIndex
from reale.rules.atoms import WIDEST

GROUP_LIMIT = 200  # of an entity's facts in one role, or of a pair's facts, only so many are followed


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
    fillers: np.ndarray  # the index's `by_filler`, for rules that follow all of a hub's facts
    filler_facts: np.ndarray
    width: int


class Graph(FactIndex):
    def __init__(self, facts: Facts, vocabulary: Vocabulary) -> None:
        super().__init__(facts, vocabulary)
        # Shuffled, so that the first facts of a large group are a fair sample of it.
        self.facts = self.facts[np.random.default_rng(0).permutation(len(self))]

    @cached_property
    def links(self) -> Links:
        facts, (fact, _, entity, role) = self.facts, self.slots()
        order = np.lexsort((role, entity))
        order = order[facts.arity[fact[order]] <= WIDEST]
        kept, sizes = _first_of_groups(entity[order] << 32 | role[order])
        starts = np.searchsorted(entity[order[kept]], np.arange(self.entity_count + 1))
        arrays = np.ascontiguousarray(facts.relation), np.ascontiguousarray(facts.entities), facts.arity
        fillers = self.by_filler[0], self.by_filler[1].fact
        return Links(
            *arrays, self.degree, starts, fact[order[kept]], sizes, *self._hub_pairs(), *fillers, self.schema.width
        )

    def _hub_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        entities = self.facts.entities.astype(np.int64)
        is_hub = (entities != ABSENT) & (self.degree[entities] > GROUP_LIMIT) & (self.facts.arity <= WIDEST)[:, None]
        keys, facts = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for i, j in combinations(range(min(entities.shape[1], WIDEST)), 2):
            facts.append(rows := np.flatnonzero(is_hub[:, i] & is_hub[:, j]))
            a, b = entities[rows, i], entities[rows, j]
            keys.append(np.minimum(a, b) * self.entity_count + np.maximum(a, b))
        pairs, pair_facts = np.concatenate(keys), np.concatenate(facts)
        order = np.lexsort((pair_facts, pairs))
        order = order[_first_of_groups(pairs[order])[0]]
        return pairs[order], pair_facts[order]


def _first_of_groups(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of sorted keys, the indices of each group's first few, and the sizes of their groups."""
    _, starts, sizes = np.unique(keys, return_index=True, return_counts=True)
    kept, group = spans(starts, starts + sizes.clip(max=GROUP_LIMIT))
    return kept, sizes[group]
