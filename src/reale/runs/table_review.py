"""What a run on tables says about its data: how well it predicts it, what looks wrong, and what is missing."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT
from reale.errors import RealeError
from reale.rules.table import confidence
from reale.runs.table_run import Place, TableRun
from reale.tables.column import Column
from reale.tables.learning.predictor import ColumnPredictor
from reale.tables.meant_gaps import accidental_gaps, why_gaps_may_be_meant
from reale.tables.new_rows import read_rows, unseen_rows

log = logging.getLogger(__name__)

FINDING_COLUMNS = ["fact", "position", "suggestion", "score", "reasons", "table", "key", "column"]


def add_rows(run: TableRun, data: Any, options: Mapping[str, Any]) -> TableRun:
    """The new rows vote at once. The weights and the trees stay as they are."""
    database, added = run.database, run.record.added_facts
    for name, raw in read_rows(run.database, data, options).items():
        table = database.tables[name]
        rows = unseen_rows(table, raw)
        if len(rows) and not table.key:  # a repeated row is one more observation, unless the whole file is a repeat
            rows = raw.cells
        database, added = database.with_table(table.extended(rows)), added + len(rows)
    return replace(run, record=run.record.model_copy(update={"added_facts": added}), database=database)


def cell_ranks(run: TableRun, data: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """Of the cells of the rows that the run lacks. If it has them all, the ranks from training's held-out cells."""
    given = {} if data is None else read_rows(run.database, data, options)
    new = {name: rows for name, raw in given.items() if len(rows := unseen_rows(run.database.tables[name], raw))}
    if not new:
        log.info("these cells were ranked in training, each while it was held out")
        return _rank_table(run, ((place, own.rows, own.ranks) for place, own in run.held_out.items()))
    if repeats := sum(len(raw.cells) for raw in given.values()) - sum(map(len, new.values())):
        log.warning("left out %d rows, since training used them", repeats)
    parts = [
        (place, *_ranks_in(run, place, new[place[0]])) for place in run.models if place[1] in new.get(place[0], ())
    ]
    if not any(len(rows) for _, rows, _ in parts):
        raise RealeError("these rows have no value in a column that the run predicts")
    return _rank_table(run, iter(parts))


def _ranks_in(run: TableRun, place: Place, cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    table = run.database.tables[place[0]]
    column, predictor = table.columns[place[1]], run.predictor(place, cells.assign(**{place[1]: ""}), list(cells))
    truth = Column.of("", cells[place[1]], column.style)
    rows = np.flatnonzero(truth.codes != ABSENT)
    return rows, predictor.answers(len(table) + rows).ranks_of(column.values.codes_of(truth.values)[truth.codes[rows]])


def _rank_table(run: TableRun, parts: Iterator[tuple[Place, np.ndarray, np.ndarray]]) -> pd.DataFrame:
    frames = []
    for (name, column), rows, ranks in parts:
        names = list(run.database.tables[name].columns)
        described = {"fact": rows + 1, "relation": name, "arity": len(names), "position": names.index(column) + 1}
        frames.append(pd.DataFrame(described | {"rank": ranks, "mean_tie_rank": ranks, "role": f"{name}.{column}"}))
    return pd.concat(frames, ignore_index=True)


def doubtful_cells(run: TableRun, top: int | None) -> pd.DataFrame:
    """A cell's score is the probability of its value, minus that of the best other. Each row is listed once."""
    parts = []
    for predictor in map(run.predictor, run.models):
        if not (target := predictor.target).is_a_quantity:
            values, chances = predictor.answers(target.known)
            is_own = values == target.codes[target.known, None]
            rival = np.arange(len(values)), is_own[:, 0].astype(int)
            scores = (chances * is_own).sum(1) - chances[rival]
            parts.append(_findings(predictor, target.known, values[rival], scores, top, lowest_first=True))
    table = pd.concat(parts or [pd.DataFrame(columns=FINDING_COLUMNS)]).sort_values("score", kind="stable")
    return table.drop_duplicates(["table", "key"])[:top].reset_index(drop=True)


def likeliest_cells(run: TableRun, table_name: str | None, top: int) -> pd.DataFrame:
    """Rows with an empty cell filled, by its probability."""
    parts, wanted = [], table_name and run.database.find(table_name).name
    for name, column in run.models:
        own = run.database.tables[name].columns[column]
        if wanted in (None, name) and (own.codes == ABSENT).any() and not why_gaps_may_be_meant(own):
            predictor = run.predictor((name, column))
            values, chances = predictor.answers(rows := accidental_gaps(predictor.target))
            parts.append(_findings(predictor, rows, values[:, 0], chances[:, 0], top, lowest_first=False))
    table = pd.concat(parts or [pd.DataFrame(columns=FINDING_COLUMNS)])
    table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)[:top]
    for row in table.itertuples():
        row.fact[row.position] = row.suggestion
    return table


def _findings(
    predictor: ColumnPredictor,
    rows: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
    top: int | None,
    lowest_first: bool,
) -> pd.DataFrame:
    table, own = predictor.target.table, predictor.target.own
    order = np.argsort(scores if lowest_first else -scores, kind="stable")
    best = order[values[order] != ABSENT][:top]
    rows, values = rows[best], values[best]
    facts = [[table.name, *cells] for cells in table.cells(rows).itertuples(index=False)]
    parts = facts, list(table.columns).index(own.name) + 1, own.column.labels(values), scores[best]
    columns = [*parts, predictor.reasons(rows, values), table.name, table.keys(rows), own.name]
    return pd.DataFrame(dict(zip(FINDING_COLUMNS, columns, strict=True)))


def list_sources(run: TableRun, top: int | None) -> pd.DataFrame:
    """The sources in use, as rules. The confidence is how often a source's first choice is right, where it has one."""
    found = []
    for place, held_out in run.held_out.items():
        predictor, rows = run.predictor(place), held_out.rows
        for number, (source, evidence) in enumerate(zip(predictor.model.sources, predictor.evidence, strict=True)):
            values = evidence.proposals(rows).values
            votes = evidence.tally(rows, values)[0]
            is_right = values[np.arange(len(rows)), votes.argmax(1)] == predictor.target.codes[rows]
            hits, tries = int((is_right & votes.any(1)).sum()), int(votes.any(1).sum())
            if predictor.model.weighs(number):
                text = f"{'.'.join(place)} follows {evidence.rule()}"
                found.append((text, source.kind, confidence(hits, tries), hits, *place))
    table = pd.DataFrame(found, columns=["rule", "operation", "confidence", "support", "relation", "column"])
    return table.sort_values("confidence", ascending=False, kind="stable", ignore_index=True)[:top]
