"""RAE's scores on the CPU, without the padding. It has m-TransH's residual, and so borrows its inner functions."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from reale.backends.fast import transh_training as transh
from reale.data.facts import ABSENT
from reale.kernels.compiler import Array, compiled
from reale.kernels.lanes import LANES, aligned_zeros, floats, load, row, spread, store, vector_count
from reale.kernels.lookups import gradient_array
from reale.models.base import Batch, Model
from reale.models.rae import RAE
from reale.settings import POSITION_SAMPLERS


@cache
def fact_loop(dim: int, is_backward: bool) -> Callable[..., None]:
    layout, score, differentiate = transh.Layout(width := vector_count(dim), 0.0), transh.score, transh.differentiate

    def visit(table: Array, relations: Array, choices: Array, scratch: Any, values: Array, gradients: Any) -> None:
        """Forward, `values` gets the scores. Backward, it holds the derivatives by them."""
        (slots, active, work, scores), (by_table, by_relations) = scratch, gradients
        for fact in range(len(choices)):
            arity = 0
            while arity < len(slots) and choices[fact, arity, 0] != ABSENT:
                for choice, slot in enumerate(slots[arity]):
                    stored, x = floats(table, choices[fact, arity, choice]), row(active, slot)
                    for j in range(width):
                        x[j], x[width + j] = load(stored, j * LANES, dim), spread(0)
                arity += 1
            score(layout, row(relations, fact), active, slots[:arity], work, 0, scores if is_backward else values[fact])
            if is_backward:
                relation, gradient = row(relations, fact), row(by_relations, fact)
                differentiate(layout, relation, gradient, active, slots[:arity], work, values[fact])
                for position in range(arity):
                    for choice, slot in enumerate(slots[position]):
                        target, x = floats(by_table, choices[fact, position, choice]), row(active, slot)
                        for j in range(width):
                            store(target, j * LANES, dim, load(target, j * LANES, dim) + x[width + j])

    return compiled(visit, variant=repr((dim, is_backward)))


class NegatedLengths(torch.autograd.Function):
    """-|z| for each variant. `choices` is as `Batch.choices` gives it, and the rest have a row for each fact."""

    @staticmethod
    def forward(context: Any, table: Tensor, normal: Tensor, offset: Tensor, a: Tensor, choices: Tensor) -> Tensor:
        dim, padded, slots = table.shape[1], vector_count(table.shape[1]) * LANES, choices[0].numel()
        relations = aligned_zeros(len(choices), 2 * padded + a.shape[1] * LANES)
        normals, offsets, lanes = _parts(relations, dim)
        normals[:], offsets[:], lanes[:] = normal, offset, a[..., None]
        scores = torch.zeros(len(choices), 1 + slots - choices.shape[1])
        rows = aligned_zeros(slots, 2 * padded), aligned_zeros(transh.SLOPES + 1 + slots, padded)
        scratch = torch.arange(slots).view(choices[0].shape).numpy(), *rows, aligned_zeros(1 + slots)
        context.table, context.arguments = table, (table.detach().numpy(), relations, choices.numpy(), scratch)
        fact_loop(dim, False)(*context.arguments, scores.numpy(), context.arguments[:2])
        return scores

    @staticmethod
    def backward(context: Any, *by_scores: Tensor) -> tuple[Tensor | None, ...]:
        table, relations, choices, _ = context.arguments
        values, by_table = gradient_array(context.table, choices[choices != ABSENT])
        gradients = values, aligned_zeros(*relations.shape)
        fact_loop(table.shape[1], True)(*context.arguments, by_scores[0].contiguous().numpy(), gradients)
        by_normal, by_offset, by_lanes = _parts(gradients[1], table.shape[1])
        return by_table, by_normal, by_offset, by_lanes[..., 0], None


def _parts(relations: Array, dim: int) -> tuple[Tensor, Tensor, Tensor]:
    """Views of w, b, and each a_i in every lane."""
    padded = vector_count(dim) * LANES
    normals, offsets, lanes = torch.from_numpy(relations).tensor_split([padded, 2 * padded], 1)
    return normals[:, :dim], offsets[:, :dim], lanes.unflatten(1, (-1, LANES))


def score_variants(model: RAE, batch: Batch) -> Tensor:
    if model.settings.sampler not in POSITION_SAMPLERS:
        return Model.score_variants(model, batch)
    return -NegatedLengths.apply(model.entities.weight, *model.relation_parts(batch.relation), batch.choices()).square()
