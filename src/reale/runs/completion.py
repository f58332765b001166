"""Queries with several open positions, or an open relation. Their answers are whole facts, ranked by their scores."""

import math
from itertools import islice, permutations, product

import numpy as np

from reale.data.facts import ABSENT, Facts
from reale.data.index import FactIndex
from reale.runs.prediction import Answerer, best_of, score_facts

MOST_TRIED_IN_FULL = 2500
MOST_SEEDS, SEEDS_FROM_A_FACT = 300, 24
ROUNDS, BEAM, BRANCHES = 3, 20, 5


def complete(answerer: Answerer, query: Facts, is_open: np.ndarray, top: int) -> tuple[Facts, np.ndarray, np.ndarray]:
    """The best facts for one query, with their ranks and scores."""
    excluded = FactIndex(answerer.excluded, answerer.vocabulary)
    if query.relation[0] == ABSENT:
        facts = _with_each_relation(answerer, query)
        facts = facts[~excluded.contains(facts)]
        scores = score_facts(answerer.run, facts)
    else:
        facts, scores = _search(answerer, query, np.flatnonzero(is_open), max(top, BEAM), excluded)
    best, ranks = best_of(scores, top)
    return facts[best], ranks, scores[best]


def _with_each_relation(answerer: Answerer, query: Facts) -> Facts:
    fits = np.array(answerer.vocabulary.arities) == query.arity[0]
    relations = np.flatnonzero(fits & answerer.allowed.relations if answerer.allowed else fits).astype(np.int32)
    return Facts(relations, query.entities.repeat(len(relations), 0))


def _filled(query: Facts, positions: np.ndarray, rows: list[tuple[int, ...]]) -> Facts:
    facts = query[np.zeros(len(rows), int)]
    facts.entities[:, positions] = np.reshape(rows, (len(rows), len(positions)))
    return facts


def _search(
    answerer: Answerer, query: Facts, positions: np.ndarray, beam: int, excluded: FactIndex
) -> tuple[Facts, np.ndarray]:
    """Every combination, if they are few. Otherwise, improve some likely facts by one position at a time."""
    roles = answerer.vocabulary.schema.role_at(query.relation[0], positions)
    masks = [answerer.entities_for(role) for role in roles.tolist()]
    if math.prod(int(mask.sum()) for mask in masks) <= MOST_TRIED_IN_FULL:
        facts = _filled(query, positions, list(product(*map(np.flatnonzero, masks))))
        facts = facts[~excluded.contains(facts)]
        return facts, score_facts(answerer.run, facts)

    starts = _filled(query, positions, _seeds(answerer, query, positions, masks)).distinct()
    facts, scores = starts[:0], np.empty(0, np.float32)
    for _ in range(ROUNDS):
        asked, position = starts[np.arange(len(starts)).repeat(len(positions))], np.tile(positions, len(starts))
        answers = answerer.answer(asked, position, BRANCHES if len(starts) > 1 else beam)
        found, rows = asked[answers["query"].to_numpy()], np.arange(len(answers))
        found.entities[rows, position[answers["query"]]] = answers["entity"]
        found = Facts.concatenate([starts, found]).distinct()
        found = found[~excluded.contains(found) & ~FactIndex(facts, answerer.vocabulary).contains(found)]
        facts, scores = Facts.concatenate([facts, found]), np.r_[scores, score_facts(answerer.run, found)]
        if not (starts := facts[best_of(scores, beam)[0]]):
            break
    return facts, scores


def _seeds(answerer: Answerer, query: Facts, positions: np.ndarray, masks: list[np.ndarray]) -> list[tuple[int, ...]]:
    """The other entities of the facts that share most with the query, in each order, beside the commonest fillers."""
    index, known = answerer.run.index, np.delete(query.entities[0], positions)
    known, fillers = known[known != ABSENT], index.filler_table(index.schema.role_at(query.relation[0], positions))
    commonest = tuple(int(np.where(mask, times, -1).argmax()) for mask, times in zip(masks, fillers, strict=True))
    rarity = np.zeros(index.entity_count + 1)
    rarity[known] = 1 + 1 / np.log(2 + index.degree[known])
    closeness = rarity[index.facts.entities].sum(1) + (index.facts.relation == query.relation[0]) / 100
    seeds = dict.fromkeys([commonest])
    for row in index.facts.entities[best_of(np.where(closeness > 0, closeness, -np.inf), MOST_SEEDS)[0]].tolist():
        others = [entity for entity in row if entity != ABSENT and not rarity[entity]]
        for order in islice(
            permutations([*others, *[ABSENT] * (len(positions) - len(others))], len(positions)), SEEDS_FROM_A_FACT
        ):
            places = zip(order, masks, commonest, strict=True)
            seeds[tuple(entity if entity != ABSENT and mask[entity] else usual for entity, mask, usual in places)] = (
                None
            )
    return list(seeds)[:MOST_SEEDS]
