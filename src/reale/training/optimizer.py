"""Adagrad and Adam for the tensor step. They take PyTorch's steps, but keep all their state on the device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from reale.kernels import optimizers as kernels
from reale.kernels.lookups import RowGradients
from reale.models.base import Model


class Optimizer:
    def __init__(self, model: Model) -> None:
        self.parameters, self.lr, self.is_adam = (
            list(model.parameters()),
            model.settings.lr,
            model.settings.optimizer == "adam",
        )
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters if self.is_adam]
        self.steps = torch.zeros((), dtype=torch.long, device=model.device)

    def state(self) -> list[Tensor]:
        return [self.steps, *self.squares, *self.means]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """The block in which gradients are computed."""
        yield

    @torch.no_grad()
    def step(self) -> None:
        self.steps += 1
        if self.is_adam:
            rate, correction = self.lr / (1 - kernels.BETA_1**self.steps), (1 - kernels.BETA_2**self.steps) ** -0.5
        for index, parameter in enumerate(self.parameters):
            if (gradient := parameter.grad) is None:
                continue
            square, parameter.grad = self.squares[index], None
            if self.is_adam:
                mean = self.means[index].lerp_(gradient, 1 - kernels.BETA_1)
                square.mul_(kernels.BETA_2).addcmul_(gradient, gradient, value=1 - kernels.BETA_2)
                parameter.addcdiv_(mean * rate, square.sqrt().mul_(correction).add_(kernels.ADAM_EPSILON), value=-1)
            else:
                square.addcmul_(gradient, gradient)
                parameter.addcdiv_(gradient, square.sqrt().add_(kernels.ADAGRAD_EPSILON), value=-self.lr)


class CompiledOptimizer(Optimizer):
    """The same on the CPU, in one pass. A batch costs Adagrad only the rows that it looked up."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.gradients = [RowGradients(_matrix(parameter)) for parameter in self.parameters]
        groups = [self.parameters, self.means, self.squares] if self.is_adam else [self.parameters, self.squares]
        self.arrays = [[_matrix(tensor).numpy() for tensor in tensors] for tensors in zip(*groups, strict=True)]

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
        self.steps += 1
        for parameter, gradients, (table, *moments) in zip(self.parameters, self.gradients, self.arrays, strict=True):
            if parameter.grad is not None:
                gradients.values += parameter.grad.to_dense().reshape(table.shape).numpy()
                gradients.rows, parameter.grad = [np.arange(len(table))], None
            if gradients.rows and self.is_adam:
                kernels.adam(table, gradients.values, *moments, int(self.steps), self.lr)
            elif gradients.rows:
                kernels.adagrad_rows(table, gradients.values, *moments, np.concatenate(gradients.rows), self.lr)
            gradients.rows = []


def _matrix(tensor: Tensor) -> Tensor:
    return tensor.detach().view(len(tensor) if tensor.dim() > 1 else 1, -1)
