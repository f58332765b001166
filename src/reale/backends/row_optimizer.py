"""Adagrad and Adam for a GPU, in fixed shapes. A table's gradient is kept only for the rows that a batch looked up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from reale.backends.exact_sums import ExactSums, on_grid
from reale.data.facts import ABSENT
from reale.kernels.optimizers import ADAGRAD_EPSILON, ADAM_EPSILON, BETA_1, BETA_2
from reale.models.base import Model

SMALL_TABLE = 2**19  # values. To update so few takes less time than to launch the kernels that find the used rows


class Lookup(NamedTuple):
    rows: Tensor
    values: Tensor


class RowOptimizer:
    """Adagrad leaves the other rows alone. Adam's momentum moves every row, as in its definition."""

    def __init__(self, model: Model) -> None:
        self.parameters, self.is_adam = list[Tensor](model.parameters()), model.settings.optimizer == "adam"
        # In a tensor, the rate is no part of the compiled code, so a grid's trials share that.
        self.lr, self.steps = torch.tensor(model.settings.lr, device=model.device), torch.zeros((), device=model.device)
        self.squares = {table: torch.zeros_like(table) for table in self.parameters}
        self.means = {table: torch.zeros_like(table) for table in self.parameters if self.is_adam}
        self.lookups: list[tuple[Tensor, Lookup]] = []

    def state(self) -> list[Tensor]:
        return [self.steps, *self.squares.values(), *self.means.values()]

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Outside this block, the model is an ordinary module whose gradients go to `.grad`."""
        for table in self.parameters:
            vars(table).update(select_rows=self._select_rows)
        try:
            yield
        finally:
            self.lookups.clear()
            for table in self.parameters:
                vars(table).pop("select_rows", None)

    def _select_rows(self, table: Tensor, rows: Tensor) -> Tensor:
        values = table.detach().index_select(0, rows.clamp(min=0))
        if not (table.requires_grad and torch.is_grad_enabled()):
            return values
        # Padding has no gradient. Sent to one row, its zeros would queue there.
        spread = torch.where(rows == ABSENT, torch.arange(len(rows), device=rows.device) % len(table), rows)
        self.lookups.append((table, Lookup(spread, values.requires_grad_())))
        return values.clone()  # the model may write to it

    def descend(self, loss: Tensor) -> None:
        trained, lookups, self.lookups = [table for table in self.parameters if table.requires_grad], self.lookups, []
        with ExactSums():
            gradients = torch.autograd.grad(loss, trained + [part.values for _, part in lookups], allow_unused=True)
        by_rows: dict[Tensor, list[Lookup]] = {table: [] for table in trained}
        for (table, part), gradient in zip(lookups, gradients[len(trained) :], strict=True):
            if gradient is not None:
                by_rows[table].append(Lookup(part.rows, gradient))
        with torch.no_grad():
            if self.is_adam:
                self.steps.add_(1)
            for (table, parts), whole in zip(by_rows.items(), gradients, strict=False):
                self._update(table, parts, whole)

    def _update(self, table: Tensor, parts: list[Lookup], whole: Tensor | None) -> None:
        is_large = table.numel() > SMALL_TABLE and len(table) > 2 * sum(len(part.rows) for part in parts)
        if parts and is_large and whole is None and not self.is_adam:
            return self._adagrad_rows(table, parts)
        if parts:
            whole = _summed(parts, len(table)) if whole is None else whole + _summed(parts, len(table))
        if whole is not None:
            (self._adam if self.is_adam else self._adagrad)(table, whole)

    def _adagrad_rows(self, table: Tensor, parts: list[Lookup]) -> None:
        """Of the lookups of one row, any one becomes its owner and gets the whole gradient. The others add zero."""
        rows = torch.cat([part.rows for part in parts])
        owner = rows.new_empty(len(table)).index_put_((rows,), torch.arange(len(rows), device=rows.device))
        gradient = _summed([Lookup(owner[part.rows], part.values) for part in parts], len(rows))
        squares = self.squares[table].index_add_(0, rows, gradient * gradient)
        table.index_add_(0, rows, self._adagrad_change(gradient, squares[rows]))

    def _adagrad(self, table: Tensor, gradient: Tensor) -> None:
        table.add_(self._adagrad_change(gradient, self.squares[table].addcmul_(gradient, gradient)))

    def _adagrad_change(self, gradient: Tensor, squares: Tensor) -> Tensor:
        return -self.lr * gradient / (squares.sqrt() + ADAGRAD_EPSILON)

    def _adam(self, table: Tensor, gradient: Tensor) -> None:
        mean = self.means[table].lerp_(gradient, 1 - BETA_1) / (1 - BETA_1**self.steps)
        square = self.squares[table].lerp_(gradient * gradient, 1 - BETA_2) / (1 - BETA_2**self.steps)
        table.sub_(self.lr * mean / (square.sqrt() + ADAM_EPSILON))


def _summed(parts: list[Lookup], rows: int) -> Tensor:
    sums = parts[0].values.new_zeros(rows, *parts[0].values.shape[1:], dtype=torch.float64)
    for part in parts:
        sums.index_add_(0, part.rows, on_grid(part.values))
    return sums.float()
