"""What is known about each row of a table: its own cells, its parents' cells, and summaries of its children."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from reale.data.facts import ABSENT
from reale.tables.column import DATE, NUMBER, Column, Style
from reale.tables.database import Database, ForeignKey, Table
from reale.tables.spelling import DAY

PARENT_STEPS, MOST_ATTRIBUTES = 2, 300
FEW_VALUES = 30  # a column of numbers with so few is also one of categories


class Attribute(NamedTuple):
    name: str
    table: Table
    column: Column  # whose values it takes
    codes: np.ndarray  # [rows]
    is_key: bool = False

    @property
    def is_ordered(self) -> bool:
        return self.column.style.kind in (NUMBER, DATE)

    @property
    def is_reference(self) -> bool:
        return any(self.column.name in link.columns for link in self.table.foreign_keys)

    @property
    def is_a_quantity(self) -> bool:
        """Then a value that is near says something, and a near miss is worth something."""
        return self.is_ordered and not self.is_reference and len(self.column.values.labels) > FEW_VALUES

    def numbers(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.r_[self.column.values.numbers, np.nan][self.codes[rows]]

    def shown(self, database: Database, code: int) -> str:
        """A value as its user would say it: a reference comes with the title of the row that it names."""
        label = str(self.column.values.labels.iloc[code])
        for link in self.table.foreign_keys:
            if list(link.columns) == [self.column.name] and (title := database.tables[link.parent].title):
                row = database.parent_rows(self.table, link, {self.column.name: np.array([code])})[0]
                if row != ABSENT and (words := title.labels(title.codes[[row]])[0]) not in ("", label):
                    return f"{label} ({words})"
        return label


def own_attribute(table: Table, name: str) -> Attribute:
    return Attribute(name, table, table.columns[name], table.columns[name].codes, list(table.key) == [name])


def attributes_of(database: Database, table: Table, given: Collection[str]) -> dict[str, Attribute]:
    """All that can be reached from the `given` columns, nearest first."""
    found = [own_attribute(table, name) for name, column in table.columns.items() if name in given and column.is_usable]
    found += [part for own in found if own.column.style.kind == DATE for part in _parts_of_date(own)]
    for link in table.foreign_keys:
        if all(name in given for name in link.columns):
            found += _of_parent(database, table, link, database.parent_rows(table, link), "", PARENT_STEPS)
    for child in sorted(database.tables.values(), key=lambda other: other.name):
        for link in child.foreign_keys:
            if link.parent == table.name and child is not table and all(name in given for name in link.parent_columns):
                found += _of_children(database, table, child, link)
    return {attribute.name: attribute for attribute in found[:MOST_ATTRIBUTES]}


def _computed(name: str, table: Table, numbers: np.ndarray) -> Attribute:
    codes, distinct = pd.factorize(numbers)
    column = Column.of(name, pd.Series([f"{number:.12g}" for number in distinct]), Style(NUMBER))
    return Attribute(name, table, column, np.r_[column.codes, ABSENT][codes])


def _parts_of_date(date: Attribute) -> Iterator[Attribute]:
    days, seconds = np.divmod(date.numbers(), DAY)
    yield _computed(f"the weekday of {date.name}", date.table, (days + 3) % 7 + 1)
    yield _computed(f"the hour of {date.name}", date.table, seconds // 3600)


def _of_parent(
    database: Database, table: Table, link: ForeignKey, rows: np.ndarray, path: str, steps: int
) -> Iterator[Attribute]:
    parent, path = database.tables[link.parent], f"{path}{'+'.join(link.columns)} → "
    if parent is table:  # a row that refers to itself must not see its own answer
        rows = np.where(rows == np.arange(len(rows)), ABSENT, rows)
    for name, column in parent.columns.items():
        if column.is_usable and name not in link.parent_columns:
            yield Attribute(path + name, parent, column, np.r_[column.codes, ABSENT][rows])
    for onward in parent.foreign_keys if steps > 1 else ():
        further = np.r_[database.parent_rows(parent, onward), ABSENT][rows]
        yield from _of_parent(database, table, onward, further, path, steps - 1)


def _of_children(database: Database, table: Table, child: Table, link: ForeignKey) -> Iterator[Attribute]:
    parent = database.parent_rows(child, link)
    # A query may repeat the key of a stored row.
    own = table.find_rows(link.parent_columns, [table.columns[name].codes for name in link.parent_columns])
    whose = f"its {child.name} rows"
    if sum(other.parent == table.name for other in child.foreign_keys) > 1:
        whose += f" by {'+'.join(link.columns)}"
    counts = np.bincount(parent[parent != ABSENT], minlength=len(table))
    yield _computed(f"the number of {whose}", table, np.r_[counts, np.nan][own])
    for name, column in child.columns.items():
        attribute = own_attribute(child, name)
        if not column.is_usable or name in link.columns or attribute.is_key:
            continue
        rows = np.flatnonzero((parent != ABSENT) & (column.codes != ABSENT))
        if attribute.is_a_quantity:
            means = pd.Series(attribute.numbers(rows)).groupby(parent[rows]).mean()
            yield _computed(f"the mean {name} of {whose}", table, means.reindex(own).to_numpy())
        else:
            pairs = pd.DataFrame({"parent": parent[rows], "code": column.codes[rows]}).value_counts().reset_index()
            pairs = pairs.sort_values(["count", "code"], ascending=[False, True]).drop_duplicates("parent")
            codes = pairs.set_index("parent")["code"].reindex(own, fill_value=ABSENT).to_numpy()
            yield Attribute(f"the commonest {name} of {whose}", child, column, codes)
