"""The one evaluator. A model scores every candidate, and the true score is read from that same row."""

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from reale.models.base import CandidateScorer, Model
from reale.ranking.counting import count_on_cpu, count_on_device
from reale.ranking.queries import Queries

SCORES_AT_ONCE, GPU_SCORES_AT_ONCE = 2**23, 2**26  # on the CPU, for each thread
FEWEST_QUERIES, MOST_QUERIES, GPU_MOST_QUERIES = 64, 512, 4096


@torch.no_grad()
def scorer_of(model: Model) -> CandidateScorer:
    model.eval()
    return model.candidate_scorer() if model.settings.fast or model.scores_queries else Model.candidate_scorer(model)


def chunk_size(model: Model) -> int:
    """How many queries' scores fit the memory budget."""
    budget, most = (
        (SCORES_AT_ONCE, MOST_QUERIES) if model.device.type == "cpu" else (GPU_SCORES_AT_ONCE, GPU_MOST_QUERIES)
    )
    return min(most, max(FEWEST_QUERIES, budget // model.shape.entities))


@torch.no_grad()
def rank(model: Model, queries: Queries, progress: bool = False) -> pd.DataFrame:
    """Filtered ranks, a row for each position of each fact, in that order.

    In `rank`, ties count against the model. In `mean_tie_rank`, half of them do.
    """
    scorer, size = scorer_of(model), chunk_size(model)
    chunks = [slice(first, first + size) for first in range(0, len(queries.facts), size)]
    with tqdm(
        total=len(queries.facts), desc="ranking", unit="query", leave=False, disable=None if progress else True
    ) as bar:
        count = count_on_cpu if model.runs_compiled else count_on_device
        higher, tied = count(scorer, queries, chunks, model.device, bar.update)

    position = np.repeat(queries.position, np.diff(queries.target_starts))
    ranks = {"rank": 1.0 + higher + tied, "mean_tie_rank": 1 + higher + tied / 2}
    table = pd.DataFrame({"fact": queries.target_facts, "position": position, **ranks})
    return table.sort_values(["fact", "position"], ignore_index=True)
