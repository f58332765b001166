"""The models that score queries rather than facts: rules, RoleNet and their hybrid."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import SMALL, labelled, quick, random_facts, random_model, tensors, vocabulary_of

import reale
from reale.algebra import operations as op
from reale.algebra.definitions import world_of
from reale.backends.choice import backend_for
from reale.data.facts import Facts
from reale.rules import proposals
from reale.rules.combiner import Combiner, Shortlists
from reale.rules.features import FEATURES
from reale.rules.graph import Graph
from reale.rules.likeness import Likeness, unit_vectors

QUICK = SMALL | {"epochs": 5, "progress": False}


@pytest.fixture(scope="module")
def hard():
    return reale.synthesize(hard=True, entities=300, relations=[(2, 0.004)] * 3 + [(3, 1.5e-5)] * 3, derived=16)


@pytest.fixture(scope="module")
def rules(hard):
    return reale.train(hard, model="rules", device="cpu")


def test_every_operation_is_learned(rules):
    listed = reale.list_rules(rules)
    assert set(listed[listed["confidence"] > 0.5]["operation"]) == {
        "renaming",
        "projection",
        "selection",
        "union",
        "difference",
        "join",
    }
    assert listed["confidence"].is_monotonic_decreasing and reale.list_rules(rules, 7).equals(listed[:7])


def test_a_confidence_counts_hits_among_proposals_without_the_other_answers():
    facts = [("r", f"a{i}", f"b{i}") for i in range(15)] + [("s", f"b{i}", f"a{i}") for i in range(10)]
    facts += [("r", "a0", "b1"), ("r", "a1", "b0"), ("s", "b0", "a1")]
    listed = reale.list_rules(reale.train(facts, model="rules", holdout=False)).set_index("rule")
    # Eleven facts of s are asked. Each finds its own answer, and the one about b1 also finds a0.
    assert listed.loc["s(X0, ?) if r(?, X0)", ["confidence", "support", "expression"]].tolist() == [
        11 / (12 + 5),
        11,
        "renaming(r, (1, 0))",
    ]


def test_a_path_through_another_entity_is_a_join():
    facts = [
        fact
        for i in range(20)
        for fact in [("with", f"p{i}", f"q{i}"), ("in", f"q{i}", f"c{i}"), ("in", f"p{i}", f"c{i}")]
    ]
    [answer] = reale.predict(
        reale.train(facts[:-1], model="rules", holdout=False), ("in", "p19", "?"), top=1, explain=True
    ).itertuples()
    assert (answer.entity, answer.reasons[0]["expression"]) == ("c19", "projection(join('with', 'in', 1, 0), (0, 2))")
    assert answer.reasons[0]["facts"] == [["with", "p19", "q19"], ["in", "q19", "c19"]]


def test_each_reason_is_true_in_the_algebra_and_rests_on_training_facts(rules):
    dataset, operations = rules.dataset, set()
    world, train = world_of(dataset.splits["train"], dataset.vocabulary), set(labelled(dataset, "train"))
    for fact in labelled(dataset, "valid")[::12]:
        query = [*fact[:-1], "?"]
        for answer in reale.predict(rules, query, top=2, explain=True).itertuples():
            numbers = [world.entities[label] for label in [*fact[1:-1], answer.entity]]
            for reason in answer.reasons:
                rows = op.parse(reason["expression"]).evaluate(world).tolist()
                assert [numbers[place] for place in reason["covers"]] in rows and train >= set(
                    map(tuple, reason["facts"])
                )
                operations.add(reason["operation"])
    assert len(operations) >= 4


def test_a_hub_s_proposals_are_bounded():
    count = 50_000
    facts = Facts(
        np.arange(count, dtype=np.int32) % 500,
        np.c_[np.zeros(count), np.ones(count), np.arange(count) + 2].astype(np.int32),
    )
    links = Graph(facts, vocabulary_of(count + 2, [3] * 500)).links
    found = proposals.propose(links, proposals.Workspace.make(links), 0, np.array([0, 1, 2], np.int32), 2, True)
    assert 0 < found <= proposals.MOST_PROPOSALS


def test_likeness_follows_its_definition():
    generator, count = np.random.default_rng(0), 12
    entities = np.unique(generator.integers(count, size=(40, 3), dtype=np.int32), axis=0)
    facts, vectors = Facts(np.zeros(len(entities), np.int32), entities), generator.normal(size=(count, 20))
    contexts = np.zeros((count, 3, 3, count))
    for own, other in itertools.permutations(range(3), 2):
        contexts[entities[:, own], own, other, entities[:, other]] = 1
    weighted = (contexts * np.log1p(count / contexts.sum(0).clip(1))).reshape(count, -1)
    units = [rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (vectors, weighted)]
    cosines = np.stack([rows @ rows.T for rows in units]).clip(0) * (1 - np.eye(count))

    def summaries(groups):
        groups = [group for group in groups if group.size] or [np.zeros((2, 1))]
        every = np.concatenate(groups, 1)
        return np.stack([every.max(1), sum(group.mean(1) for group in groups) / 2, np.log1p(every.sum(1))], 1)

    query, candidates = entities[0], np.arange(count)
    [described] = Likeness(Graph(facts, vocabulary_of(count, [3]))).describe(
        unit_vectors(vectors), facts[:1], np.array([1]), candidates[None]
    )
    for x in candidates:
        answers = [cosines[:, x, entities[entities[:, place] == query[place], 1]] for place in (0, 2)]
        peers = [cosines[:, query[place], entities[entities[:, 1] == x, place]] for place in (0, 2)]
        np.testing.assert_allclose(described[x], np.ravel([summaries(answers), summaries(peers)]), atol=1e-5)


@torch.no_grad()
def test_rolenet_s_query_ignores_the_open_entity_and_its_paths_agree():
    model, facts = random_model("rolenet", scale=0.3), random_facts(30)
    relation, entities = tensors(facts)
    position = torch.tensor(np.random.default_rng(0).integers(facts.arity))
    scores = backend_for(model).scorer().score(facts, position.numpy())
    queries = model.fold(relation, entities.scatter(1, position[:, None], 5))[0][torch.arange(30), position]
    torch.testing.assert_close(scores, queries @ model.entities.weight.T, rtol=1e-3, atol=1e-3)


@torch.no_grad()
def scores_of(run, facts):
    return run.predictor.scorer().score(facts, np.zeros(len(facts), int))


@pytest.mark.parametrize("model", ["rules", "hybrid"])
def test_no_score_depends_on_test_facts_and_a_saved_run_keeps_them_all(model, hard, tmp_path, quick_mining):
    test = hard.splits["test"]
    other = replace(
        hard, splits=hard.splits | {"test": Facts(test.relation, np.c_[test.entities[::-1, :1], test.entities[:, 1:]])}
    )
    a, b = reale.train(hard, tmp_path, model=model, **quick(model)), reale.train(other, model=model, **quick(model))
    assert torch.equal(scores_of(a, test), scores_of(b, test)) and a.record.valid == b.record.valid
    assert torch.equal(scores_of(a, test), scores_of(reale.load(tmp_path), test))


def test_the_combiner_is_judged_on_facts_that_it_was_not_fitted_on(hard, quick_mining):
    fitted, plain = (reale.train(hard, combiner=combiner, **QUICK) for combiner in (True, False))
    count = len(hard.splits["valid"])
    assert (fitted.record.valid["facts"], plain.record.valid["facts"]) == (count - count * 4 // 5, count)
    assert fitted.model.combiner.last.any() and not plain.model.combiner.last.any()
    assert (
        reale.evaluate(fitted)["mrr"]["all"]
        > reale.evaluate(replace(fitted, predictor=fitted.predictor.embedding))["mrr"]["all"] + 0.2
    )


def test_a_combiner_that_misleads_on_other_queries_is_withdrawn():
    lists = Shortlists(torch.zeros(500, dtype=torch.long), torch.zeros(500, 5), torch.randn(500, 5, FEATURES))
    highest, lowest = (
        lists.features[..., 0] == end(lists.features[..., 0], 1, True) for end in (torch.amax, torch.amin)
    )
    combiner = Combiner(1)
    combiner.fit(lists, highest)
    combiner.withdraw_unless_better(lists, highest)
    assert highest.gather(1, combiner(lists).argmax(1, keepdim=True)).float().mean() > 0.7
    combiner.withdraw_unless_better(lists, lowest)
    assert torch.equal(combiner(lists), lists.start)


def test_reale_can_be_the_embedding_with_its_own_settings(toy_folder):
    run = reale.train(toy_folder, embedding="reale", window=2, **QUICK)
    assert (run.record.identity.settings["loss"], run.model.embedding.settings.lr) == ("softmax", 0.2)
    for settings, message in [
        ({"window": 2}, "unknown setting 'window'"),
        ({"embedding": "os:system"}, "setting embedding="),
    ]:
        with pytest.raises(reale.RealeError, match=message):
            reale.train(toy_folder, **settings)


def test_the_defaults_work_on_fifty_facts():
    pairs = random.Random(0).sample(list(itertools.combinations("abcdefghijkl", 2)), 25)
    facts = [fact for a, b in pairs for fact in [("above", a, b), ("below", b, a)]]
    assert reale.train(facts, progress=False).record.valid["mrr"] > 0.5
    answers = reale.predict(
        reale.train(facts[:-1], holdout=False, progress=False),
        (*facts[-1][:2], "?"),
        top=99,
        exclude="none",
        explain=True,
    )
    assert answers[answers["basis"] != "a training fact"].iloc[0]["entity"] == facts[-1][2]


def test_an_embedding_alone_says_so(toy_folder):
    answers = reale.predict(reale.train(toy_folder, model="reale", **QUICK), ("r0", "e1", "?"), explain=True)
    assert set(answers["basis"]) == {"only the embedding"}


@pytest.mark.parametrize("arity", [2, 10])
def test_a_missing_copy_is_found_at_the_smallest_and_the_widest_arity_of_rules(arity):
    rows = [[f"e{row}.{place}" for place in range(arity)] for row in range(20)]
    facts = [(relation, *row) for row in rows for relation in ("original", "copy")]
    run = reale.train({"train": facts[:-1], "test": facts[-1:]}, **QUICK)
    assert reale.ranks(run)["rank"].tolist() == [1] * arity
