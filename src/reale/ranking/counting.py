"""For each target, how many rivals score higher and how many the same: compiled, or in tensor operations."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from reale.errors import NonFiniteError
from reale.kernels.ranking import count_rivals
from reale.models.base import CandidateScorer
from reale.ranking.queries import Queries

Advance = Callable[[int], object]


def count_on_cpu(
    scorer: CandidateScorer, queries: Queries, chunks: list[slice], _: torch.device, advance: Advance
) -> np.ndarray:
    counts = np.empty((2, len(queries.targets)), np.int64)

    @torch.no_grad()
    def count_chunk(rows: slice) -> int:
        facts, bounds = queries.facts[rows], slice(rows.start, rows.stop + 1)
        arrays = facts.relation, facts.entities[:, : facts.arity.max()], queries.position[rows]
        scores = scorer(*(torch.from_numpy(array).long() for array in arrays)).float()
        scores = scores if scores.stride(1) == 1 else scores.contiguous()
        target_starts, answer_starts = queries.target_starts[bounds], queries.answer_starts[bounds]
        if not count_rivals(scores.numpy(), target_starts, queries.targets, answer_starts, queries.answers, *counts):
            raise NonFiniteError
        return len(facts)

    # A chunk is ranked by one thread, so no rank depends on how many threads there are.
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        for done in pool.map(count_chunk, chunks):
            advance(done)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    return counts


def count_on_device(
    scorer: CandidateScorer, queries: Queries, chunks: list[slice], device: torch.device, advance: Advance
) -> np.ndarray:
    """The queries and their filter go to the device once, and only the counts come back."""
    owners = (
        np.repeat(np.arange(len(queries.facts)), np.diff(starts))
        for starts in (queries.target_starts, queries.answer_starts)
    )
    arrays = queries.facts.relation, queries.facts.entities, queries.position, queries.targets, queries.answers, *owners
    relation, entities, position, targets, answers, target_query, answer_query = (
        torch.tensor(array, device=device).long() for array in arrays
    )
    counts = torch.empty(2, len(targets), dtype=torch.long, device=device)
    is_finite = torch.ones((), dtype=torch.bool, device=device)
    for rows in chunks:
        scores = scorer(relation[rows], entities[rows, : queries.facts.arity[rows].max()], position[rows])
        is_finite &= scores.isfinite().all()
        ends = [rows.start, rows.start + len(scores)]
        own, known = slice(*queries.target_starts[ends]), slice(*queries.answer_starts[ends])
        query = target_query[own] - rows.start
        bars = scores[query, targets[own]]
        scores[answer_query[known] - rows.start, answers[known]] = -torch.inf
        # One query can have thousands of targets.
        for part, bar, result in zip(
            query.split(len(scores)), bars.split(len(scores)), counts[:, own].split(len(scores), 1), strict=True
        ):
            rivals = scores[part]
            result[0], result[1] = (rivals > bar[:, None]).sum(1), (rivals == bar[:, None]).sum(1)
        advance(len(scores))
    if not is_finite:
        raise NonFiniteError
    return counts.cpu().numpy()
