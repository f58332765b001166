"""The index of facts against sets of tuples, with roles that are named, empty or repeated."""

from collections import Counter

import numpy as np
import pytest

from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.data.index import FactIndex
from reale.data.schema import Role, Schema

FILM, ACTOR, YEAR = Role("film"), Role("actor"), Role("year")
SCHEMA = Schema(["cast", "made"], [(ACTOR, FILM, ACTOR, ACTOR), (FILM, YEAR)])
VOCABULARY = Vocabulary(list("abcd"), SCHEMA)


def random_facts(count, seed):
    random = np.random.default_rng(seed)
    relation, entities = random.integers(2, size=count), random.integers(ABSENT, 4, size=(count, 4))
    entities[relation == 1, 2:] = ABSENT
    return Facts(relation.astype(np.int32), entities.astype(np.int32))


def meaning(relation, row):
    return relation, *sorted(pair for pair in zip(SCHEMA.roles[relation], row, strict=False) if pair[1] != ABSENT)


def meanings(facts):
    return list(map(meaning, facts.relation.tolist(), facts.entities.tolist()))


@pytest.mark.parametrize("seed", range(5))
def test_lookups_ignore_the_order_within_a_role_and_its_empty_places(seed):
    facts, asked = random_facts(150, seed), random_facts(60, seed + 100)
    index, known = FactIndex(facts, VOCABULARY), set(meanings(facts))
    assert len(index) == len(known)
    assert index.contains(asked).tolist() == [fact in known for fact in meanings(asked)]

    position = np.random.default_rng(seed).integers(np.array(SCHEMA.arities)[asked.relation])
    expected = set()
    for entity in range(4):
        asked.entities[np.arange(len(asked)), position] = entity
        expected |= {(query, entity) for query, fact in enumerate(meanings(asked)) if fact in known}
    assert set(zip(*index.answers(asked, position), strict=True)) == expected

    actors = Counter(entity for _, *pairs in known for role, entity in pairs if role == ACTOR)
    assert index.filler_table(SCHEMA.role_at([0], [3]))[0].tolist() == [actors[entity] for entity in range(4)]
