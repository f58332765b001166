"""The one evaluator. A model scores every candidate, and the true score is read from that same row."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from reale.errors import NonFiniteError
from reale.kernels.ranking import count_rivals
from reale.models.base import Model
from reale.ranking.queries import Queries

SCORES_AT_ONCE = 2**23  # for each thread
FEWEST_QUERIES, MOST_QUERIES = 32, 512


@torch.no_grad()
def rank(model: Model, queries: Queries, progress: bool = False) -> pd.DataFrame:
    """Filtered ranks, a row for each position of each fact, in that order.

    In `rank`, ties count against the model. In `mean_tie_rank`, half of them do.
    """
    model.eval()
    scorer = model.candidate_scorer() if model.settings.fast else Model.candidate_scorer(model)
    higher, tied = np.empty((2, len(queries.targets)), np.int64)
    size = int(np.clip(SCORES_AT_ONCE // model.shape.entities, FEWEST_QUERIES, MOST_QUERIES))

    @torch.no_grad()
    def rank_chunk(first: int) -> int:
        rows, bounds = slice(first, first + size), slice(first, first + size + 1)
        facts = queries.facts[rows]
        arrays = facts.relation, facts.entities[:, : facts.arity.max()], queries.position[rows]
        scores = scorer(*(torch.from_numpy(array).to(model.device, torch.long) for array in arrays)).cpu().numpy()
        target_starts, answer_starts = queries.target_starts[bounds], queries.answer_starts[bounds]
        if not count_rivals(scores, target_starts, queries.targets, answer_starts, queries.answers, higher, tied):
            raise NonFiniteError("the model gives a score that is not finite")
        return int(target_starts[-1] - target_starts[0])

    # A chunk is ranked by one thread, so no rank depends on how many threads there are.
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        with tqdm(
            total=len(higher), desc="ranking", unit="query", leave=False, disable=None if progress else True
        ) as bar:
            for count in pool.map(rank_chunk, range(0, len(queries.facts), size)):
                bar.update(count)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)

    position = np.repeat(queries.position, np.diff(queries.target_starts))
    ranks = {"rank": 1.0 + higher + tied, "mean_tie_rank": 1 + higher + tied / 2}
    table = pd.DataFrame({"fact": queries.target_facts, "position": position, **ranks})
    return table.sort_values(["fact", "position"], ignore_index=True)
