"""The GPU path. The meta device has shapes but no values, so it stands in where there is no card."""

import copy

import numpy as np
import pytest
import torch
from helpers import SMALL, random_facts, random_model, ranks_of, tensors, train
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from reale.backends.choice import backend_for, step_for
from reale.backends.losses import fact_losses
from reale.backends.tensor_step import GraphStep, TensorStep
from reale.data.loading import load_dataset
from reale.engine.metrics import summarise
from reale.engine.training import train_epoch
from reale.registry import PAPER_MODELS
from reale.runs.evaluation import evaluate
from reale.runs.run import Run

RECIPES = [
    *((key, {}) for key in [*PAPER_MODELS, "rolenet"]),
    ("m-cp", {"loss": "shared_softmax", "shared_negatives": 16}),
    ("hype", {"loss": "full_softmax"}),
]
every_recipe = pytest.mark.parametrize(("key", "settings"), RECIPES)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Recorder(TorchDispatchMode):
    """Lists operations with their shapes, and fails on any tensor that lives on the host."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        used = [value for value in tree_leaves((arguments, keywords, result)) if isinstance(value, torch.Tensor)]
        assert all(tensor.is_meta for tensor in used), f"{function} uses a tensor on the host"
        self.operations.append((function, [tensor.shape for tensor in used]))
        return result


def step_on_meta(key, settings):
    """Setting up may look at values, so it happens on the CPU."""
    model, facts = random_model(key, **settings).train(), random_facts(50)
    step = TensorStep(backend_for(model), facts)
    model.to("meta")
    for owner in (step, step.sampler):
        vars(owner).update(tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), vars(owner)))
    # PyTorch's optimisers count their steps on the host, unless the device is really CUDA.
    step.optimizer.step = model.zero_grad
    return step


@every_recipe
def test_a_step_needs_no_value_and_no_tensor_from_the_host_and_always_runs_the_same_operations(
    key, settings, as_on_a_gpu
):
    step, rows = step_on_meta(key, settings), torch.arange(16, device="meta")
    with Recorder() as first:
        step.train_rows(rows)
    with Recorder() as second:
        step.train_rows(rows)
    assert first.operations == second.operations != []


@pytest.mark.parametrize(
    "fault", [lambda x: x * x.sum().item(), lambda x: x[x > 0].sum(), lambda x: x * torch.ones(1).to(x)]
)
def test_that_check_finds_waits_and_host_tensors(fault, as_on_a_gpu):
    step = step_on_meta("m-distmult", {})
    step.model.penalty = lambda relation, entities: fault(relation.float())
    with pytest.raises((AssertionError, RuntimeError)), Recorder():
        step.train_rows(torch.arange(16, device="meta"))


@every_recipe
def test_a_loss_has_no_graph_break(key, settings, as_on_a_gpu):
    step = TensorStep(backend_for(random_model(key, **settings).train()), random_facts(9))
    torch.compiler.reset()
    losses = torch.compile(fact_losses, fullgraph=True, backend="eager")(
        step.backend, step.sampler.draw(step.relation, step.entities)
    )
    assert losses.shape == (9,)


@needs_cuda
@every_recipe
def test_a_replayed_graph_trains_as_the_tensor_step_does(key, settings):
    model, facts = random_model(key, scale=0.2, batch_size=16, lr=0.003, **settings).cuda(), random_facts(200)
    twin = copy.deepcopy(model)
    graph_step, tensor_step = step_for(model, facts), TensorStep(backend_for(twin), facts)
    for epoch in range(3):
        assert train_epoch(model, graph_step, 0, epoch) == pytest.approx(
            train_epoch(twin, tensor_step, 0, epoch), rel=0.05
        )
    assert isinstance(graph_step, GraphStep) and graph_step.graph


@needs_cuda
@pytest.mark.parametrize("key", [*PAPER_MODELS, "rolenet"])
def test_a_gpu_scores_and_ranks_as_the_cpu_does(key):
    model, facts = random_model(key, scale=0.3), random_facts(40)
    on_gpu, known = copy.deepcopy(model).cuda(), random_facts(900, seed=1)
    scores = on_gpu(*(tensor.cuda() for tensor in tensors(facts))).cpu()
    torch.testing.assert_close(scores, model(*tensors(facts)), rtol=1e-3, atol=1e-3)
    assert np.mean(ranks_of(on_gpu, facts, known)["rank"] == ranks_of(model, facts, known)["rank"]) > 0.95


@needs_cuda
def test_a_model_trained_on_a_gpu_loads_on_the_cpu(toy_folder, tmp_path):
    toy = load_dataset(toy_folder)
    record = train(toy, tmp_path, "reale", SMALL | {"epochs": 20}, device="cuda")
    assert summarise(evaluate(Run.load(tmp_path), toy, "valid"))["mrr"] == pytest.approx(record.valid["mrr"], abs=0.01)
