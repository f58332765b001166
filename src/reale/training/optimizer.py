"""The tensor step's optimisers: PyTorch's, or compiled ones that take the same steps on the CPU."""

import numpy as np
import torch
from torch import nn

from reale.kernels import optimizers as kernels
from reale.models.base import Model


class CompiledOptimizer:
    """It also takes sparse gradients, so a batch costs Adagrad only the rows that it looked up."""

    def __init__(self, model: Model) -> None:
        self.parameters, self.settings = list(model.parameters()), model.settings
        moments = 2 if self.settings.optimizer == "adam" else 1
        self.moments = [np.zeros((moments, *_matrix(parameter).shape), np.float32) for parameter in self.parameters]
        self.gradients = [np.zeros(moments.shape[1:], np.float32) for moments in self.moments]
        self.steps = np.zeros(len(self.parameters), int)

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def step(self) -> None:
        for index, parameter in enumerate(self.parameters):
            if parameter.grad is None:
                continue
            table, moments = _matrix(parameter), self.moments[index]
            if parameter.grad.is_sparse:
                gradient, rows = self.gradients[index], parameter.grad._indices()[0].contiguous().numpy()
                kernels.add_rows(gradient, rows, parameter.grad._values().contiguous().numpy())
            else:
                gradient, rows = _matrix(parameter.grad.contiguous()), np.arange(len(table))
            self.steps[index] += 1
            if self.settings.optimizer == "adam":
                kernels.adam(table, gradient, *moments, self.steps[index], self.settings.lr)
            else:
                kernels.adagrad_rows(table, gradient, *moments, rows, self.settings.lr)


def _matrix(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().view(len(tensor) if tensor.dim() > 1 else 1, -1).numpy()


def make_optimizer(model: Model) -> CompiledOptimizer | torch.optim.Optimizer:
    if model.runs_compiled:
        return CompiledOptimizer(model)
    kind = torch.optim.Adam if model.settings.optimizer == "adam" else torch.optim.Adagrad
    return kind(model.parameters(), lr=model.settings.lr)


def use_sparse_gradients(model: Model, sparse: bool) -> None:
    for module in model.modules():
        if isinstance(module, nn.Embedding):
            module.sparse = sparse
