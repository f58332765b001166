"""The one index of facts. Filtering, prediction, rules and statistics all look facts up here."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, Vocabulary, spans
from reale.data.schema import Schema

MULTIPLIER = 0x5851F42D4C957F2D


def hash_factors(width: int) -> list[int]:
    return [pow(MULTIPLIER, 1 + position, 2**63) for position in range(width)]


def in_standard_order(facts: Facts, schema: Schema) -> Facts:
    """The entities of a repeated role have no order of their own, so they are sorted."""
    if not len(rows := np.flatnonzero(schema.repeats_roles[facts.relation])):
        return facts
    entities, roles = facts.entities.copy(), schema.first_positions[facts.relation[rows], : facts.entities.shape[1]]
    by_role, in_place = np.take_along_axis(entities[rows], np.lexsort((-entities[rows], roles)), 1), entities[rows]
    np.put_along_axis(in_place, np.argsort(roles, kind="stable"), by_role, 1)
    entities[rows] = in_place
    return Facts(facts.relation, entities)


def standard_queries(queries: Facts, position: np.ndarray, schema: Schema) -> tuple[Facts, np.ndarray]:
    """The same queries, with the open position first among those of its role. Its place must not hint at the answer."""
    if not schema.repeats_roles[queries.relation].any():
        return queries, position
    rows, entities = np.arange(len(queries)), queries.entities.copy()
    entities[rows, position] = np.iinfo(np.int32).max
    ordered = in_standard_order(Facts(queries.relation, entities), schema)
    first = schema.first_positions[queries.relation, position]
    ordered.entities[rows, first] = queries.entities[rows, position]
    return ordered, first


def query_keys(facts: Facts, position: np.ndarray, schema: Schema) -> list[np.ndarray]:
    """Columns that are equal where opening these positions of these facts asks the same."""
    entities = facts.widened(schema.width).entities  # a copy
    entities[np.arange(len(facts)), position] = ABSENT
    known = in_standard_order(Facts(facts.relation, entities), schema).entities
    return [(facts.relation.astype(np.int64) << 8) + schema.first_positions[facts.relation, position], *known.T]


class Slots(NamedTuple):
    """The filled positions of some facts."""

    fact: np.ndarray
    position: np.ndarray
    entity: np.ndarray
    role: np.ndarray

    def sorted_by(self, keys: np.ndarray) -> tuple[np.ndarray, "Slots"]:
        order = np.argsort(keys, kind="stable")
        return keys[order], Slots(*(column[order] for column in self))


class FactIndex:
    """The distinct facts, by query and by filler: an entity in a role. Each part is built when it is first used."""

    def __init__(self, facts: Facts, vocabulary: Vocabulary) -> None:
        self.schema, self.entity_count = vocabulary.schema, len(vocabulary.entities)
        self.facts = in_standard_order(facts, self.schema).distinct()

    @classmethod
    def for_queries(cls, queries: Facts, known: Facts, vocabulary: Vocabulary) -> "FactIndex":
        return cls(known[np.isin(known.relation, queries.relation)], vocabulary)

    def contains(self, facts: Facts) -> np.ndarray:
        return Facts.concatenate([self.facts, in_standard_order(facts, self.schema)]).ids()[len(self) :] < len(self)

    def __len__(self) -> int:
        return len(self.facts)

    def slots(self) -> Slots:
        fact, position = np.nonzero(self.facts.entities != ABSENT)
        entity = self.facts.entities[fact, position].astype(np.int64)
        return Slots(fact, position, entity, self.schema.role_at(self.facts.relation[fact], position))

    @cached_property
    def by_query(self) -> tuple[np.ndarray, Slots]:
        """The slots, sorted by a hash of the query that each answers."""
        slots = self.slots()
        return slots.sorted_by(_hashes(query_keys(self.facts[slots.fact], slots.position, self.schema)))

    def answers(self, queries: Facts, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a query's number and an entity that is known to answer it, in the queries' order."""
        (hashes, slots), keys = self.by_query, query_keys(queries, position, self.schema)
        wanted = _hashes(keys)
        found, query = spans(np.searchsorted(hashes, wanted), np.searchsorted(hashes, wanted, "right"))
        found_keys = query_keys(self.facts[slots.fact[found]], slots.position[found], self.schema)
        is_same = np.all([ours[query] == theirs for ours, theirs in zip(keys, found_keys, strict=True)], 0)
        return query[is_same], slots.entity[found[is_same]]

    @cached_property
    def by_filler(self) -> tuple[np.ndarray, Slots]:
        """The slots, sorted by role and then by entity."""
        slots = self.slots()
        return slots.sorted_by(slots.role * self.entity_count + slots.entity)

    @cached_property
    def fillers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct keys of `by_filler`, where each starts, and how often it comes."""
        return np.unique(self.by_filler[0], return_index=True, return_counts=True)

    def filler_spans(self, role: np.ndarray, entity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the slots with this entity in this role start in `by_filler`, and how many there are."""
        (keys, starts, counts), wanted = self.fillers, role * self.entity_count + entity
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return starts[places], np.where(keys[places] == wanted, counts[places], 0)

    def times_filled(self, role: np.ndarray, entity: np.ndarray) -> np.ndarray:
        return self.filler_spans(role, entity)[1]

    def filler_table(self, role: np.ndarray) -> np.ndarray:
        """`times_filled` for every entity: [roles, entities]."""
        keys, _, counts = self.fillers
        index, owner = spans(*np.searchsorted(keys, np.array([role, role + 1]) * self.entity_count))
        table = np.zeros((len(role), self.entity_count), np.float32)
        table[owner, keys[index] % self.entity_count] = counts[index]
        return table

    @cached_property
    def degree(self) -> np.ndarray:
        """How many slots each entity fills."""
        return np.bincount(self.facts.entities[self.facts.entities != ABSENT], minlength=self.entity_count)

    @cached_property
    def role_sizes(self) -> np.ndarray:
        return np.bincount(self.by_filler[1].role)

    @cached_property
    def novelty(self) -> np.ndarray:
        """After Good and Turing: the chance that a role's next entity is new to it."""
        keys, _, counts = self.fillers
        return np.bincount(keys // self.entity_count, counts == 1) / self.role_sizes.clip(1)


def _hashes(keys: list[np.ndarray]) -> np.ndarray:
    asked, *known = keys
    for column, factor in zip(known, hash_factors(len(known)), strict=True):
        asked = asked + (column - ABSENT).astype(np.int64) * factor
    return asked
