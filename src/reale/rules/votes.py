"""How the other facts vote on a known fact. No embedding takes part, since it has learned the fact itself.

vote(x) = the most, over the rules that propose x, of confidence · (facts behind x) / (1 + facts behind its favourite)
"""

from typing import NamedTuple

import numpy as np

from reale.data.queries import Queries
from reale.kernels.compiler import Array, compiled
from reale.kernels.threads import in_threads
from reale.rules.evidence import RuleSet, Search, weighed_proposals
from reale.rules.table import NONE, confidence, net_counts

QUERIES_AT_ONCE = 2048


class Votes(NamedTuple):
    own: Array  # for each target
    rival: Array  # for each query: the best entity that is no known answer, or NONE
    rival_vote: Array
    all_rivals: Array  # the sum of their votes


@compiled
def _count(
    search: Search,
    asked: tuple[Array, ...],
    spans: tuple[Array, ...],
    rows: tuple[int, int],
    tally: Array,
    votes: Votes,
) -> None:
    """`tally` is [2, entities] of zeros: the votes, and a mark on the known answers."""
    (relation, entities, arity, position, role), (target_starts, targets, answer_starts, answers) = asked, spans
    proposals, numbers, most = search.work.proposals, search.weights.rule, search.weights.uses
    for query in range(rows[0], rows[1]):
        count = weighed_proposals(
            search, relation[query], entities[query, : arity[query]], position[query], role[query]
        )
        for answer in answers[answer_starts[query] : answer_starts[query + 1]]:
            tally[1, answer] = 1
        for index in range(count):
            most[numbers[index]] = max(most[numbers[index]], proposals[index].times)
        for index in range(count):
            if numbers[index] != NONE:
                candidate, (hits, tries) = proposals[index].candidate, net_counts(search.table.rules[numbers[index]])
                share, own_hit = proposals[index].times / (1 + most[numbers[index]]), tally[1, candidate]
                tally[0, candidate] = max(tally[0, candidate], share * confidence(hits - own_hit, tries - own_hit))
        for target in range(target_starts[query], target_starts[query + 1]):
            votes.own[target] = tally[0, targets[target]]
        for index in range(count):
            candidate = proposals[index].candidate
            if not tally[1, candidate]:
                votes.all_rivals[query] += tally[0, candidate]
                if tally[0, candidate] > votes.rival_vote[query]:
                    votes.rival[query], votes.rival_vote[query] = candidate, tally[0, candidate]
            tally[0, candidate] = most[numbers[index]] = 0
        for answer in answers[answer_starts[query] : answer_starts[query + 1]]:
            tally[1, answer] = 0


def count_votes(rule_set: RuleSet, queries: Queries) -> Votes:
    count, asked = len(queries.facts), rule_set.arrays(queries.facts, queries.position)
    votes = Votes(np.zeros(len(queries.targets)), np.full(count, NONE), np.zeros(count), np.zeros(count))
    spans = tuple(part.astype(np.int64) for part in (queries.target_starts, queries.targets, *queries[-2:]))

    def count_from(first: int) -> None:
        rows, tally = (first, min(count, first + QUERIES_AT_ONCE)), np.zeros((2, rule_set.graph.entity_count))
        _count(rule_set.search(), asked, spans, rows, tally, votes)

    list(in_threads(count_from, range(0, count, QUERIES_AT_ONCE)))
    return votes
