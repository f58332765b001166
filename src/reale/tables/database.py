"""Tables, and the keys that link their rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT, first_rows, row_ids
from reale.errors import RealeError
from reale.tables.column import CATEGORY, TEXT, Column


class ForeignKey(NamedTuple):
    columns: Sequence[str]
    parent: str
    parent_columns: Sequence[str]

    def __str__(self) -> str:
        return f"{', '.join(self.columns)} → {self.parent}({', '.join(self.parent_columns)})"


def find_name(what: str, name: str, known: Iterable[str]) -> str:
    """As it is spelled in the data. Case counts only where it tells two names apart."""
    alike = [other for other in known if other.casefold() == name.strip().casefold()]
    if name not in alike and len(alike) != 1:
        raise RealeError.unknown(what, name, known)
    return name if name in alike else alike[0]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Column]
    key: Sequence[str] = ()
    foreign_keys: Sequence[ForeignKey] = ()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).spelling)

    def find(self, column: str) -> str:
        return find_name(f"column of {self.name}", column, self.columns)

    @property
    def predictable(self) -> list[str]:
        """The columns that have values to choose from."""
        usable = (name for name, column in self.columns.items() if column.is_usable and len(column.values.labels))
        return [name for name in usable if name not in self.key]

    def keys(self, rows: np.ndarray) -> list[str]:
        """How to name these rows: by their primary key, or else by their number from 1."""
        parts = [self.columns[name].labels(self.columns[name].codes[rows]) for name in self.key]
        return list(map("|".join, zip(*parts, strict=True))) if parts else list(map(str, rows + 1))

    def cells(self, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        return pd.DataFrame({name: column.cells(rows) for name, column in self.columns.items()})

    def extended(self, cells: pd.DataFrame) -> Table:
        """With these rows at the end. The columns that they lack are empty."""
        cells = cells.reindex(columns=list(self.columns))
        return replace(self, columns={name: column.extended(cells[name]) for name, column in self.columns.items()})

    def find_rows(self, columns: Sequence[str], codes: Sequence[np.ndarray]) -> np.ndarray:
        """The first row that has each of these combinations of values, or ABSENT."""
        ids = row_ids(np.r_[self.columns[name].codes, wanted] for name, wanted in zip(columns, codes, strict=True))
        rows = first_rows(ids)[ids[len(self) :]]
        return np.where((rows < len(self)) & (np.min(codes, axis=0) != ABSENT), rows, ABSENT)

    @property
    def title(self) -> Column | None:
        """The column that says in words what a row is, if one does."""
        worded = (
            own for own in self.columns.values() if own.style.kind in (CATEGORY, TEXT) and own.name not in self.key
        )
        return next((column for column in worded if len(column.values.labels) >= 0.9 * len(self)), None)


@dataclass(frozen=True)
class Database:
    tables: dict[str, Table]

    def find(self, table: str) -> Table:
        return self.tables[find_name("table", table, self.tables)]

    def find_columns(self, name: str) -> list[tuple[Table, str]]:
        """`TABLE.COLUMN`, or `COLUMN` in every table that has it."""
        places = [(table, column) for table in self.tables.values() for column in table.columns]
        spellings = [(f"{table.name}.{column}", column) for table, column in places]
        name = find_name("column", name, dict.fromkeys(text for pair in spellings for text in pair))
        return [place for place, pair in zip(places, spellings, strict=True) if name in pair]

    def with_table(self, table: Table) -> Database:
        return Database(self.tables | {table.name: table})

    def parent_rows(self, table: Table, link: ForeignKey, codes: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        """The row that each row refers to, or ABSENT. `codes` stand in for the table's own."""
        parent, wanted = self.tables[link.parent], []
        for own, theirs in zip(link.columns, link.parent_columns, strict=True):
            column = table.columns[own]
            wanted.append(parent.columns[theirs].values.codes_of(column.values)[codes[own] if codes else column.codes])
        return parent.find_rows(link.parent_columns, wanted)

    def describe(self) -> dict[str, Any]:
        """What `reale inspect` shows."""

        def of_column(column: Column) -> dict[str, Any]:
            empty = int((column.codes == ABSENT).sum())
            return {"type": column.style.kind, "values": len(column.values.labels), "empty": empty}

        return {
            name: {
                "rows": len(table),
                "key": list(table.key),
                "foreign_keys": [link._asdict() for link in table.foreign_keys],
                "columns": {own: of_column(column) for own, column in table.columns.items()},
            }
            for name, table in self.tables.items()
        }
