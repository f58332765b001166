"""The CUDA back end without a card: its step is compiled for the CPU, and its Triton kernels are interpreted.

The meta device has shapes but no values, so it shows what would make a card wait.
"""

import copy
import os
import subprocess
import sys

import pytest
import torch
from helpers import RECIPES, SHAPE, batch_for, candidate_scores, random_facts, random_model
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from reale.backends import agreement, devices, row_optimizer, traced_step
from reale.backends.cuda import CudaBackend
from reale.backends.exact_sums import ExactSums
from reale.backends.fast import by_position
from reale.backends.tensor_step import TensorStep
from reale.backends.traced_step import TracedStep
from reale.engine.training import train_epoch
from reale.errors import RealeError
from reale.models.base import Shape
from reale.registry import model_class

every_recipe = pytest.mark.parametrize(("key", "settings"), RECIPES)
MANY_ENTITIES = SHAPE._replace(entities=5000)


@pytest.fixture(autouse=True)
def rows_alone(monkeypatch):
    monkeypatch.setattr(row_optimizer, "SMALL_TABLE", 0)


def traced(key, compiled=False, **settings):
    model = random_model(key, scale=0.2, shape=MANY_ENTITIES, batch_size=16, lr=0.01, **settings).train()
    step = TracedStep(CudaBackend(model), random_facts(70))
    step.is_worth_compiling = compiled
    return step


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


def operations_on_meta(step):
    """Setting up may look at values, so it happens on the CPU."""
    step.model.to("meta")
    for owner in (step, step.sampler):
        vars(owner).update(tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), vars(owner)))
    step.optimizer, rows = step.backend.optimizer(step.model), torch.arange(16, device="meta")
    with Recorder() as recorder, step.collecting():
        step.train_rows(rows)
    return recorder.operations


@every_recipe
def test_a_step_needs_no_value_and_no_tensor_from_the_host_and_always_runs_the_same_operations(key, settings):
    step = traced(key, **settings)
    assert operations_on_meta(step) == operations_on_meta(step) != []


@pytest.mark.parametrize(
    "fault", [lambda x: x * x.sum().item(), lambda x: x[x > 0].sum(), lambda x: x * torch.ones(1).to(x)]
)
def test_that_check_finds_waits_and_host_tensors(fault):
    step = traced("m-distmult")
    step.model.penalty = lambda relation, entities: fault(relation.float())
    with pytest.raises((AssertionError, RuntimeError)):
        operations_on_meta(step)


@every_recipe
def test_the_traced_step_is_one_graph_for_whole_epochs_and_agrees_with_the_plain_one(key, settings, monkeypatch):
    """Only ReAlE's graph goes on to machine code, since that takes long. With a card, `test_cuda.py` compiles all."""
    graphs, compile_for_real = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        is_real = key == "reale" and settings.get("input_dropout")
        return torch._inductor.compile(graph, inputs, traced_step.COMPILER_OPTIONS) if is_real else graph

    monkeypatch.setattr(torch, "compile", lambda step, options, **how: compile_for_real(step, backend=backend, **how))
    step, uncompiled = traced(key, True, **settings), traced(key, **settings)
    uncompiled.model.load_state_dict(step.model.state_dict())
    for epoch in range(2):  # the first raises if the step differs from the plain one
        losses = [train_epoch(one.model, one, 0, epoch) for one in (step, uncompiled)]
        assert losses[0] == pytest.approx(losses[1], rel=0.02)
    assert step.compiled is not None and len(graphs) == 1


def test_preparing_leaves_no_trace():
    step = traced("nalp")
    plain = TensorStep(CudaBackend(copy.deepcopy(step.model)), step.facts)
    assert train_epoch(step.model, step, 0, 1) == train_epoch(plain.model, plain, 0, 1)
    torch.testing.assert_close(step.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)


def test_a_wrong_update_is_an_error(monkeypatch):
    monkeypatch.setattr(row_optimizer.RowOptimizer, "_adagrad_rows", lambda *_: None)
    with pytest.raises(RealeError, match="differs from its plain definition"):
        traced("reale").start_epoch()


def test_a_wrong_shortcut_is_an_error(monkeypatch):
    monkeypatch.setattr(by_position, "_with_the_others", lambda terms: terms)
    with pytest.raises(RealeError, match="differs from its plain definition"):
        traced("reale").start_epoch()


class Annealed(model_class("m-distmult")):
    weight = 1.0

    def start_epoch(self, relation, entities):
        self.weight = self.weight / 2

    def penalty(self, relation, entities):
        return self.weight * self.relations(relation).square().sum(1)


