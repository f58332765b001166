"""Weighing a query's proposals by their rules, and summing them up for each candidate."""

from typing import NamedTuple

import numpy as np

from reale.data.facts import Facts
from reale.kernels.compiler import Array, compiled, inner
from reale.rules.graph import Graph, Links
from reale.rules.hubs import follow_fully
from reale.rules.proposals import ROOM, Workspace, find_proposal, propose
from reale.rules.table import NONE, PLAIN, RuleTable, confidence, find_rule, net_counts

# A candidate's evidence. The first four columns of each group are by kind of rule.
BEST, TOTAL, TIMES = 0, 4, 8  # the highest confidence; the sum of -log(1 - confidence); the number of proposals
STRENGTH, RUNNER_UP, SUPPORT, BEST_SHARE, TOTAL_SHARE, EVIDENCE = range(12, 18)
CANDIDATES_AT_ONCE = 16 * ROOM


class Weights(NamedTuple):
    """For each of the latest query's proposals, its rule and that rule's confidence; for each rule, its uses."""

    rule: Array
    confidence: Array
    uses: Array


class Reach(NamedTuple):
    paths: bool
    hub_confidence: float  # a plain rule above this follows all of a hub's facts


class Search(NamedTuple):
    """What compiled code needs to weigh a query's proposals. Each thread has its own."""

    links: Links
    table: RuleTable
    reach: Reach
    work: Workspace
    weights: Weights


@inner
def weigh(table: RuleTable, work: Workspace, role: int, first: int, weights: Weights) -> None:
    for index in range(first, work.counts[0]):
        proposal = work.proposals[index]
        number = weights.rule[index] = table.places[find_rule(table, role, proposal.atom, proposal.second)]
        weights.confidence[index] = 0
        if number != NONE:
            rule = table.rules[number]
            if rule.exception and work.places[find_proposal(work, proposal.candidate, rule.exception, 0)] != NONE:
                weights.rule[index] = NONE
            else:
                weights.confidence[index] = confidence(*net_counts(rule))


@compiled
def weighed_proposals(search: Search, relation: int, query: Array, position: int, role: int) -> int:
    """Fill the search's proposals and their weights, and return how many there are. `uses` stays zero."""
    links, table, reach, work, weights = search
    sampled = propose(links, work, relation, query, position, reach.paths)
    weigh(table, work, role, 0, weights)
    for index in range(sampled):
        number = weights.rule[index]
        is_sure = work.proposals[index].kind == PLAIN and weights.confidence[index] > reach.hub_confidence
        # An exception is proposed from the sample too, so its absence beyond that would prove nothing.
        if is_sure and not weights.uses[number] and not table.rules[number].exception:
            weights.uses[number] = 1
            follow_fully(links, work, index, relation, query, position)
    for number in weights.rule[:sampled]:
        weights.uses[number] = 0
    weigh(table, work, role, sampled, weights)
    return work.counts[0]


@inner
def add_evidence(sums: Array, kind: int, times: int, confidence: float, support: int, rivals: int) -> None:
    sums[TIMES + kind] += times
    sums[BEST + kind] = max(sums[BEST + kind], confidence)
    sums[TOTAL + kind] -= np.log1p(-confidence)
    sums[RUNNER_UP] = max(sums[RUNNER_UP], min(sums[STRENGTH], confidence))
    if confidence > sums[STRENGTH]:
        sums[STRENGTH], sums[SUPPORT] = confidence, support
    sums[BEST_SHARE] = max(sums[BEST_SHARE], confidence / rivals)
    sums[TOTAL_SHARE] += confidence / rivals


