"""The order of the facts, and their negatives. Both steps train on the same samples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts
from reale.settings import Settings

DRAWS_AT_ONCE = 2**20


class Sample(NamedTuple):
    """Whole batches of facts. Fact f has rows `starts[f]` to `starts[f + 1]` of `choices`, one a position."""

    relation: np.ndarray  # [facts]
    starts: np.ndarray  # [facts + 1]
    choices: np.ndarray  # [positions, 1 + negatives]: the fact's entity, then its replacements
    key: int  # seeds dropout


def epoch_samples(facts: Facts, entity_count: int, settings: Settings, seed: int, epoch: int) -> Iterator[Sample]:
    """Shuffle the facts, and draw replacements for every position, uniformly and unfiltered.

    The draws depend on the seed and the epoch alone, so a short run is the start of a longer one.
    """
    random = np.random.default_rng([seed, epoch])
    order = random.permutation(len(facts))
    draws_in_batch = settings.batch_size * facts.entities.shape[1] * (1 + settings.negatives)
    size = settings.batch_size * max(1, DRAWS_AT_ONCE // draws_in_batch)
    for first in range(0, len(facts), size):
        rows = order[first : first + size]
        entities = facts.entities.take(rows, axis=0)
        starts = np.r_[0, np.cumsum(facts.arity[rows])]
        choices = random.integers(entity_count, size=(starts[-1], 1 + settings.negatives), dtype=np.int32)
        choices[:, 0] = entities[entities != ABSENT]
        yield Sample(facts.relation[rows], starts, choices, int(random.integers(2**63)))
