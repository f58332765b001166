"""How far a back end is from a model's plain definition. Each difference is relative, and 0 if they agree."""

import copy
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from reale.backends.fused_step import FusedStep
from reale.backends.losses import fact_losses
from reale.backends.optimizers import TorchOptimizer
from reale.backends.plain import Backend
from reale.backends.tensor import TensorBackend
from reale.backends.tensor_step import TensorStep
from reale.data.facts import Facts
from reale.models.base import Batch

SCORE_TOLERANCE, STEP_TOLERANCE = 1e-3, 0.05  # rounding can put a value on the other side of a kink
FEW_FACTS = 16  # a plain definition takes much memory
# From zero, either optimiser would blow a gradient of pure rounding error up to a whole step.
START_OF_SQUARES = 1e-8


class SameDraws(TorchDispatchMode):
    """Makes a random draw depend on its shape alone, since a compiler may draw in another order."""

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded in getattr(function, "tags", ()):
            torch.manual_seed(0)
        return function(*arguments, **keywords or {})


def step_difference(step: FusedStep | TensorStep, facts: Facts, batch: Batch) -> float:
    """Takes one step, beside autograd and PyTorch's optimiser. It overwrites the optimiser's state.

    The plain definition has dropout masks of other shapes, so the reference takes the tensor back end's shortcuts.
    `loss_difference` checks those.
    """
    model, before = step.model, copy.deepcopy(step.model.state_dict())
    backend = TensorBackend(copy.deepcopy(model))
    backend.optimizer = TorchOptimizer
    for one in (step, reference := TensorStep(backend, facts)):
        for tensor in one.state():
            tensor.fill_(START_OF_SQUARES)
        with SameDraws(), one.collecting():
            one.train_batch(batch)
    step.publish()
    differences, after = [], model.state_dict()
    for name, theirs in reference.model.state_dict().items():
        start, ours = before[name], after[name]
        if theirs.is_floating_point() and theirs.isfinite().all():
            slight = model.settings.lr / 10 * (1 + ((theirs != start) | (ours != start)).sum()).sqrt()
            differences.append(((ours - theirs).norm() / ((theirs - start).norm() + slight)).nan_to_num(1).item())
    return max(differences, default=0)


@torch.no_grad()
def loss_difference(backend: Backend, batch: Batch) -> float:
    few, was_training = Batch._make([*(part[:FEW_FACTS] for part in batch[:4]), batch.pool]), backend.model.training
    with SameDraws():
        plain, ours = (fact_losses(one, few) for one in (Backend(backend.model.eval()), backend))
    backend.model.train(was_training)
    return _difference(plain, ours, least=1)


def score_difference(backend: Backend, facts: Facts) -> float:
    """Of every candidate's score, in a random position of a few facts."""
    few = facts[:FEW_FACTS]
    position = np.random.default_rng(0).integers(few.arity)
    plain, ours = (one.scorer().score(few, position) for one in (Backend(backend.model), backend))
    return _difference(plain, ours)


def _difference(plain: torch.Tensor, ours: torch.Tensor, least: float = 1e-30) -> float:
    if not plain.isfinite().all():
        return 0  # the run has diverged, and will say so
    return ((ours - plain).abs().max() / plain.abs().max().clamp(min=least)).nan_to_num(1).item()
