"""Counting how often each rule's proposals are right, over the training queries.

Each training fact is asked in turn without itself, and the query's other answers count neither for nor against.
"""

import numpy as np
import pandas as pd

from reale.kernels.compiler import Array, compiled
from reale.rules.atoms import FREE, KNOWN, WIDEST, covers, relation_of, term_at, terms_of
from reale.rules.graph import Graph, Links
from reale.rules.proposals import Workspace, propose
from reale.rules.table import NONE, PAIR, PLAIN, RULE, RuleTable, confidence, find_rule

LEAST_CONFIDENCE, LEAST_EXPECTED_HITS = 0.001, 5
QUERIES_FOR_A_ROLE, MOST_QUERIES, MOST_RULES = 5000, 300_000, 2**21


@compiled
def _count(
    links: Links,
    work: Workspace,
    table: RuleTable,
    queries: Array,
    answers: Array,
    is_answer: Array,
    paths: bool,
    collects: bool,
) -> int:
    """The first pass `collects` the rules that are ever right, and returns their number. The second counts."""
    used = 0
    for query in queries:
        role, fact, position, start, end = query[0], query[1], query[2], query[3], query[4]
        relation, arity = np.int64(links.relation[fact]), links.arity[fact]
        for answer in answers[start:end]:
            is_answer[answer] = True
        for index in range(propose(links, work, relation, links.entities[fact, :arity], position, paths)):
            proposal = work.proposals[index]
            is_hit, atom, kind = is_answer[proposal.candidate], proposal.atom, proposal.kind
            if collects and not (is_hit or (kind == PAIR and covers(atom, arity, position))):
                continue
            place = find_rule(table, role, atom, proposal.second)
            if table.places[place] != NONE:
                if not collects:
                    table.rules[table.places[place]].hits += is_hit
                    table.rules[table.places[place]].proposals += 1 if is_hit else end - start
            elif collects and used < (len(table.rules) if kind == PLAIN else len(table.rules) * 3 // 4):
                rule = table.rules[used]
                rule.role, rule.atom, rule.second, rule.kind = role, atom, proposal.second, kind
                table.places[place] = used
                used += 1
        for answer in answers[start:end]:
            is_answer[answer] = False
    return used


def mine(graph: Graph, paths: bool) -> Array:
    """The rules, as an array of `RULE`."""
    queries, work, answers = _training_queries(graph), Workspace.make(graph.links), graph.by_query[1].entity
    table = RuleTable.of(np.zeros(min(MOST_RULES, 1000 + 50 * len(queries)), RULE), 0)
    arguments = graph.links, work, table, queries, answers, np.zeros(graph.entity_count, bool), paths
    rules = table.rules[: _count(*arguments, True)]
    _count(*arguments, False)
    _add_exceptions(rules, np.array(graph.schema.arities))
    # The other kinds are so many that one hit is mostly chance.
    is_useful = rules["hits"] >= np.where(rules["kind"] == PLAIN, 1, 2)
    return rules[is_useful & (confidence(rules["hits"], rules["proposals"]) >= LEAST_CONFIDENCE)]


def _training_queries(graph: Graph) -> Array:
    """A sample of the distinct queries, each as a role, a fact, a position, and the span of its answers."""
    hashes, slots = graph.by_query
    _, starts, sizes = np.unique(hashes, return_index=True, return_counts=True)
    queries = np.c_[slots.role[starts], slots.fact[starts], slots.position[starts], starts, starts + sizes]
    queries = np.random.default_rng(0).permutation(queries)
    turn = pd.Series(queries[:, 0]).groupby(queries[:, 0]).cumcount().to_numpy()
    order = np.argsort(turn, kind="stable")  # small roles are served first
    return queries[order[turn[order] < QUERIES_FOR_A_ROLE][:MOST_QUERIES]]


def _add_exceptions(rules: Array, arities: Array) -> None:
    """Where a second atom nearly always makes a good rule wrong, the rule becomes their difference."""
    table = pd.DataFrame(rules[["role", "atom", "second", "hits", "proposals"]])
    pairs = table[(rules["kind"] == PAIR) & (terms_of(rules["atom"]) >> KNOWN == terms_of(rules["second"]) >> KNOWN)]
    pairs = pd.concat([pairs, pairs.rename(columns={"atom": "second", "second": "atom"})])
    second = pairs["second"].to_numpy()  # it must have no free position, or its absence would prove nothing
    pairs = pairs[sum(term_at(second, place) != FREE for place in range(WIDEST)) == arities[relation_of(second)]]
    plain = table[rules["kind"] == PLAIN].drop(columns="second").reset_index()
    both = plain.merge(pairs, on=["role", "atom"], suffixes=("", "_of_pair"))
    expected = confidence(both["hits"], both["proposals"]) * both["proposals_of_pair"]
    both = both[(expected >= LEAST_EXPECTED_HITS) & (both["hits_of_pair"] <= expected / 10)]
    best = both.sort_values("proposals_of_pair", kind="stable").drop_duplicates("index", keep="last")
    columns = {"exception": "second", "excepted_hits": "hits_of_pair", "excepted_proposals": "proposals_of_pair"}
    for field, column in columns.items():
        rules[field][best["index"]] = best[column]
