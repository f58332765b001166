"""The distinct queries that a set of facts poses, and the known answers to each."""

from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, Vocabulary, first_rows, row_ids
from reale.data.index import FactIndex, query_keys


class Queries(NamedTuple):
    """Query q owns `targets[target_starts[q] : target_starts[q + 1]]`, and likewise `answers`.

    Queries are sorted by arity, relation and position, so that a model can share work between neighbours.
    """

    facts: Facts  # for each query, a fact that poses it
    position: np.ndarray
    target_starts: np.ndarray
    targets: np.ndarray  # the entities to rank
    target_facts: np.ndarray  # the fact that each target comes from
    target_positions: np.ndarray
    answer_starts: np.ndarray
    answers: np.ndarray  # every entity known to answer the query, once

    @property
    def target_queries(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.facts)), np.diff(self.target_starts))


def pose_queries(facts: Facts, known: Facts, vocabulary: Vocabulary) -> Queries:
    """Open each filled position of each of `facts` in turn. Both `facts` and `known` supply the known answers."""
    fact, position = np.nonzero(facts.entities != ABSENT)
    query = row_ids(query_keys(facts[fact], position, vocabulary.schema))
    first = first_rows(query)
    order = np.lexsort((position[first], facts.relation[fact[first]], facts.arity[fact[first]]))
    first, query = first[order], np.argsort(order)[query]

    by_query, bounds = np.argsort(query, kind="stable"), np.arange(len(first) + 1)
    index = FactIndex.for_queries(facts, Facts.concatenate([facts, known]), vocabulary)
    answered, answers = index.answers(facts[fact[first]], position[first])
    targets = facts.entities[fact, position][by_query], fact[by_query], position[by_query]
    target_starts, answer_starts = np.searchsorted(query[by_query], bounds), np.searchsorted(answered, bounds)
    return Queries(facts[fact[first]], position[first], target_starts, *targets, answer_starts, answers)
