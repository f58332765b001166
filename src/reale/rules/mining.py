"""Counting how often each rule's proposals are right, over the training queries.

Each training fact is asked in turn without itself, and the query's other answers count neither for nor against.
"""

from contextlib import closing
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.threads import in_threads
from reale.rules.atoms import FREE, KNOWN, WIDEST, covers, relation_of, term_at, terms_of
from reale.rules.graph import Graph, Links
from reale.rules.proposals import Workspace, propose
from reale.rules.table import NONE, PAIR, PLAIN, RULE, RuleTable, confidence, find_rule

LEAST_CONFIDENCE, LEAST_EXPECTED_HITS = 0.001, 5
QUERIES_FOR_A_ROLE, MOST_QUERIES, MOST_RULES = 5000, 300_000, 2**21
# Queries are asked only until they have made so many proposals, so that dense data costs what its size warrants.
PROPOSALS_FOR_A_FACT, FEWEST_PROPOSALS, MOST_PROPOSALS = 5000, 50_000_000, 400_000_000
QUERIES_AT_ONCE, RULES_AT_ONCE, COUNTING_PARTS = 512, 2**18, 16


@inner
def insert(table: RuleTable, used: int, role: int, found: Any) -> int:
    """Add a rule that is new, if there is room. Returns how many are in use."""
    place, room = find_rule(table, role, found.atom, found.second), len(table.rules)
    if table.places[place] != NONE or used >= (room if found.kind == PLAIN else room * 3 // 4):
        return used
    rule = table.rules[used]
    rule.role, rule.atom, rule.second, rule.kind, table.places[place] = role, found.atom, found.second, found.kind, used
    return used + 1


@compiled
def _merge(table: RuleTable, used: int, rules: Array) -> int:
    for rule in rules:
        used = insert(table, used, rule.role, rule)
    return used


@compiled
def _ask(
    links: Links,
    work: Workspace,
    table: RuleTable,
    queries: Array,
    answers: Array,
    is_answer: Array,
    paths: bool,
    counts: Array,
) -> tuple[int, int]:
    """Add each rule's hits and proposals to `counts` or, if that is empty, collect the rules that are ever right.

    Returns the numbers of rules collected and of proposals made.
    """
    used = made = 0
    for query in queries:
        role, fact, position, start, end = query[0], query[1], query[2], query[3], query[4]
        relation, arity = np.int64(links.relation[fact]), links.arity[fact]
        for answer in answers[start:end]:
            is_answer[answer] = True
        made += propose(links, work, relation, links.entities[fact, :arity], position, paths)
        for proposal in work.proposals[: work.counts[0]]:
            is_hit = is_answer[proposal.candidate]
            if len(counts):
                number = table.places[find_rule(table, role, proposal.atom, proposal.second)]
                counts[number, 0] += is_hit  # NONE counts in a spare last row
                counts[number, 1] += 1 if is_hit else end - start
            elif is_hit or (proposal.kind == PAIR and covers(proposal.atom, arity, position)):
                used = insert(table, used, role, proposal)
        for answer in answers[start:end]:
            is_answer[answer] = False
    return used, made


def mine(graph: Graph, paths: bool, relations: Array | None = None, shows_progress: bool = False) -> Array:
    """The rules for these relations, or for all, as an array of `RULE`."""
    queries, links, answers = _training_queries(graph), graph.links, graph.by_query[1].entity
    if relations is not None:
        queries = queries[np.isin(graph.facts.relation[queries[:, 1]], relations)]
    table = RuleTable.of(np.zeros(min(MOST_RULES, 1000 + 50 * len(queries)), RULE), 0)

    def ask(table: RuleTable, part: Array, counts: Array) -> tuple[int, int]:
        return _ask(
            links, Workspace.make(links), table, part, answers, np.zeros(graph.entity_count, bool), paths, counts
        )

    def collect(first: int) -> tuple[Array, int]:
        own = RuleTable.of(np.zeros(RULES_AT_ONCE, RULE), 0)
        used, made = ask(own, queries[first : first + QUERIES_AT_ONCE], np.zeros((0, 2), np.int64))
        return own.rules[:used], made

    def count(part: Array) -> Array:
        ask(table, part, counts := np.zeros((used + 1, 2), np.int64))
        return counts[:-1]

    bar: Any = partial(tqdm, leave=False, disable=None if shows_progress else True)
    budget, firsts = (
        np.clip(PROPOSALS_FOR_A_FACT * len(graph), FEWEST_PROPOSALS, MOST_PROPOSALS),
        range(0, len(queries), QUERIES_AT_ONCE),
    )
    used = asked = 0
    with closing(in_threads(collect, firsts)) as collected:
        for found, made in bar(collected, "finding rules", len(firsts)):
            used, asked, budget = _merge(table, used, found), asked + QUERIES_AT_ONCE, budget - made
            if budget < 0:
                break
    rules, table = table.rules[:used], RuleTable.of(table.rules[:used], used)  # a smaller set is faster to search
    parts = np.array_split(queries[:asked][np.argsort(queries[:asked, 0], kind="stable")], COUNTING_PARTS)
    rules["hits"], rules["proposals"] = reduce(np.add, bar(in_threads(count, parts), "counting rules", len(parts))).T
    _add_exceptions(rules, np.array(graph.schema.arities))
    # The other kinds are so many that one hit is mostly chance.
    is_useful = rules["hits"] >= np.where(rules["kind"] == PLAIN, 1, 2)
    return rules[is_useful & (confidence(rules["hits"], rules["proposals"]) >= LEAST_CONFIDENCE)]


def _training_queries(graph: Graph) -> Array:
    """A sample of the distinct queries, each as a role, a fact, a position, and the span of its answers."""
    hashes, slots = graph.by_query
    _, starts, sizes = np.unique(hashes, return_index=True, return_counts=True)
    queries = np.c_[slots.role[starts], slots.fact[starts], slots.position[starts], starts, starts + sizes]
    queries = queries[graph.schema.place_of(queries[:, 0])[1] == queries[:, 2]]  # as `standard_queries` asks them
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
