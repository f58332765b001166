"""A table's cells as text, before its columns have types."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from reale.data.rows import cell_text
from reale.data.sheet import normalise
from reale.errors import RealeError
from reale.tables.database import ForeignKey

MOST_COLUMNS = 2000


@dataclass
class RawTable:
    name: str
    source: str  # for messages
    cells: pd.DataFrame  # indexed by line or row number
    is_typed_by_hand: bool = False  # then NA and its like mean an empty cell
    usual_decimal: str | None = "."  # for numbers such as 1.234, which either mark could explain
    binary: set[str] = field(default_factory=set)
    stored_numbers: set[str] = field(default_factory=set)  # columns that the source holds as numbers, and not as text
    key: Sequence[str] | None = None  # None, unless the source declares it
    foreign_keys: Sequence[ForeignKey] | None = None

    def error(self, line: int, problem: str) -> RealeError:
        return RealeError(f"{self.source}, {'line' if self.is_typed_by_hand else 'row'} {line}: {problem}")


def check_names(source: str, names: Sequence[str]) -> None:
    if not 0 < len(names) <= MOST_COLUMNS:
        raise RealeError(f"{source} has {len(names):,} columns, but a table has 1 to {MOST_COLUMNS:,}")
    if len(twice := pd.Index(names)[pd.Index(names).duplicated()]):
        raise RealeError(f"{source} has two columns called '{twice[0]}'. Rename one")


def from_frame(name: str, source: str, frame: pd.DataFrame) -> RawTable:
    """A named index counts as columns."""
    if all(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    names = [normalise(str(column)) for column in frame.columns]
    check_names(source, names)
    table = RawTable(name, source, pd.DataFrame(index=pd.RangeIndex(1, len(frame) + 1)))
    texts = {}
    for column, (_, values) in zip(names, frame.items(), strict=True):
        kind = pd.api.types.infer_dtype(values)
        if kind in ("floating", "integer", "decimal", "mixed-integer-float"):
            table.stored_numbers.add(column)
        if kind == "bytes":
            table.binary.add(column)
        if kind == "bytes" or kind.startswith("mixed"):  # lists cannot be hashed
            values = values.map(_as_text, na_action="ignore")
        codes, distinct = pd.factorize(values)
        texts[column] = pd.array([*map(cell_text, distinct), ""], dtype="str").take(codes)
    table.cells = pd.DataFrame(texts, table.cells.index)
    return table


def _as_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return cell_text(value) if pd.api.types.is_scalar(value) else str(value)
