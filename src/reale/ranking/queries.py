"""The distinct queries that a set of facts poses, and the known answers to each."""

from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, first_rows, row_ids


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
    others = (np.where(position == i, ABSENT, column[fact]) for i, column in enumerate(everything.entities.T))
    query = row_ids([everything.relation[fact], position, *others])

    # `facts` come first, and so do the numbers of their queries.
    posed = int(facts.arity.sum())
    first = first_rows(query[:posed])
    order = np.lexsort((position[first], facts.relation[fact[first]], facts.arity[fact[first]]))
    first, place = first[order], np.argsort(order)
    relevant = query < len(first)
    query, entity = place[query[relevant]], entity[relevant]

    by_query = np.argsort(query[:posed], kind="stable")
    answered, answers = np.divmod(np.unique((query << 32) + entity), 1 << 32)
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
