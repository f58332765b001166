"""How much a candidate resembles the entities that the training facts put in its place.

For `likes(drew, ?)`, a candidate is compared with what else drew likes, and drew with who else likes the candidate.
Each comparison is a cosine of two kinds: of the embedding's vectors, and of the entities' contexts. A context is
another entity of a common fact, with both roles.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, sorted_set, spans
from reale.data.index import MULTIPLIER
from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import total
from reale.kernels.lanes import LANES, aligned_zeros, row, spread, vector_count
from reale.rules.atoms import WIDEST
from reale.rules.graph import Graph

MOST_NEIGHBOURS, MOST_CONTEXTS = 40, 64
KEPT_PAIRS = 2**16
PAIR = np.dtype([("key", np.int64), ("of_vectors", np.float32), ("of_contexts", np.float32)], align=True)
HIGHEST, MEAN, SUM, SUMMARIES = range(4)
FEATURES = 2 * 2 * SUMMARIES  # for two directions and two cosines


class Profiles(NamedTuple):
    """Each entity as two unit vectors. The sparse one has `weights` at `contexts[starts[e] : starts[e + 1]]`."""

    vectors: Array
    starts: Array
    contexts: Array
    weights: Array


class Scratch(NamedTuple):
    dense: Array
    pairs: Array


def _sparse_profiles(graph: Graph) -> tuple[Array, Array, Array]:
    facts, count, keys, owners = graph.facts, graph.entity_count, [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    for own, other in permutations(range(min(graph.schema.width, WIDEST)), 2):
        rows = facts[facts.arity > max(own, other)]
        role_pair = graph.schema.role_at(rows.relation, own) * graph.schema.width + other
        # Scrambled, so that the first contexts of two hubs are the same sample.
        keys.append((role_pair * count + rows.entities[:, other]) * MULTIPLIER)
        owners.append(rows.entities[:, own])
    context = np.unique(np.concatenate(keys), return_inverse=True)[1]
    owner, context = np.divmod(sorted_set(np.concatenate(owners).astype(np.int64) << 32 | context), 1 << 32)
    sharers = np.bincount(context)[context]
    starts = np.searchsorted(owner, np.arange(count + 1))
    kept, owner = spans(starts[:-1], np.minimum(starts[1:], starts[:-1] + MOST_CONTEXTS))
    weights = np.log1p(count / sharers[kept])
    weights /= np.sqrt(np.bincount(owner, weights**2))[owner]
    is_shared = sharers[kept] > 1
    contexts = np.unique(context[kept[is_shared]], return_inverse=True)[1].astype(np.int32)
    return np.searchsorted(owner[is_shared], np.arange(count + 1)), contexts, weights[is_shared].astype(np.float32)


@inner
def spread_out(profiles: Profiles, entity: int, dense: Array, factor: float) -> None:
    for index in range(profiles.starts[entity], profiles.starts[entity + 1]):
        dense[profiles.contexts[index]] = factor * profiles.weights[index]


@compiled
def cosines(profiles: Profiles, entity: int, dense: Array, other: int) -> tuple[float, float]:
    """`dense` holds the first entity's contexts."""
    a, b, products, overlap = row(profiles.vectors, entity), row(profiles.vectors, other), spread(0), np.float32(0)
    for vector in range(profiles.vectors.shape[1] // LANES):
        products += a[vector] * b[vector]
    for index in range(profiles.starts[other], profiles.starts[other + 1]):
        overlap += dense[profiles.contexts[index]] * profiles.weights[index]
    return max(total(products), np.float32(0)), overlap  # type: ignore[return-value]


@inner
def compare(profiles: Profiles, entity: int, scratch: Scratch, other: int, share: float, sums: Array) -> None:
    """Add both cosines to `sums`. The same pairs come up again and again, so the latest are kept."""
    if entity == other:
        return
    key = np.int64(entity) << 32 | other
    pair = scratch.pairs[key * MULTIPLIER >> 40 & KEPT_PAIRS - 1]
    if pair.key != key:
        pair.key = key
        pair.of_vectors, pair.of_contexts = cosines(profiles, entity, scratch.dense, other)
    for kind, cosine in enumerate((pair.of_vectors, pair.of_contexts)):
        sums[kind, HIGHEST] = max(sums[kind, HIGHEST], cosine)
        sums[kind, MEAN] += share * cosine
        sums[kind, SUM] += cosine


@compiled
def _summarise(
    profiles: Profiles,
    scratch: Scratch,
    neighbours: Array,
    known: Array,
    position: Array,
    candidates: Array,
    known_spans: tuple[Array, Array],
    candidate_spans: tuple[Array, Array],
    sums: Array,
) -> None:
    dense = scratch.dense
    for query, place in np.ndindex(known.shape):
        entity = known[query, place]
        if entity == ABSENT:
            continue
        first, count = known_spans[0][query, place], known_spans[1][query, place]
        for answer in neighbours[first : first + count, position[query]]:
            spread_out(profiles, answer, dense, 1)
            for slot, candidate in enumerate(candidates[query]):
                compare(profiles, answer, scratch, candidate, 1 / count, sums[query, slot, 0])
            spread_out(profiles, answer, dense, 0)

        spread_out(profiles, entity, dense, 1)
        for slot in range(candidates.shape[1]):
            first, count = candidate_spans[0][query, slot], candidate_spans[1][query, slot]
            for peer in neighbours[first : first + count, place]:
                compare(profiles, entity, scratch, peer, 1 / count, sums[query, slot, 1])
        spread_out(profiles, entity, dense, 0)


def unit_vectors(vectors: Array) -> Array:
    units = aligned_zeros(len(vectors), LANES * vector_count(vectors.shape[1]))
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)
    np.divide(vectors, lengths[:, None], out=units[:, : vectors.shape[1]])
    return units


class Likeness:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.sparse = graph, _sparse_profiles(graph)
        self.neighbours = graph.facts.entities[graph.by_filler[1].fact]
        self.context_count = self.sparse[1].max(initial=0) + 1

    def _spans(self, role: Array, entity: Array) -> tuple[Array, Array]:
        starts, counts = self.graph.filler_spans(role, entity)
        return starts, counts.clip(max=MOST_NEIGHBOURS)

    def describe(self, units: Array, queries: Facts, position: Array, candidates: Array) -> Array:
        """[queries, candidates, FEATURES], given the embedding's `unit_vectors`."""
        graph, places = self.graph, np.arange(queries.entities.shape[1])
        known = np.where(places == position[:, None], ABSENT, queries.entities).astype(np.int64)
        known_spans = self._spans(graph.schema.role_at(queries.relation[:, None], places), known)
        candidate_spans = self._spans(graph.schema.role_at(queries.relation, position)[:, None], candidates)
        sums = np.zeros((*candidates.shape, 2, 2, SUMMARIES), np.float32)
        scratch = Scratch(np.zeros(self.context_count, np.float32), np.zeros(KEPT_PAIRS, PAIR))
        arrays = known, position.astype(np.int64), candidates, known_spans, candidate_spans
        _summarise(Profiles(units, *self.sparse), scratch, self.neighbours, *arrays, sums)
        sums[..., MEAN] /= (queries.arity - 1).clip(1)[:, None, None, None]
        sums[..., SUM] = np.log1p(sums[..., SUM])
        return sums.reshape(*candidates.shape, FEATURES)
