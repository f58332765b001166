"""Further rows for a database that has been read: to add, to evaluate on, or to ask about."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, first_rows, row_ids
from reale.errors import RealeError
from reale.tables.column import DATE, NUMBER, Column
from reale.tables.database import Database, Table
from reale.tables.reading.loading import ROW_NUMBERS, raw_tables, table_format
from reale.tables.reading.raw import RawTable
from reale.tables.reading.types import MARKERS

OPEN = "?"


def read_rows(database: Database, data: Any, options: Mapping[str, Any]) -> dict[str, RawTable]:
    """By the name of their table, with its names for the columns."""
    if isinstance(data, Database):
        data = {name: table.cells() for name, table in data.tables.items()}
    found: dict[str, RawTable] = {}
    for raw in raw_tables(data, table_format(options)).values():
        table = _table_for(database, raw)
        if found.setdefault(table.name, fitted(table, raw)) is not raw:
            raise RealeError(f"{found[table.name].source} and {raw.source} both hold rows of {table.name}. Join them")
    return found


def _table_for(database: Database, raw: RawTable) -> Table:
    """The one with its name, or else the only one with its columns."""
    tables, names = list(database.tables.values()), {name.casefold() for name in raw.cells}
    named = [table for table in tables if table.name.casefold() == raw.name.casefold()]
    fitting = [table for table in tables if names <= set(map(str.casefold, table.columns))]
    for choices in (named, fitting, tables):
        if len(choices) == 1:
            return choices[0]
    raise RealeError(f"{raw.source} is not clearly one of the tables {', '.join(database.tables)}. Give it that name")


def fitted(table: Table, raw: RawTable) -> RawTable:
    """With the table's names, and its spelling of numbers and empty cells."""
    cells = {}
    for name, texts in raw.cells.items():
        if name in ROW_NUMBERS and name not in table.columns:
            continue
        column = table.columns[table.find(name)]
        if name in raw.stored_numbers:
            texts = texts.str.replace(".", column.style.decimal)
        if raw.is_typed_by_hand:
            markers = pd.Index(MARKERS).difference([OPEN]).difference(column.texts)
            texts = texts.mask(texts.str.strip().isin(markers), "")
        cells[column.name] = texts
    raw.cells = pd.DataFrame(cells, raw.cells.index)
    return raw


def misspelled(table: Table, cells: pd.DataFrame) -> dict[int, str]:
    """By row from 0: why a cell is not the number or date that its column needs."""
    problems = {}
    for name, texts in cells.items():
        if (column := table.columns[name]).style.kind in (NUMBER, DATE):
            own = Column.of(name, texts, column.style)
            is_odd = np.isnan(own.values.numbers) & ~own.values.labels.isin([OPEN, *_unordered(column)]).to_numpy()
            for row in np.flatnonzero(np.r_[is_odd, False][own.codes]):
                like = f"a {column.style.kind} like the others of {name}, such as {column.labels(np.zeros(1))[0]}"
                problems[int(row)] = f"'{texts.iloc[row]}' is not {like}"
    return problems


def _unordered(column: Column) -> pd.Series:
    return column.values.labels[np.isnan(column.values.numbers)]


def unseen_rows(table: Table, raw: RawTable) -> pd.DataFrame:
    """Those that the table lacks. A key that it has must come with the same values."""
    for row, problem in misspelled(table, raw.cells).items():
        raise raw.error(raw.cells.index[row], problem)
    both, old = table.extended(raw.cells), len(table)
    compared = [name for name in both.columns if name in raw.cells]
    is_new = (ids := row_ids(both.columns[name].codes for name in compared))[old:] > ids[:old].max(initial=-1)
    if table.key:
        keys = row_ids(both.columns[name].codes for name in table.key)
        first = first_rows(keys)[keys[old:]]
        is_missing = np.min([both.columns[name].codes[old:] for name in table.key], axis=0) == ABSENT
        for row in np.flatnonzero(is_missing | (ids[first] != ids[old:]))[:1]:
            problem = "is missing" if is_missing[row] else "is taken by a row with other values"
            raise raw.error(raw.cells.index[row], f"its key in {table.name} ({', '.join(table.key)}) {problem}")
        is_new &= first == old + np.arange(len(first))
    return raw.cells[is_new]
