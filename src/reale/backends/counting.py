"""From rows of scores: the best candidates, and how many rivals of each target score higher or the same."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reale.backends.devices import room_on
from reale.data.facts import Facts
from reale.data.queries import Queries
from reale.errors import NonFiniteError
from reale.kernels.ranking import count_rivals, keep_best
from reale.kernels.threads import in_threads

Advance = Callable[[int], object]
FEWEST_QUERIES = 64


class Scorer(NamedTuple):
    """What ranking and prediction need of a predictor, with its present weights."""

    score: Callable[[Facts, np.ndarray], Tensor]  # queries and their open positions -> [queries, entities]
    entities: int
    device: torch.device
    count_rivals: Callable[["Scorer", Queries, Advance], np.ndarray]
    needs_host: bool = False  # for much of its work, even on a GPU

    @property
    def is_threaded(self) -> bool:
        return self.needs_host or self.device.type == "cpu"

    def chunks(self, queries: int) -> list[slice]:
        """Runs of queries whose scores fit the memory budget."""
        room = room_on(torch.device("cpu") if self.is_threaded else self.device)
        size = min(room.queries, max(FEWEST_QUERIES, room.scores // self.entities))
        return [slice(first, min(first + size, queries)) for first in range(0, queries, size)]

    def map[Result](self, work: Callable[[slice], Result], queries: int) -> Iterator[Result]:
        """The result for each of the `chunks`, in order."""
        return (in_threads if self.is_threaded else map)(work, self.chunks(queries))


def best_of(chances: Tensor, size: int) -> Tensor:
    """The candidates of each row's highest chances, in order, and on their device."""
    if chances.device.type != "cpu":
        return chances.topk(size).indices
    keep_best(chances.numpy(), shortlists := np.zeros((len(chances), size), np.int64))
    return torch.from_numpy(shortlists)


def count_compiled(scorer: Scorer, queries: Queries, advance: Advance) -> np.ndarray:
    counts = np.empty((2, len(queries.targets)), np.int64)

    def count_chunk(rows: slice) -> int:
        scores, bounds = scorer.score(queries.facts[rows], queries.position[rows]), slice(rows.start, rows.stop + 1)
        scores = (scores if scores.stride(1) == 1 else scores.contiguous()).float()
        target_starts, answer_starts = queries.target_starts[bounds], queries.answer_starts[bounds]
        if not count_rivals(scores.numpy(), target_starts, queries.targets, answer_starts, queries.answers, *counts):
            raise NonFiniteError
        return len(scores)

    for done in scorer.map(count_chunk, len(queries.facts)):
        advance(done)
    return counts


def count_in_tensors(scorer: Scorer, queries: Queries, advance: Advance) -> np.ndarray:
    """The targets and their filter go to the device once, and only the counts come back."""
    numbers, device = np.arange(len(queries.facts)), scorer.device
    owners = (np.repeat(numbers, np.diff(starts)) for starts in (queries.target_starts, queries.answer_starts))
    arrays = queries.targets, queries.answers, *owners
    targets, answers, target_query, answer_query = (torch.tensor(array, device=device).long() for array in arrays)
    counts = torch.empty(2, len(targets), dtype=torch.long, device=device)
    extremes: list[Tensor] = []

    def count_chunk(rows: slice) -> int:
        scores = scorer.score(queries.facts[rows], queries.position[rows])
        extremes.extend(scores.aminmax())
        ends, size = [rows.start, rows.stop], len(scores)
        own, known = slice(*queries.target_starts[ends]), slice(*queries.answer_starts[ends])
        query = target_query[own] - rows.start
        bars = scores[query, targets[own]]
        scores[answer_query[known] - rows.start, answers[known]] = -torch.inf
        # One query can have thousands of targets.
        for part, bar, result in zip(query.split(size), bars.split(size), counts[:, own].split(size, 1), strict=True):
            rivals = scores.index_select(0, part)
            for count, compare in zip(result, (torch.gt, torch.eq), strict=True):
                count.copy_(compare(rivals, bar[:, None]).sum(1, dtype=torch.int32))
        return size

    for done in scorer.map(count_chunk, len(queries.facts)):
        advance(done)
    if extremes and not torch.stack(extremes).isfinite().all():
        raise NonFiniteError
    return counts.cpu().numpy()
