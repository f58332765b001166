import math

import numpy as np
import pytest
from helpers import labelled, write_facts

from reale.algebra import operations as op
from reale.algebra.definitions import ceiling, definitions, world_of
from reale.algebra.generator import ground_truth, synthesize
from reale.algebra.hard import hard_ground_truth
from reale.algebra.hypergraph import Blueprint, EntityUrn
from reale.data.loading import load_dataset
from reale.errors import RealeError


def by_definition(definition, sets):
    source, *other = (sets[operand.name] for operand in definition.operands())
    match definition:
        case op.Projection(_, positions):
            return {tuple(row[i] for i in positions) for row in source}
        case op.Selection(_, i, j):
            return {
                row[:i] + row[i + 1 :] for row in source if row[i] == (row[j] if isinstance(j, int) else int(j[1:]))
            }
        case op.Union():
            return source | other[0]
        case op.Difference():
            return source - other[0]
        case op.Product():
            return {left + right for left in source for right in other[0]}
        case op.Join(_, _, i, j):
            return {left + right[:j] + right[j + 1 :] for left in source for right in other[0] if left[i] == right[j]}


def as_set(rows):
    return set(map(tuple, rows.tolist()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("build", "kinds"), [(ground_truth, 6), (hard_ground_truth, 8)])
def test_each_derived_relation_is_its_definition_on_sets(build, kinds, seed):
    random = np.random.default_rng(seed)
    blueprint = Blueprint(np.ones(8 if kinds == 6 else 200), [(2, 30), (2, 30), (3, 320), (3, 300), (4, 200)])
    truth = build(blueprint, 60 if kinds == 6 else 16, random)
    sets = {name: as_set(rows) for name, rows in truth.tables.items()}
    assert all(len(sets[name]) == len(rows) > 0 for name, rows in truth.tables.items())
    assert truth.derivations()["operation"].nunique() == kinds
    for name, definition in truth.definitions.items():
        if operands := definition.operands():
            assert sets[name] == by_definition(definition, sets)
            assert truth.depths[name] == 1 + max(truth.depths[operand.name] for operand in operands)
            assert op.parse(str(definition)) == definition
            for operand, rows in zip(operands, definition.implied(truth.world, truth.tables[name]), strict=True):
                assert rows is None or as_set(rows) <= sets[operand.name]


def test_the_hard_set_tests_every_operation_and_its_operands_overlap():
    dataset = synthesize(hard=True)
    operations = dataset.derivations["operation"].to_numpy()[dataset.splits["test"].relation]
    assert min(np.sum(operations == name) for name in op.OPERATIONS) >= 200
    world = world_of(dataset.known("all"), dataset.vocabulary)
    for name, definition in definitions(dataset).items():
        if isinstance(definition, op.Difference):
            assert len(world.relations[name]) <= 0.8 * len(definition.left.evaluate(world))


def test_the_ceiling_counts_what_follows_in_either_direction(tmp_path):
    (tmp_path / "relations.csv").write_text(
        "relation,arity,operation,depth,definition\nr,2,elementary,0,\ns,2,elementary,0,\n"
        'flip,2,renaming,1,"renaming(r, (1, 0))"\npath,3,join,1,"join(r, s, 1, 0)"\n'
    )
    write_facts(tmp_path / "train.txt", [("flip", "b", "a"), ("s", "b", "c")])
    write_facts(tmp_path / "test.txt", [("r", "a", "b"), ("s", "c", "a"), ("path", "a", "b", "c"), ("flip", "c", "c")])
    expected = {"all": 0.5, "elementary": 0.5, "join": 1, "renaming": 0, "depth1": 0.5}
    assert ceiling(load_dataset(tmp_path)) == expected


@pytest.mark.parametrize(("entities", "arity"), [(30, 2), (30_000, 6), (1_000_000, 32)])
def test_sizes_are_binomial_even_where_the_count_of_tuples_overflows(entities, arity):
    relations = [(arity, 100 / math.perm(entities, arity))] * 400
    sizes = [size for _, size in Blueprint.explicit(entities, relations, np.random.default_rng(0)).relations]
    assert np.mean(sizes) == pytest.approx(100, abs=2) and np.std(sizes) == pytest.approx(10, abs=1.5)


def test_entities_follow_their_frequencies_and_never_repeat_in_a_tuple():
    urn = EntityUrn(np.array([6, 3, 1, 1, 1]), np.random.default_rng(0))
    rows = urn.tuples(3, 20_000)
    assert np.bincount(rows[:, 0]) / len(rows) == pytest.approx(np.array([6, 3, 1, 1, 1]) / 12, abs=0.01)
    assert (np.diff(np.sort(rows), axis=1) > 0).all()
    assert len(set(map(tuple, urn.relation(3, 60).tolist()))) == 60


def test_splits_are_seeded_disjoint_and_free_of_unseen_labels():
    dataset = synthesize(entities=2000, relations=[(2, 1e-4), (3, 1e-7)], derived=8, seed=1)
    train, valid, test = (set(labelled(dataset, split)) for split in dataset.splits)
    assert not (train & valid or train & test or valid & test) and min(map(len, train)) == 3
    assert {label for fact in valid | test for label in fact} <= {label for fact in train for label in fact}
    assert synthesize(seed=1).digest() == synthesize(seed=1).digest() != synthesize(seed=2).digest()


def test_shaped_relations_take_their_arity_and_size_from_the_template(toy_folder):
    toy = load_dataset(toy_folder)
    shapes = set(zip(toy.vocabulary.arities, np.bincount(toy.known("all").relation), strict=True))
    assert set(Blueprint.like(toy, 300, np.random.default_rng(0)).relations) == shapes


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"relations": [(6, 0.5)]}, "limit"),
        ({"relations": [(2, 0)]}, "no fact"),
        ({"relations": [(2, 2)]}, "probability from 0 to 1"),
        ({"entities": 3, "relations": [(4, 0.1)]}, "arity from 1 to 3"),
        ({"entities": 2, "relations": [(2, 1)]}, "too few"),
        ({"elementary": 3}, "either"),
    ],
)
def test_impossible_parameters_are_refused(parameters, message):
    with pytest.raises(RealeError, match=message):
        synthesize(**parameters)


def test_the_authors_log_and_the_facts_give_the_definitions(tmp_path):
    steps = ["Selection operation for relation 0", "New relation id 1", "Empty relation is created and deleted"]
    steps += [
        "Rename operation for relation 0",
        "New relation id 1",
        "Setd operation for relation 1 and 0",
        "New relation id 2",
    ]
    (tmp_path / "ops-logs.txt").write_text(
        "\n".join([*steps, '{"0": 0, "1": 1, "2": 2}', '{"1": "rename", "2": "setd"}'])
    )
    write_facts(tmp_path / "train.txt", ["0abc", "0def", "1bca", "2bca"])
    dataset = load_dataset(tmp_path)
    assert dataset.derivations.iloc[:, :2].to_numpy().tolist() == [
        ["elementary", 0],
        ["renaming", 1],
        ["difference", 2],
    ]
    assert list(map(str, definitions(dataset).values())) == ["renaming('0', (1, 2, 0))", "difference('1', '0')"]
