"""The one evaluator. A predictor scores every candidate, and the true score is read from that same row."""

import pandas as pd
from tqdm import tqdm

from reale.backends.counting import Scorer
from reale.data.queries import Queries


def rank(scorer: Scorer, queries: Queries, progress: bool = False) -> pd.DataFrame:
    """Filtered ranks, a row for each position of each fact, in that order.

    In `rank`, ties count against the model. In `mean_tie_rank`, half of them do.
    """
    is_hidden = None if progress else True
    with tqdm(total=len(queries.facts), desc="ranking", unit="query", leave=False, disable=is_hidden) as bar:
        higher, tied = scorer.count_rivals(scorer, queries, bar.update)
    ranks = {"rank": 1.0 + higher + tied, "mean_tie_rank": 1 + higher + tied / 2}
    table = pd.DataFrame({"fact": queries.target_facts, "position": queries.target_positions, **ranks})
    return table.sort_values(["fact", "position"], ignore_index=True)
