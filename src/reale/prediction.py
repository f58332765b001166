"""Answering queries and scoring facts, by label."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.data.reading import FactTable, normalise
from reale.errors import NonFiniteError, RealeError
from reale.models.rules import Rules
from reale.ranking.evaluator import chunk_size, scorer_of
from reale.ranking.queries import known_answers
from reale.rules.wording import Wording
from reale.runs import Run

OPEN = "?"
FACTS_AT_ONCE = 4096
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
    entities = np.full((len(lines), max(vocabulary.arities)), ABSENT, np.int32)
    for index, ((name, *labels), place) in enumerate(lines):
        try:
            relation[index] = vocabulary.relation_number(normalise(name or ""), len(labels))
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


@torch.no_grad()
def score_facts(run: Run, facts: Facts) -> np.ndarray:
    model = run.model.eval()
    parts = (
        torch.tensor(array, device=model.device).long().split(FACTS_AT_ONCE)
        for array in (facts.relation, facts.entities)
    )
    return (
        _finite(torch.cat([model(*part) for part in zip(*parts, strict=True)]))
        if len(facts)
        else np.empty(0, np.float32)
    )


def answer_queries(run: Run, facts: Facts, position: np.ndarray, excluded: Facts, top: int) -> pd.DataFrame:
    """Each query's best entities. As in evaluation, an entity ranks behind all that it ties with."""
    answers = list(_answers(run, facts, position, excluded, top))
    query, rank, entity, score = (
        (np.concatenate(column) for column in zip(*answers, strict=True)) if answers else np.empty((4, 0), int)
    )
    labels = np.array(run.dataset.vocabulary.entities, object)[entity]
    table = pd.DataFrame({"query": query, "rank": rank, "entity": labels, "score": score})
    return table.sort_values("query", kind="stable", ignore_index=True)


@torch.no_grad()
def _answers(
    run: Run, facts: Facts, position: np.ndarray, excluded: Facts, top: int
) -> Iterator[tuple[np.ndarray, ...]]:
    scorer, size = scorer_of(run.model), chunk_size(run.model)
    starts, known = known_answers(facts, position, excluded)
    order = np.lexsort((position, facts.relation))  # neighbours share work
    for rows in np.split(order, range(size, len(order), size)) if len(order) else []:
        arrays = facts.relation[rows], facts.entities[rows, : facts.arity[rows].max()], position[rows]
        chunk = _finite(scorer(*(torch.tensor(array, device=run.model.device).long() for array in arrays)))
        for query, scores in zip(rows, chunk, strict=True):
            scores[known[starts[query] : starts[query + 1]]] = -np.inf
            bar = np.partition(scores, -min(top, len(scores)))[-min(top, len(scores))]
            leaders = np.flatnonzero((scores >= bar) & (scores > -np.inf))
            leaders = leaders[np.argsort(-scores[leaders], kind="stable")]
            best = leaders[:top]
            yield (
                np.full(len(best), query),
                np.searchsorted(-scores[leaders], -scores[best], "right"),
                best,
                scores[best],
            )


def explained(run: Run, facts: Facts, position: np.ndarray, answers: pd.DataFrame) -> pd.DataFrame:
    """The answers, with what each rests on."""
    vocabulary, basis, reasons = run.dataset.vocabulary, [], []
    wording = Wording(run.model.rule_set, vocabulary) if isinstance(run.model, Rules) else None
    otherwise = "only the embedding" if run.model.gradient_part() else "only its frequency"
    starts, in_train = known_answers(facts, position, run.dataset.splits["train"])
    for query, labels in answers.groupby("query")["entity"]:
        entities = [vocabulary.entity_number(label) for label in labels]
        asked = int(facts.relation[query]), facts.entities[query, : facts.arity[query]], int(position[query])
        found = wording.reasons(*asked, entities, MOST_REASONS) if wording else [[] for _ in entities]
        for entity, rules in zip(entities, found, strict=True):
            is_fact = entity in in_train[starts[query] : starts[query + 1]]
            basis.append("a training fact" if is_fact else "rules" if rules else otherwise)
            reasons.append(rules)
    return answers.assign(basis=basis, reasons=pd.Series(reasons, dtype=object))


def _finite(scores: torch.Tensor) -> np.ndarray:
    values = scores.cpu().numpy()
    if not np.isfinite(values).all():
        raise NonFiniteError
    return values
