"""Messages over a query's neighbourhood."""

import numpy as np
import pytest
import torch
from helpers import random_facts, vocabulary_of

import reale
from reale.data.facts import Facts
from reale.models.base import Shape
from reale.propagation import evidence
from reale.propagation.messages import Messages, plain_messages
from reale.propagation.scene import Scene
from reale.rules.graph import Graph

VOCABULARY = vocabulary_of(300)
ROLES = Shape.of(VOCABULARY).role_rows().numpy()


@pytest.fixture(scope="module")
def graph():
    return Graph(random_facts(200, entities=300), VOCABULARY)


def test_the_kernel_equals_the_plain_definition(graph):
    found = evidence.training_scene(graph, ROLES, np.c_[graph.slots()[:2]][:20], 200).found
    inputs = [torch.randn(rows, 32, requires_grad=True) for rows in (len(found.nodes), ROLES.size, ROLES.size)]
    ours, plain, weights = Messages.apply(*inputs, found), plain_messages(*inputs, found), torch.randn_like(inputs[0])
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-4)
    gradients = (torch.autograd.grad(messages, inputs, weights) for messages in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)


def test_a_training_query_sees_what_it_would_if_its_fact_were_not_there(graph):
    for fact, position in np.random.default_rng(0).permutation(np.c_[graph.slots()[:2]])[:40]:
        without = Graph(graph.facts, VOCABULARY)
        without.facts = graph.facts[np.arange(len(graph)) != fact]  # in the same order
        asked = graph.facts[[fact]], np.array([position]), 200
        ours, theirs = Scene(graph, ROLES, *asked, np.array([fact])), Scene(without, ROLES, *asked)
        assert ours.entity.tolist() == theirs.entity.tolist() and len(ours.found.slot_nodes) <= 200
        np.testing.assert_array_equal(ours.features(), theirs.features())
        np.testing.assert_array_equal(ours.found.slot_roles, theirs.found.slot_roles)


def chains(count=500):
    """Only a path of four steps leads to a chain's end."""
    steps = [("next", f"{chain}.{step}", f"{chain}.{step + 1}") for chain in range(count) for step in range(4)]
    ends = [("end", f"{chain}.0", f"{chain}.4") for chain in range(count)]
    return {"train": steps + ends[:300], "valid": ends[300:450], "test": ends[450:]}


def test_far_answers_are_found_by_messages_also_after_saving_and_adding(tmp_path, monkeypatch):
    monkeypatch.setitem(evidence.BUDGETS, "normal", evidence.Budget(60, 4, 5000))
    how = {"dim": 16, "epochs": 2, "progress": False}
    run, without = reale.train(chains(), tmp_path, **how), reale.train(chains(), propagation=False, **how)
    assert reale.evaluate(run)["mrr"]["all"] > 0.9 > 0.3 > reale.evaluate(without)["mrr"]["all"]
    larger = reale.add(run, [("next", f"new{step}", f"new{step + 1}") for step in range(4)] + [("tag", "a", "b", "c")])
    answers = reale.predict(larger, ("end", "new0", "?"), top=1, explain=True, any_kind=True)
    assert answers[["entity", "basis"]].values.tolist() == [["new4", "the embedding and further facts"]]
    with pytest.raises(reale.RealeError, match="propagation True, not False"):
        reale.train(chains(), tmp_path, propagation=False, **how)


def test_near_answers_call_for_no_messages():
    pairs = np.random.default_rng(0).permutation(3000).astype(np.int32).reshape(-1, 2)
    facts = Facts(np.repeat(np.int32([1, 2]), len(pairs)), np.r_[pairs, pairs[:, ::-1]])
    assert evidence.far_share(Graph(facts, names := vocabulary_of(3000)), Shape.of(names)) == 0
