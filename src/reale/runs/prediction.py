"""Answering queries and scoring facts, by label."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.data.index import FactIndex
from reale.data.reading import FactTable, normalise
from reale.errors import NonFiniteError, RealeError
from reale.rules.wording import Wording
from reale.runs.run import Run

OPEN = "?"
MOST_REASONS = 3


class Line(NamedTuple):
    """A fact or a query by label, and how to point at it in a message."""

    labels: Sequence[str | None]
    place: str = ""


def lines_of(table: FactTable, source: str) -> list[Line]:
    return [
        Line([table.labels[cell] for cell in cells if cell != ABSENT], f"{source}, line {line}: ")
        for cells, line in zip(table.cells.tolist(), table.lines, strict=True)
    ]


def number_facts(lines: Sequence[Line], vocabulary: Vocabulary, are_queries: bool = False) -> tuple[Facts, np.ndarray]:
    """The lines as facts, and the open position of each. Entity 0 stands in an open position."""
    relation, position = np.zeros((2, len(lines)), np.int32)
    entities = np.full((len(lines), vocabulary.schema.width), ABSENT, np.int32)
    for index, ((name, *labels), place) in enumerate(lines):
        try:
            relation[index] = vocabulary.schema.relation_number(normalise(name or ""), len(labels))
            if are_queries:
                position[index] = _open_position(labels)
                labels[position[index]] = vocabulary.entities[0]
            entities[index, : len(labels)] = [vocabulary.entity_number(normalise(label or "")) for label in labels]
        except RealeError as error:
            raise RealeError(f"{place}{error}") from None
    return Facts(relation, entities), position


def _open_position(labels: Sequence[str | None]) -> int:
    """None comes first, so that an entity may be called '?'."""
    marker = None if None in labels else OPEN
    if labels.count(marker) != 1:
        raise RealeError(f"a query needs exactly one open position, written '{OPEN}'. To score a whole fact, use score")
    return labels.index(marker)


def score_facts(run: Run, facts: Facts) -> np.ndarray:
    return _finite(run.predictor.score_facts(facts)) if len(facts) else np.empty(0, np.float32)


def answer_queries(run: Run, facts: Facts, position: np.ndarray, excluded: Facts, top: int) -> pd.DataFrame:
    """Each query's best entities. As in evaluation, an entity ranks behind all that it ties with."""
    answers = list(_answers(run, facts, position, excluded, top))
    query, rank, entity, score = map(np.concatenate, zip(*answers, strict=True)) if answers else np.empty((4, 0), int)
    labels = np.array(run.dataset.vocabulary.entities, object)[entity]
    table = pd.DataFrame({"query": query, "rank": rank, "entity": labels, "score": score})
    return table.sort_values("query", kind="stable", ignore_index=True)


def _answers(run: Run, facts: Facts, position: np.ndarray, excluded: Facts, top: int) -> Iterator[tuple[Any, ...]]:
    scorer, index = run.predictor.scorer(), FactIndex.for_queries(facts, excluded, run.dataset.vocabulary)
    order, top = np.lexsort((position, facts.relation)), min(top, scorer.entities)  # neighbours share work
    for rows in (order[chunk] for chunk in scorer.chunks(len(order))):
        chunk = _finite(scorer.score(facts[rows], position[rows]).cpu().numpy())
        chunk[index.answers(facts[rows], position[rows])] = -np.inf
        for query, scores in zip(rows, chunk, strict=True):
            leaders = np.flatnonzero((scores >= np.partition(scores, -top)[-top]) & (scores > -np.inf))
            leaders = leaders[np.argsort(-scores[leaders], kind="stable")]
            best = leaders[:top]
            ranks = np.searchsorted(-scores[leaders], -scores[best], "right")
            yield np.full(len(best), query), ranks, best, scores[best]


def explained(run: Run, facts: Facts, position: np.ndarray, answers: pd.DataFrame) -> pd.DataFrame:
    """The answers, with what each rests on."""
    vocabulary, rule_set, basis, reasons = run.dataset.vocabulary, run.predictor.rule_set, [], []
    wording = rule_set and Wording(rule_set, vocabulary)
    otherwise = "only the embedding" if run.predictor.model else "only its frequency"
    index = FactIndex.for_queries(facts, run.dataset.splits["train"], vocabulary)
    in_train = set(zip(*(column.tolist() for column in index.answers(facts, position)), strict=True))
    for query, labels in answers.groupby("query")["entity"]:
        entities = [vocabulary.entity_number(label) for label in labels]
        asked = int(facts.relation[query]), facts.entities[query, : facts.arity[query]], int(position[query])
        found = wording.reasons(*asked, entities, MOST_REASONS) if wording else [[] for _ in entities]
        for entity, rules in zip(entities, found, strict=True):
            basis.append("a training fact" if (query, entity) in in_train else "rules" if rules else otherwise)
            reasons.append(rules)
    return answers.assign(basis=basis, reasons=pd.Series(reasons, dtype=object))


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise NonFiniteError
    return scores
