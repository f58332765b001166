"""The distinct queries that a set of facts poses, and the known answers to each."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Facts, first_rows, row_ids, sorted_set


class Queries(NamedTuple):
    """Query q owns `targets[target_starts[q] : target_starts[q + 1]]`, and likewise `answers`.

    Queries are sorted by arity, relation and position, so that a model can share work between neighbours.
    """

    facts: Facts  # for each query, a fact that poses it
    position: np.ndarray
    target_starts: np.ndarray
    targets: np.ndarray  # the entities to rank
    target_facts: np.ndarray  # the fact that each target comes from
    answer_starts: np.ndarray
    answers: np.ndarray  # every entity known to answer the query, once


def pose_queries(facts: Facts, known: Facts) -> Queries:
    """Open each position of each of `facts` in turn. Both `facts` and `known` supply the known answers."""
    everything = Facts.concatenate([facts, known[np.isin(known.relation, facts.relation)]])
    fact, position = np.nonzero(everything.entities != ABSENT)
    entity = everything.entities[fact, position]
    query = _query_ids(everything, fact, position)

    # `facts` come first, and so do the numbers of their queries.
    posed = int(facts.arity.sum())
    first = first_rows(query[:posed])
    order = np.lexsort((position[first], facts.relation[fact[first]], facts.arity[fact[first]]))
    first, place = first[order], np.argsort(order)
    relevant = query < len(first)
    query, entity = place[query[relevant]], entity[relevant]

    by_query = np.argsort(query[:posed], kind="stable")
    answered, answers = np.divmod(sorted_set((query << 32) + entity), 1 << 32)
    bounds = np.arange(len(first) + 1)
    return Queries(
        facts=facts[fact[first]],
        position=position[first],
        target_starts=np.searchsorted(query[by_query], bounds),
        targets=entity[by_query],
        target_facts=fact[by_query],
        answer_starts=np.searchsorted(answered, bounds),
        answers=answers,
    )


def known_answers(facts: Facts, position: np.ndarray, known: Facts) -> tuple[np.ndarray, np.ndarray]:
    """Fact f with `position[f]` open is answered by `answers[starts[f] : starts[f + 1]]`. Returns starts, answers."""
    known = known[np.isin(known.relation, facts.relation)]
    fact, place = np.nonzero(known.entities != ABSENT)
    ids = _query_ids(Facts.concatenate([facts, known]), np.r_[: len(facts), len(facts) + fact], np.r_[position, place])
    asked = pd.DataFrame({"id": ids[: len(facts)], "query": range(len(facts))})
    pairs = asked.merge(pd.DataFrame({"id": ids[len(facts) :], "answer": known.entities[fact, place]})).sort_values(
        "query"
    )
    return np.searchsorted(pairs["query"], np.arange(len(facts) + 1)), pairs["answer"].to_numpy()


def _query_ids(facts: Facts, fact: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Equal numbers where opening these positions of these facts gives the same query."""
    others = (np.where(position == i, ABSENT, column[fact]) for i, column in enumerate(facts.entities.T))
    return row_ids(chain([facts.relation[fact], position], others))
