"""Counting how often each rule's proposals are right, over the training queries.

Each training fact is asked in turn without itself, and the query's other answers count neither for nor against.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from reale.kernels.compiler import compiled, inner
from reale.kernels.functions import noise_key
from reale.rules import proposals as p
from reale.rules.atoms import FREE, KNOWN, WIDEST, covers, relation_of, term_at, terms_of
from reale.rules.graph import Graph, Links

# Columns of a rule. With an EXCEPTION, the rule is the difference of its atom and that one, and the last two
# columns count the proposals that the exception takes away.
ROLE, ATOM, SECOND, KIND, HITS, PROPOSALS, EXCEPTION, EXCEPTED_HITS, EXCEPTED, COLUMNS = range(10)
PRIOR_MISSES = 5
LEAST_CONFIDENCE = 0.001
QUERIES_FOR_A_ROLE, MOST_QUERIES, MOST_RULES = 5000, 300_000, 2**21


class RuleTable(NamedTuple):
    rules: np.ndarray
    places: np.ndarray  # a hash set of the rows in use

    @classmethod
    def of(cls, rules: np.ndarray, used: int) -> "RuleTable":
        table = cls(rules, np.full(2 ** (len(rules).bit_length() + 1), p.NONE, np.int32))
        _index(table, used)
        return table


def confidence(hits: np.ndarray, proposals: np.ndarray) -> np.ndarray:
    return hits / (proposals + PRIOR_MISSES)


@inner
def find_rule(table: RuleTable, role: int, atom: int, second: int) -> int:
    """The place in the set where this rule is, or would go."""
    place = noise_key(atom * 31 + second, role) & (len(table.places) - 1)
    while table.places[place] != p.NONE:
        rule = table.rules[table.places[place]]
        if rule[ROLE] == role and rule[ATOM] == atom and rule[SECOND] == second:
            break
        place = (place + 1) & (len(table.places) - 1)
    return place


@compiled
def _index(table: RuleTable, used: int) -> None:
    for index in range(used):
        table.places[
            find_rule(table, table.rules[index, ROLE], table.rules[index, ATOM], table.rules[index, SECOND])
        ] = index


@compiled
def _count(
    links: Links,
    work: p.Workspace,
    table: RuleTable,
    queries: np.ndarray,
    answers: np.ndarray,
    is_answer: np.ndarray,
    paths: bool,
    collects: bool,
) -> int:
    """The first pass `collects` the rules that are ever right, and returns their number. The second counts."""
    used = 0
    for query in range(len(queries)):
        fact, position, start, end = queries[query, 0], queries[query, 1], queries[query, 2], queries[query, 3]
        relation, arity = np.int64(links.relation[fact]), links.arity[fact]
        role = relation * links.entities.shape[1] + position
        for answer in answers[start:end]:
            is_answer[answer] = True
        for index in range(p.propose(links, work, relation, links.entities[fact, :arity], position, paths)):
            proposal = work.proposals[index]
            is_hit, atom, kind = is_answer[proposal[p.CANDIDATE]], proposal[p.ATOM], proposal[p.KIND]
            if collects and not (is_hit or (kind == p.PAIR and covers(atom, arity, position))):
                continue
            place = find_rule(table, role, atom, proposal[p.SECOND])
            if table.places[place] != p.NONE:
                if not collects:
                    table.rules[table.places[place], HITS] += is_hit
                    table.rules[table.places[place], PROPOSALS] += 1 if is_hit else end - start
            elif collects and used < (len(table.rules) if kind == p.PLAIN else len(table.rules) * 3 // 4):
                rule = table.rules[used]
                rule[ROLE], rule[ATOM], rule[SECOND], rule[KIND] = role, atom, proposal[p.SECOND], kind
                table.places[place] = used
                used += 1
        for answer in answers[start:end]:
            is_answer[answer] = False
    return used


def mine(graph: Graph, paths: bool) -> np.ndarray:
    """The rules, as rows of the columns above."""
    queries, work = _training_queries(graph), p.Workspace.make(graph.links)
    table = RuleTable.of(np.zeros((min(MOST_RULES, 1000 + 50 * len(queries)), COLUMNS), np.int64), 0)
    arguments = graph.links, work, table, queries, graph.answers, np.zeros(graph.entity_count, bool), paths
    rules = table.rules[: _count(*arguments, True)]
    _count(*arguments, False)
    _add_exceptions(rules, graph)
    # The other kinds are so many that one hit is mostly chance.
    is_useful = rules[:, HITS] >= np.where(rules[:, KIND] == p.PLAIN, 1, 2)
    return rules[is_useful & (confidence(rules[:, HITS], rules[:, PROPOSALS]) >= LEAST_CONFIDENCE)]


def _training_queries(graph: Graph) -> np.ndarray:
    """A sample of the distinct queries, each as a fact, a position, and the span of its answers."""
    _, starts, sizes = np.unique(graph.hashes, return_index=True, return_counts=True)
    queries = np.c_[graph.answer_facts[starts], graph.answer_positions[starts], starts, starts + sizes]
    queries = np.random.default_rng(0).permutation(queries)
    role = pd.Series(graph.roles(graph.facts.relation[queries[:, 0]], queries[:, 1]))
    turn = role.groupby(role).cumcount().to_numpy()
    order = np.argsort(turn, kind="stable")  # small roles are served first
    return queries[order[turn[order] < QUERIES_FOR_A_ROLE][:MOST_QUERIES]]


def _add_exceptions(rules: np.ndarray, graph: Graph) -> None:
    """Where a second atom nearly always makes a good rule wrong, the rule becomes their difference."""
    names = {ROLE: "role", ATOM: "atom", SECOND: "other", HITS: "hits", PROPOSALS: "proposals"}
    table = pd.DataFrame(rules[:, list(names)], columns=list(names.values()))
    pairs = table[rules[:, KIND] == p.PAIR]
    pairs = pairs[terms_of(pairs["atom"].to_numpy()) >> KNOWN == terms_of(pairs["other"].to_numpy()) >> KNOWN]
    pairs = pd.concat([pairs, pairs.rename(columns={"atom": "other", "other": "atom"})])
    arities = pd.Series(graph.facts.arity).groupby(graph.facts.relation).first()
    other = pairs["other"].to_numpy()  # it must have no free position, or its absence would prove nothing
    pairs = pairs[
        sum(term_at(other, place) != FREE for place in range(WIDEST)) == arities[relation_of(other)].to_numpy()
    ]
    both = (
        table[rules[:, KIND] == p.PLAIN]
        .drop(columns="other")
        .reset_index()
        .merge(pairs, on=["role", "atom"], suffixes=("", "_of_pair"))
    )
    expected = confidence(both["hits"], both["proposals"]) * both["proposals_of_pair"]
    best = both[(expected >= PRIOR_MISSES) & (both["hits_of_pair"] <= expected / 10)].sort_values(
        "proposals_of_pair", kind="stable"
    )
    best = best.drop_duplicates("index", keep="last")
    rules[best["index"], EXCEPTION:] = best[["other", "hits_of_pair", "proposals_of_pair"]]
