"""The known facts that the rest of the data contradicts."""

import numpy as np
import pandas as pd

from reale.data.queries import pose_queries
from reale.rules.evidence import RuleSet
from reale.rules.table import NONE
from reale.rules.votes import count_votes
from reale.runs.answers import explanations
from reale.runs.run import Run


def audit(run: Run, rule_set: RuleSet, top: int | None) -> pd.DataFrame:
    """A fact's score is that of its worst position: the vote for its own entity, minus that for the best other.

    Where a query has several known answers, another may be one more, so its vote is divided among them.
    """
    vocabulary, facts = run.dataset.vocabulary, run.known.distinct()
    queries = pose_queries(facts, facts[:0], vocabulary)
    votes, query = count_votes(rule_set, queries), queries.target_queries
    scores = votes.own - (votes.rival_vote / np.diff(queries.answer_starts))[query]
    order = np.argsort(scores, kind="stable")
    order = order[votes.rival[query[order]] != NONE]
    worst = order[np.sort(np.unique(queries.target_facts[order], return_index=True)[1])[:top]]

    doubted, position, rival = (
        facts[queries.target_facts[worst]],
        queries.target_positions[worst],
        votes.rival[query[worst]],
    )
    table = pd.DataFrame({"fact": vocabulary.labels_of(doubted), "position": position + 1})
    doubted.entities[np.arange(len(worst)), position] = rival
    suggestions = [vocabulary.entities[entity] for entity in rival]
    return table.assign(
        suggestion=suggestions, score=scores[worst], reasons=explanations(run, doubted, position)["reasons"]
    )
