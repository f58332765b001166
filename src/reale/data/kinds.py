"""Which entities are of a kind that fills a role. Positional facts declare no kinds, so the facts must show them."""

import numpy as np

from reale.data.index import FactIndex

MOST_MISSED = 0.02


class Kinds:
    """An entity suits a role if it fills a role that shares an entity with that one, or if it fills none yet."""

    def __init__(self, index: FactIndex) -> None:
        keys, _, self.counts = index.fillers
        self.role, self.entity = np.divmod(keys, index.entity_count)
        self.degree = index.degree
        self.known: dict[int, np.ndarray] = {}

    def suiting(self, role: int) -> np.ndarray:
        """A mask of the entities. It has them all, unless this test would have passed nearly all the role's own."""
        if role not in self.known:
            self.known[role] = np.packbits(self._work_out(role))
        return np.unpackbits(self.known[role], count=len(self.degree)).view(bool)

    def _work_out(self, role: int) -> np.ndarray:
        own, times = slice(*np.searchsorted(self.role, [role, role + 1])), np.zeros(len(self.degree), np.int32)
        times[self.entity[own]] = self.counts[own]
        shared = np.bincount(self.role, (times > 0)[self.entity]).astype(np.int32)[self.role]
        suits, has_second_link = self.degree == 0, np.zeros(len(self.degree), bool)
        suits[self.entity[shared > 0]] = True
        has_second_link[self.entity[(shared > 1) & (self.role != role)]] = True
        missed = np.count_nonzero((times == 1) & (self.degree > 1) & ~has_second_link)  # each without its own fact
        return suits if missed + 0.5 <= MOST_MISSED * times.sum() else np.ones_like(suits)
