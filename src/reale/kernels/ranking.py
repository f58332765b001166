"""Turning rows of scores into filtered ranks."""

import numpy as np

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import total
from reale.kernels.lanes import LANES, Floats, floats, load, spread, where_less

EXACT_COUNT = 2**24  # float32 counts no higher


@inner
def count_sides(values: Floats, count: int, bar: float) -> tuple[int, int, bool]:
    """How many values lie above `bar`, how many below, and whether all are finite."""
    above, below, zero = 0, 0, np.float32(0)
    whole = count // LANES * LANES
    for first in range(0, whole, EXACT_COUNT):
        higher = lower = zeros = spread(0)
        for vector in range(first // LANES, min(whole, first + EXACT_COUNT) // LANES):
            value = load(values, vector * LANES, whole)
            higher += where_less(bar, value, 1, 0)
            lower += where_less(value, bar, 1, 0)
            zeros += value - value  # not zero, for an infinity or a NaN
        above, below, zero = above + int(total(higher)), below + int(total(lower)), zero + total(zeros)
    for index in range(whole, count):
        above, below = above + (values[index] > bar), below + (values[index] < bar)
        zero += values[index] - values[index]
    return above, below, bool(zero == 0)


@compiled
def count_rivals(
    scores: Array,  # float32 [queries, candidates]; each row is contiguous
    target_starts: Array,
    targets: Array,
    answer_starts: Array,
    answers: Array,
    higher: Array,
    tied: Array,
) -> bool:
    """For each target of each query, count the candidates that score higher and the same.

    A query's known answers, its targets among them, are not counted. False if a score is not finite.
    """
    for query in range(len(scores)):
        values = floats(scores, query)
        for target in range(target_starts[query], target_starts[query + 1]):
            bar = values[targets[target]]
            above, below, is_finite = count_sides(values, scores.shape[1], bar)
            if not is_finite:
                return False
            level = scores.shape[1] - above - below
            for answer in range(answer_starts[query], answer_starts[query + 1]):
                above -= values[answers[answer]] > bar
                level -= values[answers[answer]] == bar
            higher[target], tied[target] = above, level
    return True


@compiled
def keep_best(chances: Array, shortlists: Array) -> None:
    """Fill each shortlist with the candidates of its row's highest chances, in order. Of equals, the first lead."""
    for query in range(len(chances)):
        own, best, count, bar = chances[query], shortlists[query], 0, np.float32(-1)
        for candidate in range(len(own)):
            if own[candidate] > bar:
                place = min(count, len(best) - 1)
                while place and own[best[place - 1]] < own[candidate]:
                    best[place] = best[place - 1]
                    place -= 1
                best[place], count = candidate, count + 1
                if count >= len(best):
                    bar = own[best[-1]]
