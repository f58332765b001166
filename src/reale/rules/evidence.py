"""Weighing a query's proposals by their rules, and summing them up for each candidate."""

from typing import NamedTuple

import numpy as np

from reale.data.facts import Facts
from reale.kernels.compiler import compiled, inner
from reale.rules import mining as m
from reale.rules import proposals as p
from reale.rules.graph import Graph, Links

# A candidate's evidence. The first four columns of each group are by kind of rule.
BEST, TOTAL, TIMES = 0, 4, 8  # the highest confidence; the sum of -log(1 - confidence); the number of proposals
STRENGTH, RUNNER_UP, SUPPORT, BEST_SHARE, TOTAL_SHARE, PRIOR, EVIDENCE = range(12, 19)


class Weights(NamedTuple):
    """For each of the latest query's proposals, its rule and that rule's confidence; for each rule, its uses."""

    rule: np.ndarray
    confidence: np.ndarray
    uses: np.ndarray


@compiled
def weigh(table: m.RuleTable, work: p.Workspace, role: int, count: int, weights: Weights) -> None:
    for index in range(count):
        proposal = work.proposals[index]
        number = weights.rule[index] = table.places[m.find_rule(table, role, proposal[p.ATOM], proposal[p.SECOND])]
        weights.confidence[index] = 0
        if number != p.NONE:
            rule = table.rules[number]
            if rule[m.EXCEPTION] and work.places[p.find(work, proposal[p.CANDIDATE], rule[m.EXCEPTION], 0)] != p.NONE:
                weights.rule[index] = p.NONE
            else:
                hits, proposals = rule[m.HITS] - rule[m.EXCEPTED_HITS], rule[m.PROPOSALS] - rule[m.EXCEPTED]
                weights.confidence[index] = hits / (proposals + m.PRIOR_MISSES)


@inner
def add_evidence(sums: np.ndarray, kind: int, times: int, confidence: float, support: int, rivals: int) -> None:
    sums[TIMES + kind] += times
    sums[BEST + kind] = max(sums[BEST + kind], confidence)
    sums[TOTAL + kind] -= np.log1p(-confidence)
    sums[RUNNER_UP] = max(sums[RUNNER_UP], min(sums[STRENGTH], confidence))
    if confidence > sums[STRENGTH]:
        sums[STRENGTH], sums[SUPPORT] = confidence, support
    sums[BEST_SHARE] = max(sums[BEST_SHARE], confidence / rivals)
    sums[TOTAL_SHARE] += confidence / rivals


@inner
def keep_best(chances: np.ndarray, best: np.ndarray) -> None:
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
    links: Links,
    work: p.Workspace,
    table: m.RuleTable,
    weights: Weights,
    sums: np.ndarray,
    slot_of: np.ndarray,
    queries: tuple[np.ndarray, ...],
    paths: bool,
    power: int,
    chances: np.ndarray,
    shortlists: np.ndarray,
    evidence: np.ndarray,
) -> None:
    relation, entities, arity, position = queries
    for query in range(len(relation)):
        count = p.propose(links, work, relation[query], entities[query, : arity[query]], position[query], paths)
        weigh(table, work, relation[query] * links.entities.shape[1] + position[query], count, weights)
        for number in weights.rule[:count]:
            weights.uses[number] += 1  # NONE counts in a spare last place
        for index in range(count):
            proposal, number = work.proposals[index], weights.rule[index]
            if slot_of[proposal[p.CANDIDATE]] == p.NONE:
                slot_of[proposal[p.CANDIDATE]] = index
                for column in range(EVIDENCE):
                    sums[index, column] = 0
                sums[index, PRIOR] = chances[query, proposal[p.CANDIDATE]]
            support = 0 if number == p.NONE else table.rules[number, m.HITS]
            own = sums[slot_of[proposal[p.CANDIDATE]]]
            add_evidence(
                own, proposal[p.KIND], proposal[p.TIMES], weights.confidence[index], support, weights.uses[number]
            )
        for index in range(count):
            weights.uses[weights.rule[index]] = 0
            if slot_of[work.proposals[index, p.CANDIDATE]] == index and sums[index, PRIOR] > 0:
                strength = sums[index, STRENGTH] + sums[index, RUNNER_UP] / 10
                chances[query, work.proposals[index, p.CANDIDATE]] += strength**power

        if shortlists.shape[1]:
            keep_best(chances[query], shortlists[query])
        for place, candidate in enumerate(shortlists[query]):
            evidence[query, place, PRIOR] = chances[query, candidate]
            for column in range(EVIDENCE if slot_of[candidate] != p.NONE else 0):
                evidence[query, place, column] = sums[slot_of[candidate], column]
        for index in range(count):
            slot_of[work.proposals[index, p.CANDIDATE]] = p.NONE


class RuleSet:
    def __init__(self, graph: Graph, rules: np.ndarray, paths: bool) -> None:
        self.graph, self.table, self.paths = graph, m.RuleTable.of(rules, len(rules)), paths

    def _scratch(self) -> tuple[p.Workspace, Weights]:
        rule, uses = np.zeros(p.MOST_PROPOSALS, np.int32), np.zeros(len(self.table.rules) + 1, np.int32)
        return p.Workspace.make(self.graph.links), Weights(rule, np.zeros(p.MOST_PROPOSALS), uses)

    def apply(
        self, queries: Facts, position: np.ndarray, chances: np.ndarray, size: int = 0, power: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add a power of the rules' strength to each of `chances` [queries, entities] that is above 0.

        Returns the `size` best candidates [queries, size], and their evidence [queries, size, EVIDENCE].
        """
        (work, weights), links = self._scratch(), self.graph.links
        shortlists, evidence = (
            np.zeros((len(queries), size), np.int64),
            np.zeros((len(queries), size, EVIDENCE), np.float32),
        )
        sums, slot_of = np.zeros((p.MOST_PROPOSALS, EVIDENCE), np.float32), np.full(len(links.degree), p.NONE, np.int32)
        arrays = (
            queries.relation.astype(np.int64),
            np.ascontiguousarray(queries.entities, np.int32),
            queries.arity,
            position.astype(np.int64),
        )
        _apply_rules(
            links, work, self.table, weights, sums, slot_of, arrays, self.paths, power, chances, shortlists, evidence
        )
        return shortlists, evidence

    def proposals(
        self, relation: int, entities: np.ndarray, position: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One query's proposals that have a rule, those rules' numbers, and their confidences."""
        work, weights = self._scratch()
        count = p.propose(
            self.graph.links, work, relation, np.ascontiguousarray(entities, np.int32), position, self.paths
        )
        weigh(self.table, work, relation * self.graph.width + position, count, weights)
        has_rule = np.flatnonzero(weights.rule[:count] != p.NONE)
        return work.proposals[has_rule], weights.rule[has_rule], weights.confidence[has_rule]
