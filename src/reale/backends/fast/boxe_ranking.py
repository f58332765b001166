"""BoxE's scores for every candidate, without an exponential in the inner loop.

A point is tanh(c + u), where c comes from the query and u is the candidate's point or bump, and
tanh(c + u) = 1 - 2 / (1 + e^2c · e^2u). The distance is the larger of its two straight pieces.
"""

import torch
from torch import Tensor

from reale.backends.fast.boxe_training import BEND, straight_pieces
from reale.data.facts import ABSENT
from reale.kernels.compiler import Array, compiled
from reale.kernels.dot import BLOCK, BLOCK_SIZE, in_blocks
from reale.kernels.functions import at_least
from reale.kernels.lanes import absolute, aligned_zeros, floats, row, skip, spread, sqrt
from reale.models.base import CandidateScorer, Model, opened
from reale.models.boxe import BoxE

LARGEST_ARGUMENT = 40  # with more, a factor could overflow where the product does not
QUERIES_AT_ONCE = 32  # so that their boxes stay in the second-level cache


@compiled
def score_candidates(
    points: Array,  # [blocks, dim, candidates in a block], as e^2u
    bumps: Array,
    terms: Array,  # [queries · positions, dim, 5]
    arity: Array,
    position: Array,
    sums: Array,  # [1, candidates in a block], scratch
    scores: Array,
) -> None:
    squares, width = row(sums, 0), len(terms) // len(arity)
    for first in range(0, len(arity), QUERIES_AT_ONCE):
        for block in range(len(points)):
            for query in range(first, min(first + QUERIES_AT_ONCE, len(arity))):
                for i in range(arity[query]):
                    u, box = row(points if i == position[query] else bumps, block), floats(terms, query * width + i)
                    for vector in range(BLOCK):
                        squares[vector] = spread(0)
                    for t in range(points.shape[1]):
                        c, top = box[5 * t], box[5 * t + 1]
                        inside, outside, kink = box[5 * t + 2], box[5 * t + 3], box[5 * t + 4]
                        for vector in range(BLOCK):
                            gap = absolute(top - 2 / (1 + c * u[t * BLOCK + vector]))
                            distance = at_least(gap * inside, gap * outside - kink)
                            squares[vector] += distance * distance
                    for vector in range(BLOCK):
                        skip(row(scores, query), block * BLOCK)[vector] -= sqrt(squares[vector])


def candidate_scorer(model: BoxE) -> CandidateScorer:
    tables = model.points.weight, model.bumps.weight
    points, bumps = (in_blocks(torch.exp(2 * table).numpy()) for table in tables)
    largest_u = max(table.abs().max() for table in tables)
    plain = Model.candidate_scorer(model)

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        c = model.unbounded_points(opened(entities, position))
        if max(c.abs().max(), largest_u) > LARGEST_ARGUMENT:
            return plain(relation, entities, position)
        pieces = straight_pieces(*model.boxes(relation, entities.shape[1]))[:BEND]
        terms = torch.stack([torch.exp(2 * c), *pieces], -1).flatten(0, 1)
        scores = aligned_zeros(len(relation), len(points) * BLOCK_SIZE)
        arrays = terms.numpy(), (entities != ABSENT).sum(1).numpy(), position.numpy()
        score_candidates(points, bumps, *arrays, aligned_zeros(1, BLOCK_SIZE), scores)
        return torch.from_numpy(scores[:, : model.shape.entities])

    return score
