"""Queries on tables, by column name: `Track AlbumId=12 GenreId=?`, or rows with a `?` in one cell."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT
from reale.data.rows import cell_text
from reale.errors import RealeError
from reale.runs.table_run import TableRun
from reale.tables.column import Column
from reale.tables.database import Database
from reale.tables.new_rows import OPEN, fitted, misspelled, read_rows
from reale.tables.reading.raw import from_frame


class RowQuery(NamedTuple):
    table: str
    cells: dict[str, str]
    line: int = 1
    place: str = ""  # for a message

    @property
    def labels(self) -> list[str]:
        return [self.table, *(f"{name}={text}" for name, text in self.cells.items() if text)]


def parse_query(database: Database, query: Mapping[str, Any] | Sequence[Any]) -> RowQuery:
    """A table's name, which a lone table does not need, and then texts such as `AlbumId=12`, or a dict."""
    if isinstance(query, str):
        raise RealeError(f"a query is a table and its cells, such as ('Track', {{'GenreId': '?'}}), not {query!r}")
    parts: list[Any] = [query] if isinstance(query, Mapping) else list(query)
    if parts and isinstance(parts[0], str) and ("=" not in parts[0] or parts[0] in database.tables):
        table = database.find(parts.pop(0))
    elif len(database.tables) == 1:
        [table] = database.tables.values()
    else:
        raise RealeError(f"a query starts with its table: one of {', '.join(database.tables)}")
    values: dict[str, Any] = {}
    for part in parts:
        if not (isinstance(part, Mapping) or "=" in cell_text(part)):
            raise RealeError(
                f"'{part}' is not COLUMN=VALUE. The columns of {table.name} are {', '.join(table.columns)}"
            )
        for name, value in part.items() if isinstance(part, Mapping) else [part.split("=", 1)]:
            if table.find(name) in values:
                raise RealeError(f"the query gives {name} twice")
            values[table.find(name)] = OPEN if value is None else value
    if not values:
        return RowQuery(table.name, {})
    return RowQuery(
        table.name, fitted(table, from_frame("", "the query", pd.DataFrame([values]))).cells.iloc[0].to_dict()
    )


def read_queries(database: Database, data: Any, options: Mapping[str, Any]) -> list[RowQuery]:
    """From a DataFrame or a file with a header."""
    return [
        RowQuery(name, cells, line, str(raw.error(line, "")))
        for name, raw in read_rows(database, data, options).items()
        for line, cells in zip(raw.cells.index, raw.cells.to_dict("records"), strict=True)
    ]


def answer_rows(
    run: TableRun, queries: Iterable[Any], top: int, explain: bool, candidates: Iterable[Any] | None, keep_going: bool
) -> pd.DataFrame:
    """As `predict_many`. Queries that give the same columns share their predictor."""
    queries, allowed = list(queries), None if candidates is None else pd.Series(list(map(cell_text, candidates)))
    alike, errors = defaultdict[Any, dict[int, dict[str, str]]](dict), dict[int, str]()
    for number, query in enumerate(queries):
        try:
            query = query if isinstance(query, RowQuery) else parse_query(run.database, query)
            alike[query.table, _open_column(run.database, query), frozenset(query.cells)][number] = query.cells
        except RealeError as error:
            errors[number] = str(error)
    frames = {key: pd.DataFrame.from_dict(rows, "index").assign(**{key[1]: ""}) for key, rows in alike.items()}
    for (table, _, _), rows in frames.items():
        errors |= {rows.index[row]: problem for row, problem in misspelled(run.database.tables[table], rows).items()}
    if errors and not keep_going:
        raise RealeError(getattr(queries[min(errors)], "place", "") + errors[min(errors)])

    parts = [pd.DataFrame({"query": [], "rank": [], "entity": [], "score": [], "probability": []})]
    for (table, column, _), rows in frames.items():
        if len(sound := rows.drop(index=list(errors), errors="ignore")):
            parts.append(_answers(run, (table, column), sound, top, explain, allowed))
    parts += [pd.DataFrame({"query": list(errors), "error": list(errors.values())})] * bool(errors)
    answers = pd.concat(parts).sort_values("query", kind="stable", ignore_index=True)
    return answers.astype({"query": int, "rank": "Int64" if errors else int})


def _open_column(database: Database, query: RowQuery) -> str:
    opened = [name for name, text in query.cells.items() if text.strip() == OPEN]
    if len(opened) != 1:
        raise RealeError(f"a query needs one open cell, written '{OPEN}', but this has {len(opened)}")
    if opened[0] not in database.tables[query.table].predictable:
        raise RealeError(f"{opened[0]} cannot be predicted: it is a key, has no values, or is set aside")
    return opened[0]


def _answers(
    run: TableRun, place: tuple[str, str], cells: pd.DataFrame, top: int, explain: bool, allowed: pd.Series | None
) -> pd.DataFrame:
    predictor, first = run.predictor(place, cells, list(cells)), len(run.database.tables[place[0]])
    column, (values, chances) = predictor.target.own.column, predictor.answers(first + np.arange(len(cells)))
    is_shown = values != ABSENT
    if allowed is not None:
        is_shown &= np.isin(values, column.values.codes_of(Column.of("", allowed, column.style).values))
    ranks = is_shown.cumsum(1)
    shown = row, _ = np.nonzero(is_shown & (ranks <= top))
    table = pd.DataFrame({"query": cells.index[row], "rank": ranks[shown], "entity": column.labels(values[shown])})
    table = table.assign(score=np.log(chances[shown].clip(1e-300)), probability=chances[shown])
    if not explain:
        return table
    reasons = predictor.reasons(first + row, values[shown])
    return table.assign(basis=["the other rows" if own else "little evidence" for own in reasons], reasons=reasons)
