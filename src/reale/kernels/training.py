"""The fused training loop: a loss and sparse Adagrad, around a model's inner functions.

A row of `entities` or `relations` holds parameters, then as many of Adagrad's sums of squares. While a
batch needs an entity, the entity has a slot in `active`: its encoded vector, then that vector's gradient.
A row is updated as soon as the batch has used it for the last time. That equals updating at the end of the
batch, but most rows are drawn once, and so are read, used and written in one visit to the cache.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import noise_key
from reale.kernels.lanes import LANES, Lanes, Row, prefetch, row, skip, spread
from reale.kernels.losses import Loss, fact_loss
from reale.kernels.optimizers import LOOKAHEAD, adagrad

NO_SLOT = -1


@inner
def as_stored(layout: Any, stored: Lanes, index: int, key: int) -> Lanes:
    return stored


@inner
def unit_slope(layout: Any, encoded: Lanes, index: int, key: int) -> Lanes:
    return spread(1)


class InnerFunctions(NamedTuple):
    """What a model supplies. `layout` is its own named tuple of numbers, which are compiled in.

    `slots[position, choice]` is an entity's row of `active`. Choice 0 is the fact's own entity, and the
    others are its replacements. `scores` and `weights` hold the fact first, then the corruptions in the
    order of `slots[:, 1:]`. `work` keeps its contents from `score` to `differentiate`.
    """

    score: Callable[..., None]
    """(layout, relation, active, slots, work, key, scores): score a fact and its corruptions."""
    differentiate: Callable[..., None]
    """(layout, relation, relation_gradient, active, slots, work, weights): add weights · d(scores)."""
    encode: Callable[..., Lanes] = as_stored
    """(layout, stored, index, key): one vector of an entity's encoding, from its stored parameters."""
    encoding_slope: Callable[..., Lanes] = unit_slope
    """(layout, encoded, index, key): the derivative of `encode`, from its result."""


class Tables(NamedTuple):
    entities: Array
    relations: Array
    relation_gradients: Array
    relation_widths: Array  # how many vectors of its row a relation uses, by arity
    active: Array
    work: Array
    scores: Array
    uses: Array  # how often the rest of the batch draws each entity
    relation_uses: Array
    slot_of: Array  # by entity
    free: Array  # a stack of slots, so that the next one is still in the cache
    slots: Array


class Descent(NamedTuple):
    loss: Loss
    batch_size: int
    lr: float
    key: int  # seeds dropout


@inner
def update_entity(layout: Any, encoding_slope: Any, stored: Row, slot: Row, width: int, key: int, lr: float) -> None:
    for index in range(width):
        pull = slot[width + index] * encoding_slope(layout, slot[index], index, key)
        stored[index], stored[width + index] = adagrad(stored[index], stored[width + index], pull, lr)


@inner
def update_relation(tables: Tables, label: int, arity: int, gradient: Row, lr: float) -> None:
    """It uses up the gradient."""
    parameters = row(tables.relations, label)
    squares = skip(parameters, tables.relations.shape[1] // (2 * LANES))
    for index in range(tables.relation_widths[arity]):
        parameters[index], squares[index] = adagrad(parameters[index], squares[index], gradient[index], lr)
        gradient[index] = spread(0)


@inner
def draw_slot(active: Array, slots: Array, position: int, choice: int, vectors: int) -> Row:
    """A choice's slot, which holds `vectors`. Large batches outgrow the cache, so a later one is fetched."""
    upcoming = row(active, slots[position, min(choice + LOOKAHEAD, slots.shape[1] - 1)])
    for index in range(vectors):
        prefetch(skip(upcoming, index))
    return row(active, slots[position, choice])


@cache
def training_loop(functions: InnerFunctions, layout: Any, width: int) -> Callable[..., float]:
    """The loop for entities of `width` vectors. Compiling it for these sizes makes it a fifth faster."""
    score, differentiate, encode, encoding_slope = functions

    def train(tables: Tables, relation: Array, starts: Array, draws: Array, descent: Descent) -> float:
        """Return the sum of the losses. `draws` is [positions, choices], flat; fact f starts at row `starts[f]`."""
        entities, relations, relation_gradients, _, active, work, scores = tables[:7]
        uses, relation_uses, slot_of, free, slots = tables[7:]
        (_, batch_size, lr, key), choices = descent, slots.shape[1]
        free_count, loss = len(free), 0.0
        for first in range(0, len(relation), batch_size):
            last = min(first + batch_size, len(relation))
            batch_key = noise_key(key, first)
            for draw in range(starts[first] * choices, starts[last] * choices):
                uses[draws[draw]] += 1
            for fact in range(first, last):
                relation_uses[relation[fact]] += 1

            for fact in range(first, last):
                arity, begin = starts[fact + 1] - starts[fact], starts[fact] * choices
                for position in range(arity):
                    for choice in range(choices):
                        draw = begin + position * choices + choice
                        entity = draws[draw]
                        if slot_of[entity] == NO_SLOT:
                            free_count -= 1
                            slot_of[entity] = free[free_count]
                            stored, slot = row(entities, entity), row(active, slot_of[entity])
                            noise = noise_key(batch_key, entity)
                            upcoming = row(entities, draws[min(draw + LOOKAHEAD, len(draws) - 1)])
                            for index in range(width):
                                prefetch(skip(upcoming, index))
                                prefetch(skip(stored, width + index))
                                slot[index] = encode(layout, stored[index], index, noise)
                                slot[width + index] = spread(0)
                        slots[position, choice] = slot_of[entity]

                label = relation[fact]
                parameters, gradient = row(relations, label), row(relation_gradients, label)
                fact_key = noise_key(batch_key, len(entities) + fact)
                score(layout, parameters, active, slots[:arity], work, fact_key, scores[0])
                loss += fact_loss(descent.loss, scores, 1 + arity * (choices - 1), 1 / (last - first))
                differentiate(layout, parameters, gradient, active, slots[:arity], work, scores[0])

                for draw in range(begin, begin + arity * choices):
                    entity = draws[draw]
                    uses[entity] -= 1
                    if uses[entity] == 0:
                        stored, slot = row(entities, entity), row(active, slot_of[entity])
                        update_entity(layout, encoding_slope, stored, slot, width, noise_key(batch_key, entity), lr)
                        free[free_count], slot_of[entity] = slot_of[entity], NO_SLOT
                        free_count += 1
                relation_uses[label] -= 1
                if relation_uses[label] == 0:
                    update_relation(tables, label, arity, gradient, lr)
        return loss

    return compiled(train, *functions, variant=repr((layout, width)))
