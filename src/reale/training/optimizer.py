"""The tensor step's optimisers: PyTorch's, or compiled ones that take the same steps on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from reale.kernels import optimizers as kernels
from reale.kernels.lookups import RowGradients
from reale.models.base import Model


class TorchOptimizer:
    def __init__(self, model: Model) -> None:
        kind = torch.optim.Adam if model.settings.optimizer == "adam" else torch.optim.Adagrad
        self.optimizer = kind(model.parameters(), lr=model.settings.lr)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        yield

    def step(self) -> None:
        self.optimizer.step()
        self.optimizer.zero_grad()


class CompiledOptimizer:
    """A batch costs Adagrad only the rows that it looked up."""

    def __init__(self, model: Model) -> None:
        self.parameters, self.settings = list(model.parameters()), model.settings
        self.tables = [torch.atleast_2d(parameter.detach()).flatten(1) for parameter in self.parameters]
        self.gradients = [RowGradients(table) for table in self.tables]
        moments = 2 if self.settings.optimizer == "adam" else 1
        self.moments = [np.zeros((moments, *table.shape), np.float32) for table in self.tables]
        self.steps = np.zeros(len(self.parameters), int)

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

    def step(self) -> None:
        for index, (parameter, gradients) in enumerate(zip(self.parameters, self.gradients, strict=True)):
            table, moments = self.tables[index].numpy(), self.moments[index]
            if parameter.grad is not None:
                gradients.values += parameter.grad.to_dense().reshape(table.shape).numpy()
                gradients.rows, parameter.grad = [np.arange(len(table))], None
            if not gradients.rows:
                continue
            self.steps[index] += 1
            if self.settings.optimizer == "adam":
                kernels.adam(table, gradients.values, *moments, self.steps[index], self.settings.lr)
            else:
                kernels.adagrad_rows(
                    table, gradients.values, *moments, np.concatenate(gradients.rows), self.settings.lr
                )
            gradients.rows = []
