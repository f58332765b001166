"""Mathematical functions of `Lanes`. Each passes a NaN on, so that a diverged model is noticed."""

import numpy as np

from reale.kernels.compiler import inner
from reale.kernels.lanes import (
    LANES,
    Lanes,
    add_partner,
    first_lane,
    lane_numbers,
    low_bits_as_exponent,
    spread,
    uniform,
    where_less,
)

LOG2_E = 1.4426950408889634
# Adding this rounds a float32 to a whole number n, and leaves n + 127 in its lowest bits.
ROUNDER = 1.5 * 2**23 + 127


@inner
def at_most(x: Lanes, limit: Lanes) -> Lanes:
    return where_less(limit, x, limit, x)


@inner
def at_least(x: Lanes, limit: Lanes) -> Lanes:
    return where_less(x, limit, limit, x)


@inner
def exp2(x: Lanes) -> Lanes:
    """2^x to a relative error of 2e-7. It reaches 0 and infinity near where float32 does."""
    x = at_least(at_most(x, 128), -127)
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)
    tail = 0.24022120 + f * (0.055507133 + f * (0.0096755413 + f * 0.0013276472))
    return (1.0000001 + f * (0.69314697 + f * tail)) * low_bits_as_exponent(rounded)


@inner
def exp(x: Lanes) -> Lanes:
    return exp2(x * LOG2_E)


@inner
def sigmoid(x: Lanes) -> Lanes:
    return 1 / (1 + exp2(x * -LOG2_E))


@inner
def tanh(x: Lanes) -> Lanes:
    return 2 / (1 + exp2(x * (-2 * LOG2_E))) - 1


@inner
def add_repeats(x: Lanes, period: int) -> Lanes:
    """In each lane, the sum of all the lanes a multiple of `period` away. The period is a power of two."""
    if period <= 8:
        x = add_partner(x, 8)
        if period <= 4:
            x = add_partner(x, 4)
        if period <= 2:
            x = add_partner(x, 2)
        if period <= 1:
            x = add_partner(x, 1)
    return x


@inner
def total(x: Lanes) -> float:
    return first_lane(add_repeats(x, 1))


@inner
def noise_key(key: int, index: int) -> int:
    """A new key for each index under `key`. Keys stand in for a random state, in any order of use."""
    bits = (np.uint64(key) + np.uint64(index)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inner
def dropout(key: int, coordinates: Lanes, rate: float) -> Lanes:
    """The factors of inverted dropout for the numbered coordinates: 0, or 1 / (1 - rate)."""
    return where_less(uniform(key, coordinates), rate, 0, 1 / (1 - rate))


@inner
def dropout_at(key: int, vector: int, rate: float) -> Lanes:
    """`dropout` for one vector of a row."""
    return dropout(key, lane_numbers(LANES) + vector * LANES, rate) if rate else spread(1)
