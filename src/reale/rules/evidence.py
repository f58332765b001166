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
STRENGTH, RUNNER_UP, SUPPORT, BEST_SHARE, TOTAL_SHARE, PRIOR, EVIDENCE = range(12, 19)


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


@inner
def keep_best(chances: Array, best: Array) -> None:
    """Fill `best` with the candidates of the highest chances, in order. Of equals, the first come first."""
    count, bar = 0, np.float32(-1)
    for candidate in range(len(chances)):
        if chances[candidate] > bar:
            place = min(count, len(best) - 1)
            while place and chances[best[place - 1]] < chances[candidate]:
                best[place] = best[place - 1]
                place -= 1
            best[place], count = candidate, count + 1
            if count >= len(best):
                bar = chances[best[-1]]


@compiled
def _apply_rules(
    search: Search,
    scratch: tuple[Array, Array],
    queries: tuple[Array, ...],
    power: int,
    chances: Array,
    shortlists: Array,
    evidence: Array,
) -> None:
    (sums, slot_of), (relation, entities, arity, position, role) = scratch, queries
    table, work, weights = search.table, search.work, search.weights
    for query in range(len(relation)):
        known = entities[query, : arity[query]]
        count = weighed_proposals(search, relation[query], known, position[query], role[query])
        for number in weights.rule[:count]:
            weights.uses[number] += 1  # NONE counts in a spare last place
        for index in range(count):
            proposal, number = work.proposals[index], weights.rule[index]
            if slot_of[proposal.candidate] == NONE:
                slot_of[proposal.candidate] = index
                for column in range(EVIDENCE):
                    sums[index, column] = 0
                sums[index, PRIOR] = chances[query, proposal.candidate]
            support = 0 if number == NONE else table.rules[number].hits
            own = sums[slot_of[proposal.candidate]]
            add_evidence(own, proposal.kind, proposal.times, weights.confidence[index], support, weights.uses[number])
        for index in range(count):
            weights.uses[weights.rule[index]] = 0
            if slot_of[work.proposals[index].candidate] == index and sums[index, PRIOR] > 0:
                strength = sums[index, STRENGTH] + sums[index, RUNNER_UP] / 10
                chances[query, work.proposals[index].candidate] += strength**power

        if shortlists.shape[1]:
            keep_best(chances[query], shortlists[query])
        for place, candidate in enumerate(shortlists[query]):
            evidence[query, place, PRIOR] = chances[query, candidate]
            for column in range(EVIDENCE if slot_of[candidate] != NONE else 0):
                evidence[query, place, column] = sums[slot_of[candidate], column]
        for index in range(count):
            slot_of[work.proposals[index].candidate] = NONE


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

    def apply(
        self, queries: Facts, position: Array, chances: Array, size: int = 0, power: int = 1
    ) -> tuple[Array, Array]:
        """Add a power of the rules' strength to each of `chances` [queries, entities] that is above 0.

        Returns the `size` best candidates [queries, size], and their evidence [queries, size, EVIDENCE].
        """
        shape = len(queries), size
        shortlists, evidence = np.zeros(shape, np.int64), np.zeros((*shape, EVIDENCE), np.float32)
        scratch = np.empty((ROOM, EVIDENCE), np.float32), np.full(chances.shape[1], NONE, np.int32)
        _apply_rules(self.search(), scratch, self.arrays(queries, position), power, chances, shortlists, evidence)
        return shortlists, evidence

    def proposals(self, search: Search, relation: int, entities: Array, position: int) -> tuple[Array, ...]:
        """One query's proposals that have a rule, those rules' numbers, and their confidences."""
        role, weights = self.graph.schema.role_at(relation, position), search.weights
        count = weighed_proposals(search, relation, np.ascontiguousarray(entities, np.int32), position, role)
        has_rule = np.flatnonzero(weights.rule[:count] != NONE)
        return search.work.proposals[has_rule], weights.rule[has_rule], weights.confidence[has_rule]
