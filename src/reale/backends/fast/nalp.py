"""NaLP on the CPU. Training leaves the padding out, and ranking computes a candidate's G · h once for each role."""

import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.dot import BLOCK, BLOCK_SIZE, add_scaled, block_products, in_blocks, linear, start_sums, write_sums
from reale.kernels.functions import at_least, at_most
from reale.kernels.lanes import Lanes, aligned_zeros, floats, row, skip
from reale.kernels.lookups import Lookup
from reale.kernels.minima import SegmentMinima
from reale.models.base import Batch, CandidateScorer, opened, positions
from reale.models.nalp import NaLP


def filtered_pairs(model: NaLP, role: Tensor, entities: Tensor) -> Tensor:
    """W · [role; entity], for pairs in the order of their roles. A role's share is computed once."""
    role_weights, entity_weights = model.filters.weight.chunk(2, 1)
    roles, places = role.unique_consecutive(return_inverse=True)
    role_shares = Lookup.apply(linear(model.roles(roles), role_weights), places)
    return linear(model.entities(entities), entity_weights) + role_shares


def minima(model: NaLP, relation: Tensor, entities: Tensor) -> Tensor:
    """Over each fact's positions. A variant shares all but one role and entity with its fact, and each is done once."""
    role, present = model.shape.role(relation[..., None], positions(entities)), entities != ABSENT
    keys = (role * model.shape.entities + entities)[present]
    pairs, rows, counts = keys.unique(return_inverse=True, return_counts=True)
    filtered = filtered_pairs(model, pairs // model.shape.entities, pairs % model.shape.entities)
    halves = linear(model.norm(filtered, counts[:, None]).relu_(), model.relatedness.weight)
    return SegmentMinima.apply(halves, rows, present.sum(-1).flatten()).view(*entities.shape[:-1], -1)


def score_variants(model: NaLP, batch: Batch) -> Tensor:
    return model.score_of(minima(model, batch.relation[:, None], batch.variants()))


@inner
def relate(left: Lanes, right: Lanes, known_left: float, known_right: float) -> Lanes:
    return at_least(at_most(left, known_left) + at_most(right, known_right), 0)


@compiled
def score_candidates(
    filtered: Array,  # [blocks, filters, candidates in a block]: the entity's share of h
    role_shares: Array,  # [queries, filters]: the rest of h
    role: Array,
    known_minima: Array,  # [queries, 2 · features], over the known entities
    relatedness: Array,  # [2 · features, filters]
    offsets: Array,  # [2 · features]: g, then zeros
    output: Array,  # [features + 1]: u, then its bias
    hidden: Array,  # [filters, candidates in a block], scratch
    halves: Array,  # [2 · features, candidates in a block], scratch
    scores: Array,
) -> None:
    features = len(output) - 1
    for block in range(len(filtered)):
        for query in range(len(role)):
            if query == 0 or role[query] != role[query - 1]:
                for index in range(len(hidden) * BLOCK):
                    value = row(filtered, block)[index] + role_shares[query, index // BLOCK]
                    row(hidden, 0)[index] = at_least(value, 0)
                block_products(row(hidden, 0), relatedness, offsets, halves, 0)
            known, left, right = floats(known_minima, query), row(halves, 0), row(halves, features)
            sums = start_sums(output[features])  # a block's four at once, since each alone would wait for its last
            for f in range(features):
                a, b, p, q = skip(left, f * BLOCK), skip(right, f * BLOCK), known[f], known[features + f]
                terms = (
                    relate(a[0], b[0], p, q),
                    relate(a[1], b[1], p, q),
                    relate(a[2], b[2], p, q),
                    relate(a[3], b[3], p, q),
                )
                sums = add_scaled(sums, output[f], terms)
            write_sums(skip(row(scores, query), block * BLOCK), sums)


def candidate_scorer(model: NaLP) -> CandidateScorer:
    scale = torch.rsqrt(model.norm.variance + model.norm.EPSILON)
    role_weights, entity_weights = (model.filters.weight * scale[:, None]).chunk(2, 1)
    filtered = in_blocks((model.entities.weight @ entity_weights.T).numpy())
    shift = model.norm.shift - model.norm.mean * scale
    offsets = torch.cat([model.bias, torch.zeros_like(model.bias)])
    output = torch.cat([model.output.weight[0], model.output.bias])

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        role = model.shape.role(relation, position)
        known = minima(model, relation, opened(entities, position)) + offsets
        arrays = model.roles(role) @ role_weights.T + shift, role, known, model.relatedness.weight, offsets, output
        scratch = aligned_zeros(len(shift), BLOCK_SIZE), aligned_zeros(len(offsets), BLOCK_SIZE)
        scores = aligned_zeros(len(role), len(filtered) * BLOCK_SIZE)
        score_candidates(filtered, *(array.detach().numpy() for array in arrays), *scratch, scores)
        return torch.from_numpy(scores[:, : model.shape.entities])

    return score
