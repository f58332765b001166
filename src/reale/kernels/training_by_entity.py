"""The fused step for batches that draw each entity many times. It makes the same updates as `training.py`.

Each position of a fact becomes a query. Two passes go from entity to entity, in threads: one scores its draws, and the
other differentiates them and updates it. The facts' own entities wait in `active` until the end, and
`work` has a row of notes for each draw.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import noise_key
from reale.kernels.grouping import Groups, Share, group_by_entity
from reale.kernels.lanes import LANES, Row, aligned_zeros, prefetch, row, skip, spread
from reale.kernels.losses import fact_loss
from reale.kernels.optimizers import LOOKAHEAD
from reale.kernels.threads import in_threads
from reale.kernels.training import NO_SLOT, Descent, InnerFunctions, Tables, update_entity, update_relation


class QueryFunctions(NamedTuple):
    """What a model supplies. A fact has a row of `queries` for each position, each as wide as a row of `work`."""

    fold: Callable[..., None]
    """(layout, relation, active, slots, queries): from the fact's own entities, `slots[:, 0]`."""
    compare: Callable[..., float]
    """(layout, relation, position, query, x, key, notes): the score of the encoded entity x."""
    pull: Callable[..., None]
    """(layout, relation, relation_gradient, position, x, notes, weight, by_query): add weight · d(compare)."""
    unfold: Callable[..., None]
    """(layout, relation, relation_gradient, active, slots, by_queries): add the derivatives of `fold`."""


class Queries(NamedTuple):
    """Those of one batch."""

    label: Array  # by fact
    starts: Array  # by fact: its first query
    fact: Array  # by query
    choices: int
    slots: Array  # [queries, 1]
    vectors: Array
    values: Array  # in the order of the groups: each draw's score, and then the loss's derivative by it
    first_fact: int  # these two decide the dropout masks
    key: int


@inner
def score_index(position: int, choice: int, choices: int) -> int:
    return position * (choices - 1) + choice