def test_a_model_that_changes_an_attribute_is_not_frozen(caplog):
    step = traced(f"{__name__}:Annealed")
    for epoch in range(2):
        train_epoch(step.model, step, 0, epoch)
    assert not step.is_fixed and "changes an attribute" in caplog.text


@pytest.mark.parametrize(
    "add",
    [
        lambda table, rows, values: table.index_add_(0, rows, values),
        lambda table, rows, values: table.scatter_add(0, rows, values),
        lambda table, rows, values: table.index_put_((rows,), values, accumulate=True),
        lambda table, rows, values: torch.autograd.grad(table.requires_grad_()[rows], table, values)[0],
    ],
)
def test_exact_sums_do_not_depend_on_their_order(add):
    rows, values, order = torch.randint(3, (5000,)), torch.randn(5000), torch.randperm(5000)
    with ExactSums():
        first, second = (add(torch.zeros(3), rows[part], values[part]) for part in (order, ...))
    assert torch.equal(first, second)
    torch.testing.assert_close(first, torch.zeros(3).double().index_add(0, rows, values.double()).float())


def test_an_entity_has_one_fair_dropout_mask_in_a_batch():
    entities = torch.arange(500).repeat(2)
    masks, later = (by_position._is_kept(entities, 200, 0.2).float() for _ in range(2))
    assert torch.equal(masks[:500], masks[500:]) and masks.mean().item() == pytest.approx(0.8, abs=0.01)
    for a, b in [(masks, later), (masks[1:], masks[:-1]), (masks[:, 1:], masks[:, :-1])]:
        assert (a * b).mean().item() == pytest.approx(0.64, abs=0.01)


@pytest.mark.parametrize("key", ["reale", "m-distmult", "m-transh"])
def test_other_samplers_keep_the_plain_losses(key):
    model = random_model(key, sampler="fact")
    assert agreement.loss_difference(CudaBackend(model), batch_for(model, random_facts(20))) < 1e-5


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("reale", {"nonlinearity": "tanh", "window": 3}),
        ("reale", {"nonlinearity": "exponent", "window": 1}),
        ("boxe", {}),
        ("nalp", {"features": 6}),
    ],
)
def test_triton_kernels_score_as_the_plain_definition_over_several_tiles(key, settings, as_on_a_gpu):
    model = random_model(key, shape=Shape(150, SHAPE.relations, SHAPE.arity), dim=6, **settings)
    torch.testing.assert_close(*candidate_scores(model, random_facts(19)), rtol=1e-4, atol=1e-4)


COMPILE_FOR_CARDS = """
import triton
from triton.backends.compiler import GPUTarget
from reale.kernels import triton_kernels as kernels

constants = {"WINDOWS": 100, "WINDOW": 2, "NONLINEARITY": "tanh", "LARGEST_ARITY": 6, "DIM": 200, "FEATURES": 200}
types = dict.fromkeys(constants, "constexpr") | dict.fromkeys(["queries", "entities", "width"], "i32")
types |= {"arity": "*i64", "position": "*i64"}
for kernel in (kernels.reale, kernels.boxe, kernels.nalp, kernels.probe):
    signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
    own = {name: value for name, value in constants.items() if name in signature}
    source = triton.compiler.ASTSource(kernel, signature, own)
    for capability in (80, 90):
        print(bool(triton.compile(source, GPUTarget("cuda", capability, 32)).asm["cubin"]))
"""


def test_triton_kernels_compile_for_ampere_and_hopper(tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", COMPILE_FOR_CARDS], env=environment, capture_output=True, text=True)
    assert result.stdout.split() == ["True"] * 8, result.stderr


@pytest.mark.parametrize(
    ("fault", "free", "expected"), [("no kernel image", 9e9, "cpu"), (None, 1e9, "cpu"), (None, 9e9, "cuda")]
)
def test_auto_takes_only_a_card_that_works_and_has_room(fault, free, expected, monkeypatch, caplog):
    monkeypatch.setattr(devices, "has_gpu", lambda: True)
    monkeypatch.setattr(devices, "_fault_of", lambda name: fault)
    monkeypatch.setattr(devices, "free_bytes", lambda: free)
    assert devices.find_device("auto", 2 * 10**9).type == expected
    assert ("using the CPU" in caplog.text) == (expected == "cpu")


def test_the_doctor_reports_agreement_and_fails_without_it(reale, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    status, output, _ = reale("doctor", "--model", "reale")
    assert status == 0 and output.split()[-1] == "ok"
    monkeypatch.setattr(agreement, "score_difference", lambda *_: 0.5)
    status, output, errors = reale("doctor", "--model", "reale", "--json")
    assert status and '"score_difference"' in output and "reale on cpu: it differs" in errors
