"""One table of answers, by label, for queries of every kind."""

from typing import Any

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Facts
from reale.data.index import standard_queries
from reale.rules.wording import Wording
from reale.runs.completion import complete
from reale.runs.prediction import Answerer
from reale.runs.questions import Numbered
from reale.runs.run import Run

MOST_REASONS = 3
COLUMNS = ["query", "rank", "entity", "entities", "relation", "score", "probability", "basis", "reasons", "error"]


def answer_all(answerer: Answerer, asked: Numbered, top: int, explain: bool) -> pd.DataFrame:
    """A query with an error has one row, which gives it."""
    vocabulary, is_sound = answerer.vocabulary, asked.is_sound
    is_simple = is_sound & (asked.is_open.sum(1) == 1)
    answerer.report_known_answers(asked.facts[is_sound], asked.is_open[is_sound])

    parts = []
    if is_simple.any() or not is_sound.any():
        rows, position = np.flatnonzero(is_simple), asked.is_open.argmax(1)
        table = answerer.answer(asked.facts[rows], position[rows], top)
        query, entity = rows[table["query"]], table["entity"].to_numpy()
        facts = asked.facts[query]
        facts.entities[np.arange(len(query)), position[query]] = entity
        table = table.assign(query=query, entity=np.array(vocabulary.entities, object)[entity])
        parts.append(table.assign(**explanations(answerer.run, facts, position[query])) if explain else table)
    for row in np.flatnonzero(is_sound & ~is_simple):
        is_open = asked.is_open[row]
        facts, ranks, scores = complete(answerer, asked.facts[[row]], is_open, top)
        labels = vocabulary.labels_of(facts)
        table = pd.DataFrame({"query": row, "rank": ranks, "score": scores})
        if is_open.any():
            table["entities"] = [[fact[1 + place] for place in np.flatnonzero(is_open)] for fact in labels]
        else:
            table["relation"] = [fact[0] for fact in labels]
        last = np.flatnonzero(is_open)[-1] if is_open.any() else asked.facts.arity[row] - 1
        parts.append(table.assign(**explanations(answerer.run, facts, np.full(len(facts), last))) if explain else table)
    if asked.errors:
        parts.append(pd.DataFrame({"query": list(asked.errors), "error": list(asked.errors.values())}))

    table = pd.concat(parts).sort_values("query", kind="stable", ignore_index=True)
    return table[[name for name in COLUMNS if name in table]].astype({"rank": "Int64" if asked.errors else int})


def explanations(run: Run, facts: Facts, position: np.ndarray) -> dict[str, Any]:
    """What each fact rests on, as an answer in this position. Neighbours that answer one query share the work."""
    rule_set, reasons = run.predictor.rule_set, [list[Any]() for _ in range(len(facts))]
    if rule_set and facts:
        facts, position = standard_queries(facts, position, run.dataset.vocabulary.schema)
        wording, entities = Wording(rule_set, run.dataset.vocabulary), facts.entities.copy()
        entity, entities[np.arange(len(facts)), position] = entities[np.arange(len(facts)), position], ABSENT
        is_first = np.r_[True, np.diff(np.c_[facts.relation, position, entities], axis=0).any(1)]
        for rows in np.split(np.arange(len(facts)), np.flatnonzero(is_first)[1:]):
            first = rows[0]
            query = int(facts.relation[first]), facts.entities[first, : facts.arity[first]], int(position[first])
            reasons[first : rows[-1] + 1] = wording.reasons(*query, entity[rows].tolist(), MOST_REASONS)
    otherwise = "only the embedding" if run.predictor.model else "only its frequency"
    otherwise = "the embedding and further facts" if getattr(run.predictor, "propagation", None) else otherwise
    pairs = zip(run.index.contains(facts), reasons, strict=True)
    basis = ["a training fact" if is_learned else "rules" if rules else otherwise for is_learned, rules in pairs]
    return {"basis": basis, "reasons": pd.Series(reasons, dtype=object)}