@inner
def locate(batch: Queries, groups: Groups, place: int, by_query: Array, notes: Array) -> tuple[int, int, int]:
    """A sorted draw's query, fact and position. A later draw's notes and its row of `by_query` are fetched."""
    later, choices = min(place + LOOKAHEAD, len(groups.draws) - 1), np.uint32(batch.choices)
    upcoming = row(by_query, np.uint32(groups.draws[later]) // choices)
    for index in range(by_query.shape[1] // LANES):
        prefetch(skip(upcoming, index))
        prefetch(skip(row(notes, later), index))
    query = np.int64(np.uint32(groups.draws[place]) // choices)
    return query, batch.fact[query], query - batch.starts[batch.fact[query]]  # type: ignore[return-value]


@cache
def batch_step(functions: InnerFunctions, by_query: QueryFunctions, layout: Any, width: int) -> Callable[..., float]:
    (*_, encode, encoding_slope), (fold, compare, pull, unfold) = functions, by_query

    def begin(tables: Tables, batch: Queries, own: Array) -> None:
        for slot, entity in enumerate(own):
            stored, x, noise = row(tables.entities, entity), row(tables.active, slot), noise_key(batch.key, entity)
            tables.slot_of[entity] = slot
            for index in range(width):
                x[index], x[width + index] = encode(layout, stored[index], index, noise), spread(0)
        for fact, label in enumerate(batch.label):
            first, end = batch.starts[fact], batch.starts[fact + 1]
            fold(layout, row(tables.relations, label), tables.active, batch.slots[first:end], batch.vectors[first:end])

    @inner
    def encoded(tables: Tables, batch: Queries, entity: int, scratch: Array) -> Row:
        if tables.slot_of[entity] != NO_SLOT:
            return row(tables.active, tables.slot_of[entity])
        stored, x, noise = row(tables.entities, entity), row(scratch, 0), noise_key(batch.key, entity)
        upcoming = row(tables.entities, min(entity + LOOKAHEAD, len(tables.entities) - 1))
        for index in range(width):
            prefetch(skip(upcoming, index))
            x[index], x[width + index] = encode(layout, stored[index], index, noise), spread(0)
        return x

    def score(tables: Tables, batch: Queries, groups: Groups, scratch: Array, share: Share) -> None:
        for group in range(share.first, share.end):
            x = encoded(tables, batch, groups.entities[group], scratch[share.thread])
            for place in range(groups.starts[group], groups.starts[group + 1]):
                query, fact, position = locate(batch, groups, place, batch.vectors, tables.work)
                index = score_index(position, groups.draws[place] - query * batch.choices, batch.choices)
                key = noise_key(noise_key(batch.key, len(tables.entities) + batch.first_fact + fact), index)
                relation, notes = row(tables.relations, batch.label[fact]), row(tables.work, place)
                batch.values[place] = compare(layout, relation, position, row(batch.vectors, query), x, key, notes)

    def update(
        tables: Tables, batch: Queries, groups: Groups, sums: tuple[Array, ...], lr: float, share: Share
    ) -> None:
        scratch, by_queries, by_relations = sums[0][share.thread], sums[1][share.thread], sums[2][share.thread]
        for group in range(share.first, share.end):
            entity = groups.entities[group]
            stored, x = row(tables.entities, entity), encoded(tables, batch, entity, scratch)
            for index in range(width):
                prefetch(skip(stored, width + index))
            for place in range(groups.starts[group], groups.starts[group + 1]):
                query, fact, position = locate(batch, groups, place, by_queries, tables.work)
                relation, gradient = row(tables.relations, batch.label[fact]), row(by_relations, batch.label[fact])
                notes, weight = row(tables.work, place), batch.values[place]
                pull(layout, relation, gradient, position, x, notes, weight, row(by_queries, query))
            if tables.slot_of[entity] == NO_SLOT:
                update_entity(layout, encoding_slope, stored, x, width, noise_key(batch.key, entity), lr)

    def finish(tables: Tables, batch: Queries, own: Array, by_queries: Array, by_relations: Array, lr: float) -> None:
        for fact, label in enumerate(batch.label):
            first, end = batch.starts[fact], batch.starts[fact + 1]
            relation, gradient = row(tables.relations, label), row(by_relations[0], label)
            unfold(layout, relation, gradient, tables.active, batch.slots[first:end], by_queries[first:end])
            tables.relation_uses[label] = end - first
        for slot, entity in enumerate(own):
            stored, x, noise = row(tables.entities, entity), row(tables.active, slot), noise_key(batch.key, entity)
            update_entity(layout, encoding_slope, stored, x, width, noise, lr)
            tables.slot_of[entity] = NO_SLOT
        for label in batch.label:
            arity = tables.relation_uses[label]
            if arity:
                sums = row(by_relations[0], label)
                for thread in range(1, len(by_relations)):
                    other = row(by_relations[thread], label)
                    for index in range(tables.relation_widths[arity]):
                        sums[index] += other[index]
                        other[index] = spread(0)
                update_relation(tables, label, arity, sums, lr)
                tables.relation_uses[label] = 0

    stages, variant = (begin, score, update, finish), repr((layout, width))
    kernels = [compiled(stage, *functions, *by_query, variant=variant) for stage in stages]
    return partial(_train, kernels)


@compiled
def _weigh(batch: Queries, places: Array, scores: Array, descent: Descent) -> float:
    """The sum of the losses. Their derivatives replace the scores in `batch.values`."""
    choices, loss = batch.choices, 0.0
    for fact in range(len(batch.label)):
        first, arity = batch.starts[fact], batch.starts[fact + 1] - batch.starts[fact]
        for position in range(arity):
            for choice in range(min(position, 1), choices):
                scores[0, score_index(position, choice, choices)] = batch.values[places[first + position, choice]]
        loss += fact_loss(descent.loss, scores, 1 + arity * (choices - 1), 1 / len(batch.label))
        for position in range(arity):
            for choice in range(min(position, 1), choices):
                batch.values[places[first + position, choice]] = scores[0, score_index(position, choice, choices)]
    return loss


def _train(kernels: list[Any], tables: Tables, labels: Array, starts: Array, draws: Array, descent: Descent) -> float:
    """Takes what `training_loop` takes."""
    draws, loss, by_relations = draws.reshape(starts[-1], -1), 0.0, tables.relation_gradients[None]
    begin, score, update, finish = kernels
    for first in range(0, len(labels), descent.batch_size):
        label, bounds = labels[first : first + descent.batch_size], starts[first : first + descent.batch_size + 1]
        drawn, bounds = draws[bounds[0] : bounds[-1]].copy(), bounds - bounds[0]
        own, slots = np.unique(drawn[:, :1], return_inverse=True)
        drawn[np.delete(np.arange(len(drawn)), bounds[:-1]), 0] = -1  # a fact is scored once, from its first position
        groups, fact = group_by_entity(drawn.ravel()), np.repeat(np.arange(len(label)), np.diff(bounds))
        vectors, values = aligned_zeros(len(drawn), tables.work.shape[1]), np.empty(len(groups.draws), np.float32)
        batch = Queries(
            label, bounds, fact, drawn.shape[1], slots, vectors, values, first, int(_key(descent.key, first))
        )

        threads = len(shares := groups.shares())
        if len(by_relations) != threads:
            by_relations = aligned_zeros(threads, *tables.relation_gradients.shape)
        by_queries = aligned_zeros(threads, *vectors.shape)
        scratch = aligned_zeros(threads, 1, tables.active.shape[1])
        begin(tables, batch, own)
        list(in_threads(partial(score, tables, batch, groups, scratch), shares))
        loss += _weigh(batch, groups.places.reshape(drawn.shape), tables.scores, descent)
        list(
            in_threads(partial(update, tables, batch, groups, (scratch, by_queries, by_relations), descent.lr), shares)
        )
        finish(tables, batch, own, by_queries.sum(0, out=vectors), by_relations, descent.lr)
    return loss


@compiled
def _key(key: int, index: int) -> int:
    return noise_key(key, index)
