"""The step that a GPU takes, traced and compiled whole: loss, gradients and update. The CPU can run it too."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from reale.backends.agreement import SCORE_TOLERANCE, STEP_TOLERANCE, loss_difference, step_difference
from reale.backends.exact_sums import ExactSums
from reale.backends.plain import Backend
from reale.backends.tensor_step import TensorStep
from reale.data.facts import Facts
from reale.errors import RealeError
from reale.models.base import Batch

log = logging.getLogger(__name__)

CHECKED_BATCHES = 2
# Compiling takes about as long as so many small steps take without it. A step's time doubles at LARGE_STEP values.
STEPS_TO_REPAY, LARGE_STEP = 30_000, 2**22
COMPILER_OPTIONS: dict[str, Any] = {
    "fallback_random": True,  # draw as PyTorch does, so that the step can be checked
    "deterministic": True,  # no choice that changes rounding is made by timing
    "triton.coalesce_tiling_analysis": False,  # its tiles double ReAlE's epoch on an H100
}


class TracedStep(TensorStep):
    def __init__(self, backend: Backend, facts: Facts) -> None:
        super().__init__(backend, facts)
        settings, self.facts = self.model.settings, facts
        steps = settings.epochs_for(len(facts)) * (len(facts) // self.batch_size)
        values = self.batch_size * self.sampler.negatives * self.model.shape.arity * settings.dim
        self.is_worth_compiling = steps * (1 + values / LARGE_STEP) >= STEPS_TO_REPAY
        self.compiled: Callable[..., None] | None = None
        self.is_prepared, self.is_fixed = False, True
        self.attributes: list[object] = []

    def start_epoch(self) -> None:
        with ExactSums():
            super().start_epoch()
        if not self.is_prepared:
            self.prepare()
        elif self.is_fixed and self.attributes != self._attributes():
            self.give_up_fixing("start_epoch changes an attribute, and not a buffer in place")

    def prepare(self) -> None:
        """Compile the step if that pays, and check it. Neither the weights nor the random state change."""
        self.is_prepared, self.attributes = True, self._attributes()
        with self.undone():
            self.try_out(self.sample_batch())
        if self.attributes != self._attributes():
            self.give_up_fixing("a step changes an attribute, and not a buffer in place")
        if self.is_fixed and self.is_worth_compiling:
            self.compile()
        for number in range(CHECKED_BATCHES):
            with self.undone():
                self.check(self.sample_batch(number))

    def try_out(self, batch: Batch) -> None:
        self.train_batch(batch)

    def give_up_fixing(self, reason: str) -> None:
        self.is_fixed, self.compiled = False, None
        log.warning("%s trains slowly on a GPU, since %s", type(self.model).__name__, reason)

    def compile(self) -> None:
        from torch.fx.experimental.proxy_tensor import make_fx

        def step(*parts: Tensor) -> None:
            TensorStep.train_batch(self, Batch._make([*parts[:4], parts[4:] or None]))

        try:
            with self.undone(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "TensorFloat32")  # it would round scores to three digits
                warnings.filterwarnings("ignore", r"\s*Online softmax")  # a note for PyTorch's developers
                batch = self.sample_batch()
                self.compiled = torch.compile(make_fx(step)(*_parts(batch)), fullgraph=True, options=COMPILER_OPTIONS)
                self.train_batch(batch)
        except RuntimeError as error:
            self.compiled = None
            log.warning("the step runs without being compiled, which is slower: %s", str(error).partition("\n")[0])

    def check(self, batch: Batch) -> None:
        losses, updates = loss_difference(self.backend, batch), step_difference(self, self.facts, batch)
        if losses > SCORE_TOLERANCE or updates > STEP_TOLERANCE:
            raise RealeError(
                f"the fast step of {type(self.model).__name__} on {self.model.device} differs from its plain "
                f"definition, by {losses:.1%} in a loss and {updates:.1%} in an update. "
                "Use the device 'cpu' or the setting fast=false"
            )

    def train_batch(self, batch: Batch) -> None:
        if self.compiled is None or len(batch.relation) != self.batch_size:
            return super().train_batch(batch)
        with torch.no_grad():
            self.compiled(*_parts(batch))

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Steps taken in this block leave no trace."""
        device, tensors = self.model.device, [*self.model.state_dict().values(), *self.model.buffers(), *self.state()]
        saved = [tensor.clone() for tensor in tensors]
        try:
            with torch.random.fork_rng(devices=[device] * (device.type == "cuda")), self.collecting():
                yield
        finally:
            for tensor, values in zip(tensors, saved, strict=True):
                tensor.copy_(values)

    def _attributes(self) -> list[object]:
        """What a trace or a CUDA graph would freeze: the model's plain values, and where its tensors are."""
        values = [value for part in self.model.modules() for value in vars(part).values()]
        tensors = [*self.model.parameters(), *self.model.buffers(), *filter(torch.is_tensor, values)]
        return [*map(Tensor.data_ptr, tensors), *(value for value in values if isinstance(value, int | float | str))]


def _parts(batch: Batch) -> list[Tensor]:
    return [*batch[:4], *(batch.pool or ())]
