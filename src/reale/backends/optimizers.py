"""Adagrad and Adam for the tensor step: PyTorch's own, or the same steps compiled for the CPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from reale.kernels import optimizers as kernels
from reale.kernels.lookups import RowGradients
from reale.models.base import Model


class Optimizer(Protocol):
    def state(self) -> list[Tensor]:
        """What a checkpoint needs. Writing to these tensors restores it."""

    def collecting(self) -> AbstractContextManager[None]:
        """The block in which losses are computed."""

    def descend(self, loss: Tensor) -> None:
        """Take one step against its gradient."""


class TorchOptimizer:
    def __init__(self, model: Model) -> None:
        parameters = list(model.parameters())
        kind = torch.optim.Adam if model.settings.optimizer == "adam" else torch.optim.Adagrad
        self.inner = kind(parameters, model.settings.lr)
        # A step without gradients moves nothing, and makes the state that a checkpoint is restored into.
        for parameter in parameters:
            parameter.grad = torch.zeros_like(parameter)
        self.inner.step()
        self.inner.zero_grad()
        for tensor in self.state():
            tensor.zero_()

    def state(self) -> list[Tensor]:
        return [tensor for state in self.inner.state.values() for tensor in state.values()]

    def collecting(self) -> AbstractContextManager[None]:
        return nullcontext()

    def descend(self, loss: Tensor) -> None:
        loss.backward()
        self.inner.step()
        self.inner.zero_grad()


class CompiledOptimizer:
    """A step is one pass, and costs Adagrad only the rows that the batch looked up."""

    def __init__(self, model: Model) -> None:
        self.parameters, self.settings = list(model.parameters()), model.settings
        self.is_adam, self.steps = model.settings.optimizer == "adam", torch.zeros((), dtype=torch.long)
        self.tables = [tensor.detach().view(len(tensor) if tensor.dim() > 1 else 1, -1) for tensor in self.parameters]
        self.gradients = list(map(RowGradients, self.tables))
        self.moments = [torch.zeros(1 + self.is_adam, *table.shape) for table in self.tables]

    def state(self) -> list[Tensor]:
        return [self.steps, *self.moments]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Outside this block, the model is an ordinary module whose gradients go to `.grad`."""
        for parameter, gradients in zip(self.parameters, self.gradients, strict=True):
            if parameter.dim() > 1:
                gradients.lend(parameter)
        try:
            yield
        finally:
            for parameter in self.parameters:
                RowGradients.withdraw(parameter)

    def descend(self, loss: Tensor) -> None:
        loss.backward()
        self.steps += 1
        groups = zip(self.parameters, self.tables, self.gradients, self.moments, strict=True)
        for parameter, table, gradients, moments in groups:
            if parameter.grad is not None:
                # A copy, since the update clears it, and two parameters' gradients can share their memory.
                gradients.values += parameter.grad.to_dense().reshape(table.shape).numpy()
                gradients.rows, parameter.grad = [np.arange(len(table))], None
            arrays = table.numpy(), gradients.values, *moments.numpy()
            if gradients.rows and self.is_adam:
                kernels.adam(arrays, int(self.steps), self.settings.lr)
            elif gradients.rows:
                kernels.adagrad_rows(*arrays, np.concatenate(gradients.rows), self.settings.lr)
            gradients.rows = []
