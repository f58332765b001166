"""The likeliest facts that the data lacks. Rules suggest them, and the whole predictor then weighs the best."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from reale.algebra import operations as op
from reale.algebra.definitions import world_of
from reale.data.facts import ABSENT, Facts, first_rows
from reale.data.index import FactIndex
from reale.data.queries import pose_queries
from reale.rules.evidence import RuleSet
from reale.rules.table import NONE, confidence, net_counts
from reale.rules.votes import count_votes
from reale.rules.wording import Wording
from reale.runs.answers import explanations
from reale.runs.prediction import Answerer
from reale.runs.run import Run

MOST_RULES, MOST_ASKED_FACTS, LARGEST_JOIN = 4000, 50_000, 500_000
WEIGHED, WEIGHED_FOR_EACH_LISTED = 1000, 2
Suggestions = tuple[Facts, np.ndarray]  # and how often such suggestions are right


def discover(run: Run, rule_set: RuleSet, relations: list[int], top: int) -> pd.DataFrame:
    """A fact's score is the geometric mean of its suggestion's precision and of its positions' mean probability."""
    vocabulary, known = run.dataset.vocabulary, run.known
    parts = [_further_answers(run, rule_set, relations), *_conclusions(run, rule_set, relations)]
    facts, precision = Facts.concatenate([facts for facts, _ in parts]), np.concatenate([shares for _, shares in parts])
    order = np.argsort(-precision, kind="stable")
    order = order[first_rows(facts[order].ids())]
    order = order[~FactIndex(known, vocabulary).contains(facts[order])][: max(WEIGHED, WEIGHED_FOR_EACH_LISTED * top)]
    facts, scores = facts[order], precision[order]

    is_filled = facts.entities != ABSENT
    chances = is_filled.astype(float)
    if facts and run.record.calibration:
        fact, position = np.nonzero(is_filled)
        chances[is_filled] = Answerer(run, known).probabilities(facts[fact], position)
        scores = np.sqrt(scores * chances.sum(1) / facts.arity)
    best = np.argsort(-scores, kind="stable")[:top]
    reasons = explanations(run, facts[best], chances[best].argmax(1))["reasons"]
    return pd.DataFrame({"fact": vocabulary.labels_of(facts[best]), "score": scores[best], "reasons": reasons})


def _further_answers(run: Run, rule_set: RuleSet, relations: list[int]) -> Suggestions:
    """For the queries that known facts pose, the best answer that is not known."""
    facts = run.index.facts[np.isin(run.index.facts.relation, relations)]
    if not facts:
        return facts, np.empty(0)
    sample = facts[np.random.default_rng(0).permutation(len(facts))[:MOST_ASKED_FACTS]]
    queries = pose_queries(sample, run.known, run.dataset.vocabulary)
    votes = count_votes(rule_set, queries)
    rows = np.flatnonzero(votes.rival != NONE)
    found = queries.facts[rows]
    found.entities[np.arange(len(rows)), queries.position[rows]] = votes.rival[rows]
    return found, votes.rival_vote[rows]


def _conclusions(run: Run, rule_set: RuleSet, relations: list[int]) -> Iterator[Suggestions]:
    """All that follows from each rule that gives every position.

    A rule's confidence holds only for queries that have an answer, so its precision is counted anew.
    """
    vocabulary, rules = run.dataset.vocabulary, rule_set.table.rules
    rules = rules[np.isin(vocabulary.schema.place_of(rules["role"])[0], relations)]
    wording, world, seen = Wording(rule_set, vocabulary), world_of(run.learned, vocabulary), set()
    for rule in rules[np.argsort(-confidence(*net_counts(rules)), kind="stable")]:
        relation, (expression, covered) = vocabulary.schema.place_of(rule["role"])[0], wording.expression(rule)
        if len(covered) < vocabulary.arities[relation] or (relation, expression) in seen:
            continue
        seen.add((relation, expression))
        if (rows := _bounded(expression, world)) is not None:
            is_known = op.is_among(rows, world.relations[vocabulary.relations[relation]])
            repeats = (np.diff(np.sort(rows), axis=1) == 0).any(1)
            is_kept = ~repeats | (repeats & is_known).any()  # a join also pairs each fact with itself
            missing = rows[is_kept & ~is_known][:WEIGHED]
            precision = confidence(is_known.sum(), is_kept.sum())
            yield Facts(np.full(len(missing), relation, np.int32), missing), np.full(len(missing), precision)
        if len(seen) == MOST_RULES:
            return


def _bounded(expression: op.Expression, world: op.World) -> np.ndarray | None:
    """Its facts, unless a join in it is too large to be precise."""
    if isinstance(expression, op.Relation):
        return expression.evaluate(world)
    operands = [rows for operand in expression.operands() if (rows := _bounded(operand, world)) is not None]
    if len(operands) < len(expression.operands()):
        return None
    if isinstance(expression, op.Join):
        _, starts, ends = expression.matches(*operands)
        if (ends - starts).sum() > LARGEST_JOIN:
            return None
    return expression.apply(world, *operands)
