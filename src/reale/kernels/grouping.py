"""A batch's draws, sorted by entity.

A large batch draws each entity several times, and all their rows outgrow the cache. Going from entity to entity reads
each row once, in order, and lets threads own separate rows.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from reale.kernels.compiler import Array, compiled


class Share(NamedTuple):
    """A thread's groups."""

    thread: int
    first: int
    end: int


class Groups(NamedTuple):
    entities: Array  # those that are drawn, in order
    starts: Array  # the draws of entities[g] are draws[starts[g] : starts[g + 1]]
    draws: Array  # each one's index in the batch
    places: Array  # for each index in the batch, its index in `draws`

    def shares(self) -> list[Share]:
        bounds = np.linspace(0, len(self.entities), torch.get_num_threads() + 1).astype(int).tolist()
        return [Share(thread, *pair) for thread, pair in enumerate(pairwise(bounds))]


@compiled
def _sort(drawn: Array, ends: Array, draws: Array, places: Array) -> None:
    for draw in range(len(drawn) - 1, -1, -1):
        if drawn[draw] >= 0:
            ends[drawn[draw]] -= 1
            places[draw] = ends[drawn[draw]]
            draws[places[draw]] = draw


def group_by_entity(drawn: Array) -> Groups:
    """A counting sort, which leaves out the draws that are `ABSENT`."""
    counts = np.bincount(drawn + 1)[1:]
    entities, ends = np.flatnonzero(counts), counts.cumsum()
    starts = np.concatenate([[0], ends[entities]])
    draws, places = np.empty(starts[-1], np.int32), np.empty(len(drawn), np.int32)
    _sort(drawn, ends, draws, places)
    return Groups(entities, starts, draws, places)