@compiled
def _sum_evidence(
    search: Search, slot_of: Array, queries: tuple[Array, ...], counts: Array, candidates: Array, sums: Array
) -> int:
    """Fill `candidates` and `sums` for as many queries as surely fit, and return how many those are."""
    relation, entities, arity, position, role = queries
    table, work, weights, filled = search.table, search.work, search.weights, 0
    for query in range(len(relation)):
        if filled + ROOM > len(candidates):
            return query
        known, first = entities[query, : arity[query]], filled
        count = weighed_proposals(search, relation[query], known, position[query], role[query])
        for number in weights.rule[:count]:
            weights.uses[number] += 1  # NONE counts in a spare last place
        for index in range(count):
            proposal, number = work.proposals[index], weights.rule[index]
            if slot_of[proposal.candidate] == NONE:
                slot_of[proposal.candidate], candidates[filled] = filled, proposal.candidate
                for column in range(EVIDENCE):
                    sums[filled, column] = 0
                filled += 1
            support = 0 if number == NONE else table.rules[number].hits
            own = sums[slot_of[proposal.candidate]]
            add_evidence(own, proposal.kind, proposal.times, weights.confidence[index], support, weights.uses[number])
        for number in weights.rule[:count]:
            weights.uses[number] = 0
        for candidate in candidates[first:filled]:
            slot_of[candidate] = NONE
        counts[query] = filled - first
    return len(relation)


@compiled
def _pick_evidence(
    counts: Array, candidates: Array, sums: Array, slot_of: Array, shortlists: Array, picked: Array
) -> None:
    first = 0
    for query, count in enumerate(counts):
        for slot in range(first, first + count):
            slot_of[candidates[slot]] = slot
        for place, candidate in enumerate(shortlists[query]):
            for column in range(EVIDENCE if slot_of[candidate] >= first else 0):
                picked[query, place, column] = sums[slot_of[candidate], column]
        first += count


class Evidence(NamedTuple):
    """For the candidates that some rule proposes, query by query."""

    counts: Array  # [queries]
    candidates: Array
    sums: Array  # [candidates, EVIDENCE]

    @property
    def cells(self) -> tuple[Array, Array]:
        """Where the candidates are in a matrix of queries by entities."""
        return np.repeat(np.arange(len(self.counts)), self.counts), self.candidates

    @property
    def strength(self) -> Array:
        return self.sums[:, STRENGTH] + self.sums[:, RUNNER_UP].astype(float) / 10

    def of(self, shortlists: Array, entities: int) -> Array:
        """[queries, size] -> [queries, size, EVIDENCE], with zeros for those that no rule proposes."""
        picked = np.zeros((*shortlists.shape, EVIDENCE), np.float32)
        _pick_evidence(*self, np.full(entities, NONE, np.int64), shortlists, picked)
        return picked


class RuleSet:
    def __init__(self, graph: Graph, rules: Array, reach: Reach) -> None:
        self.graph, self.links, self.table, self.reach = graph, graph.links, RuleTable.of(rules, len(rules)), reach

    def search(self) -> Search:
        weights = Weights(np.zeros(ROOM, np.int32), np.zeros(ROOM), np.zeros(len(self.table.rules) + 1, np.int32))
        return Search(self.links, self.table, self.reach, Workspace.make(self.links), weights)

    def arrays(self, queries: Facts, position: Array) -> tuple[Array, ...]:
        """For compiled code: relation, entities, arity, position and role."""
        entities = np.ascontiguousarray(queries.entities, np.int32)
        role = self.graph.schema.role_at(queries.relation, position)
        return queries.relation.astype(np.int64), entities, queries.arity, position.astype(np.int64), role

    def evidence(self, queries: Facts, position: Array) -> Evidence:
        search, arrays, done = self.search(), self.arrays(queries, position), 0
        slot_of, counts = np.full(self.graph.entity_count, NONE, np.int32), np.zeros(len(queries), np.int64)
        parts: list[list[Array]] = []
        while not parts or done < len(queries):
            room = np.empty(CANDIDATES_AT_ONCE, np.int64), np.empty((CANDIDATES_AT_ONCE, EVIDENCE), np.float32)
            rest, own_counts = tuple(array[done:] for array in arrays), counts[done:]
            done += _sum_evidence(search, slot_of, rest, own_counts, *room)
            parts.append([array[: own_counts.sum()] for array in room])
        return Evidence(counts, *(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))

    def proposals(self, search: Search, relation: int, entities: Array, position: int) -> tuple[Array, ...]:
        """One query's proposals that have a rule, those rules' numbers, and their confidences."""
        role, weights = self.graph.schema.role_at(relation, position), search.weights
        count = weighed_proposals(search, relation, np.ascontiguousarray(entities, np.int32), position, role)
        has_rule = np.flatnonzero(weights.rule[:count] != NONE)
        return search.work.proposals[has_rule], weights.rule[has_rule], weights.confidence[has_rule]
