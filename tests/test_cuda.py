"""What only a card can show. `benchmarks/gpu.py` runs these with the timings."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import RECIPES, SHAPE, SMALL, random_facts, random_model, ranks_of, shop, tensors, train

import reale
from reale.backends import agreement, devices, row_optimizer
from reale.backends.choice import backend_for, step_for
from reale.backends.tensor_step import TensorStep
from reale.data.loading import load_dataset
from reale.engine.metrics import summarise
from reale.engine.training import train_epoch
from reale.errors import RealeError
from reale.registry import PAPER_MODELS, model_class
from reale.runs import trainer
from reale.runs.evaluation import evaluate
from reale.runs.run import Run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def graph_step(model, facts, compiled):
    step = step_for(copy.deepcopy(model), facts)
    step.is_worth_compiling = compiled
    return step


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("key", "settings"), RECIPES)
def test_replayed_graphs_learn_and_give_the_same_weights_again_even_when_resumed(key, settings, compiled, monkeypatch):
    monkeypatch.setattr(row_optimizer, "SMALL_TABLE", 0)
    model = random_model(key, 0.2, SHAPE._replace(entities=5000), batch_size=16, lr=0.003, **settings).cuda()
    facts = random_facts(600)
    step, unreplayed = graph_step(model, facts, compiled), TensorStep(backend_for(copy.deepcopy(model)), facts)
    for epoch in range(2):
        ours, theirs = (train_epoch(one.model, one, 0, epoch) for one in (step, unreplayed))
        assert ours == pytest.approx(theirs, rel=0.1)
    assert step.graphs and (step.compiled is not None) == compiled

    resumed = graph_step(step.model, facts, compiled)
    for tensor, saved in zip(resumed.state(), step.state(), strict=True):
        tensor.copy_(saved)
    assert train_epoch(step.model, step, 0, 2) == train_epoch(resumed.model, resumed, 0, 2)
    torch.testing.assert_close(step.model.state_dict(), resumed.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("key", [*PAPER_MODELS, "rolenet"])
def test_a_gpu_scores_and_ranks_as_the_cpu_does(key):
    model, facts = random_model(key, scale=0.3), random_facts(40)
    on_gpu, known = copy.deepcopy(model).cuda(), random_facts(900, seed=1)
    scores = on_gpu(*(tensor.cuda() for tensor in tensors(facts))).cpu()
    torch.testing.assert_close(scores, model(*tensors(facts)), rtol=1e-3, atol=1e-3)
    assert agreement.score_difference(backend_for(on_gpu), facts) < 1e-4
    assert np.mean(ranks_of(on_gpu, facts, known)["rank"] == ranks_of(model, facts, known)["rank"]) > 0.95


@pytest.mark.parametrize("key", ["reale", "rules", "hybrid"])
def test_a_run_from_a_gpu_is_repeatable_and_ranks_alike_on_the_cpu(key, toy_folder, tmp_path):
    toy, settings = load_dataset(toy_folder), {} if key == "rules" else SMALL | {"epochs": 20}
    record, _ = (train(toy, tmp_path / name, key, settings, device="cuda") for name in "ab")
    run, again = Run.load(tmp_path / "a"), Run.load(tmp_path / "b")
    torch.testing.assert_close(run.predictor.weights(), again.predictor.weights(), rtol=0, atol=0)
    assert summarise(evaluate(run, toy, "valid"))["mrr"] == pytest.approx(record.valid["mrr"], abs=0.01)
    assert (record.hardware["device"] == "cpu") == (key == "rules")


def test_the_default_model_answers_on_a_gpu_as_on_the_cpu(tmp_path):
    facts, query = shop(1500), ("sold", "p1", None, "i2")
    on_gpu, on_cpu = reale.train(facts, tmp_path, device="cuda", **SMALL), reale.load(tmp_path, device="cpu")
    assert on_gpu.predictor.model.device.type == "cuda"
    ours, theirs = (reale.predict(run, query, top=3) for run in (on_gpu, on_cpu))
    assert ours["entity"].tolist() == theirs["entity"].tolist()
    np.testing.assert_allclose(ours["probability"], theirs["probability"], atol=1e-3)
    unseen = [("sold", "p1", "p1", "i2"), facts[0]]
    np.testing.assert_allclose(*(reale.score(run, unseen)["score"] for run in (on_gpu, on_cpu)), atol=1e-2)
    assert len(reale.audit(on_gpu, top=2)) == len(reale.audit(on_cpu, top=2))
    assert len(reale.discover(on_gpu, top=2)) == len(reale.discover(on_cpu, top=2))
    larger = reale.add(on_gpu, [("sold", "p1", "newcomer", "i2")])
    assert reale.predict(larger, ("bought", "newcomer", None, "i2"))["entity"][0] == "p1"


class Waiting(model_class("m-distmult")):
    def penalty(self, relation, entities):
        return self.entities(entities[entities >= 0]).square().mean()


class OwnEmbedding(model_class("m-distmult")):
    def penalty(self, relation, entities):
        embedded = torch.nn.functional.embedding(entities.clamp(min=0), self.entities.weight)
        products = embedded * self.relations.weight[relation, None]
        return torch.nn.functional.dropout(products, 0.3, self.training).sum((1, 2))


@pytest.mark.parametrize(("name", "is_replayed"), [("Waiting", False), ("OwnEmbedding", True)])
def test_a_user_s_model_trains_repeatably_whether_or_not_a_graph_can_hold_it(name, is_replayed):
    model = random_model(f"{__name__}:{name}", batch_size=16).cuda()
    steps = [graph_step(model, random_facts(200), True) for _ in range(2)]
    first, second = ([train_epoch(step.model, step, 0, epoch) for epoch in range(3)] for step in steps)
    assert first == second and first[2] < first[0]
    assert bool(steps[0].graphs) == (steps[0].compiled is not None) == is_replayed


def test_auto_takes_the_card_if_it_has_room(monkeypatch):
    monkeypatch.setattr(devices, "has_gpu", torch.cuda.is_available)
    assert [devices.find_device("auto", size).type for size in (10**6, 10**15)] == ["cuda", "cpu"]


def test_running_out_of_card_memory_is_a_clear_error(toy_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "fit_run", lambda *_: torch.empty(2**40, device="cuda"))
    with pytest.raises(RealeError, match="GPU ran out of memory"):
        train(load_dataset(toy_folder), tmp_path, "reale", SMALL, device="cuda")


def test_a_job_is_placed_on_the_card_and_the_doctor_finds_it_sound(cards_in_sight, tmp_path):
    job = "from reale.experiment.placement import *\nwith placed(10**9) as d: print(d, len(cards()) > 0)"
    environment = cards_in_sight | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", job], env=environment).split() == [b"auto", b"True"]
    rows = json.loads(subprocess.check_output([sys.executable, "-m", "reale", "doctor", "--json"], env=cards_in_sight))
    assert "cuda:0" in [row["device"] for row in rows] and not any("fault" in row for row in rows)
