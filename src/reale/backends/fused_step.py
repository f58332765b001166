"""The compiled CPU step. It trains a copy of the parameters, laid out for vector instructions."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT, Facts
from reale.kernels.lanes import LANES, aligned_zeros, vector_count
from reale.kernels.losses import CODES, Loss
from reale.kernels.training import NO_SLOT, Descent, InnerFunctions, Tables, training_loop
from reale.kernels.training_by_entity import QueryFunctions, batch_step
from reale.models.base import Batch, Model

UNUSED = -1
ROWS_AT_ONCE = 4096
DRAWS_AT_ONCE = 2**20
FEWEST_UNCACHED_ROWS = 8000  # a smaller table stays in the cache, in whatever order it is visited
MOST_NOTES = 2**27  # values, for all the draws of a batch


def padded_columns(count: int, first: int = 0) -> np.ndarray:
    """Consecutive columns, filled up to whole vectors."""
    return np.r_[first + np.arange(count), np.full(-count % LANES, UNUSED)]


class Packing(NamedTuple):
    """How a table's rows are made. `columns` gives each lane's place in the parameters' joined rows."""

    parameters: list[Tensor]
    columns: np.ndarray

    def pack(self) -> np.ndarray:
        """The rows, each followed by as many zeros for Adagrad's sums."""
        table = aligned_zeros(len(self.parameters[0]), 2 * len(self.columns))
        for first in range(0, len(table), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            joined = np.hstack([values[rows] for values in self._matrices()])
            table[rows, : len(self.columns)] = np.where(self.columns == UNUSED, 0, joined.take(self.columns, 1))
        return table

    def unpack(self, table: np.ndarray) -> None:
        columns, lanes = np.unique(self.columns, return_index=True)
        lanes = lanes[columns != UNUSED]
        for values in self._matrices():
            table.take(lanes[: values.shape[1]], axis=1, out=values, mode="clip")
            lanes = lanes[values.shape[1] :]

    def _matrices(self) -> list[np.ndarray]:
        return [parameter.detach().view(len(parameter), -1).numpy() for parameter in self.parameters]


class FusedForm(NamedTuple):
    functions: InnerFunctions
    layout: Any
    entities: Packing
    relations: Packing
    relation_widths: np.ndarray  # how many vectors of its row a relation uses, by arity
    work_shape: tuple[int, int]
    rows_between_positions: int = 0  # if an entity has a row for each position
    by_query: QueryFunctions | None = None


class FusedStep:
    def __init__(self, model: Model, facts: Facts, form: FusedForm) -> None:
        self.model, self.settings = model, (settings := model.settings)
        self.form, self.facts, self.entity_count = form, facts, model.shape.entities
        width, rows = len(form.entities.columns) // LANES, len(form.entities.parameters[0])
        draws_in_fact = model.shape.arity * (1 + settings.negatives)
        notes = settings.batch_size * draws_in_fact, form.work_shape[1]
        is_crowded = settings.batch_size * settings.negatives >= rows >= FEWEST_UNCACHED_ROWS
        if form.by_query and is_crowded and math.prod(notes) <= MOST_NOTES:
            self.loop = batch_step(form.functions, form.by_query, form.layout, width)
            form = form._replace(work_shape=notes)
        else:
            self.loop = training_loop(form.functions, form.layout, width)
        slots = min(rows, settings.batch_size * draws_in_fact)
        self.tables = Tables(
            entities=form.entities.pack(),
            relations=form.relations.pack(),
            relation_gradients=aligned_zeros(model.shape.relations, len(form.relations.columns)),
            relation_widths=form.relation_widths,
            active=aligned_zeros(slots, 2 * len(form.entities.columns)),
            work=aligned_zeros(*form.work_shape),
            scores=aligned_zeros(1, vector_count(draws_in_fact) * LANES),
            uses=np.zeros(rows, np.int32),
            relation_uses=np.zeros(model.shape.relations, np.int32),
            slot_of=np.full(rows, NO_SLOT, np.int32),
            free=np.arange(slots, dtype=np.int32)[::-1].copy(),
            slots=np.zeros((model.shape.arity, 1 + settings.negatives), np.int32),
        )

    def train_epoch(self, random: np.random.Generator) -> float:
        """The sum of the facts' losses. Negatives are uniform, unfiltered, and drawn for many batches at once."""
        size, choices = self.settings.batch_size, 1 + self.settings.negatives
        size *= max(1, DRAWS_AT_ONCE // (size * self.facts.entities.shape[1] * choices))
        order, loss = random.permutation(len(self.facts)), 0.0
        for first in range(0, len(order), size):
            facts = self.facts[order[first : first + size]]
            draws = random.integers(self.entity_count, size=(facts.arity.sum(), choices), dtype=np.int32)
            draws[:, 0] = facts.entities[facts.entities != ABSENT]
            loss += self.train(facts, draws, int(random.integers(2**63)))
        return loss

    def collecting(self) -> AbstractContextManager[None]:
        return nullcontext()

    def train_batch(self, batch: Batch, key: int = 0) -> float:
        """A step with the very negatives of a batch, to compare with the other steps."""
        facts = Facts(batch.relation.int().numpy(), batch.entities.int().numpy())
        return self.train(facts, batch.choices()[batch.entities != ABSENT].int().numpy(), key)

    def train(self, facts: Facts, draws: np.ndarray, key: int) -> float:
        """`draws` has a row for each position of each fact: its entity, then replacements. `key` seeds dropout."""
        if self.form.rows_between_positions:
            position = np.nonzero(facts.entities != ABSENT)[1].astype(np.int32)
            draws = draws + position[:, None] * self.form.rows_between_positions
        starts, settings = np.r_[0, np.cumsum(facts.arity)], self.settings
        loss = Loss(CODES[settings.loss], float(settings.margin), float(settings.temperature))
        descent = Descent(loss, settings.batch_size, settings.lr, key)
        return self.loop(self.tables, facts.relation, starts, draws.ravel(), descent)

    def state(self) -> list[Tensor]:
        """Adagrad's sums. Writing to these tensors restores them."""
        return [torch.from_numpy(table).chunk(2, 1)[1] for table in (self.tables.entities, self.tables.relations)]

    def publish(self) -> None:
        """Copy the trained values into the model."""
        self.form.entities.unpack(self.tables.entities)
        self.form.relations.unpack(self.tables.relations)
