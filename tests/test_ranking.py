import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SHAPE, brute_force_ranks, random_facts, random_model, ranks_of

from reale.backends import devices
from reale.data.facts import ABSENT, Dataset, Facts
from reale.engine.metrics import summarise
from reale.errors import NonFiniteError
from reale.models.base import Model, Shape
from reale.settings import Settings


class Coarse(Model):
    """Whole-number scores from a small range: many ties, and no rounding to blur them."""

    def __init__(self, shape, fast):
        super().__init__(shape, Settings(fast=fast))
        self.points = torch.nn.Parameter(torch.randint(4, (shape.relations, shape.entities)).float())

    def forward(self, relation, entities):
        return (self.points[relation[..., None], entities] * (entities != ABSENT)).sum(-1) % 5


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_ranks_equal_brute_force_with_ties_repeats_and_shared_queries(seed, fast, monkeypatch):
    monkeypatch.setattr(devices, "CPU_ROOM", devices.CPU_ROOM._replace(queries=32))
    entities = [3, 17, 21, 48][seed]
    facts, known = random_facts(60, seed, entities), random_facts(400, seed + 100, entities)
    model = Coarse(Shape(entities, SHAPE.relations, SHAPE.arity), fast)
    np.testing.assert_array_equal(ranks_of(model, facts, known), list(brute_force_ranks(model, facts, known)))


@pytest.mark.parametrize("scale", [0.5, 60])
@torch.no_grad()
def test_identical_candidates_tie_exactly_wherever_they_stand(scale):
    model, facts = random_model(scale=scale), random_facts(1, seed=4)
    model.entities[:] = model.entities[0].clone()
    ranks = ranks_of(model, facts, facts)
    assert set(ranks["rank"]) == {SHAPE.entities}
    assert set(ranks["mean_tie_rank"]) == {(1 + SHAPE.entities) / 2}


def test_ranks_do_not_depend_on_threads(monkeypatch):
    monkeypatch.setattr(devices, "CPU_ROOM", devices.CPU_ROOM._replace(queries=32))
    model, queries = random_model(), (random_facts(200), random_facts(1))
    alone = ranks_of(model, *queries)
    torch.set_num_threads(3)
    pd.testing.assert_frame_equal(ranks_of(model, *queries), alone)
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("entity", [0, SHAPE.entities - 1])
@pytest.mark.parametrize("fast", [True, False])
@torch.no_grad()
def test_one_non_finite_candidate_is_an_error(entity, fast):
    model, facts = random_model(fast=fast), Facts(np.array([1]), np.array([[5, 6]]))
    model.entities[entity, 3, 0] = torch.nan
    with pytest.raises(NonFiniteError):
        ranks_of(model, facts, facts)


@torch.no_grad()
def test_an_overflowing_score_is_an_error():
    model, facts = random_model(nonlinearity="exponent"), random_facts(5)
    model.biases += 100
    with pytest.raises(NonFiniteError):
        ranks_of(model, facts, facts)


def test_only_the_test_filter_holds_test_facts():
    dataset = Dataset(None, {"train": random_facts(4), "valid": random_facts(2), "test": random_facts(1)})
    assert [len(dataset.known(split)) for split in ("train", "valid", "test")] == [4, 6, 7]


def test_metrics_average_over_queries():
    summary = summarise(pd.DataFrame({"fact": [0, 0, 0, 1], "rank": [1, 3, 10, 20], "mean_tie_rank": [1, 2, 10, 10]}))
    assert summary["mrr"] == pytest.approx((1 + 1 / 3 + 0.1 + 0.05) / 4)
    assert [summary[key] for key in ("hits@1", "hits@3", "hits@10", "queries", "facts")] == [0.25, 0.5, 0.75, 4, 2]
    assert summary["mean_tie_mrr"] == pytest.approx(1.7 / 4)
