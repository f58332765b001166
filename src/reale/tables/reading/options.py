"""What a user can say about tables, beyond how their files are saved."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from reale.data.file_format import FileFormat
from reale.errors import RealeError
from reale.tables.column import KINDS
from reale.tables.database import Database, ForeignKey, Table
from reale.tables.reading.keys import is_key


@dataclass(frozen=True)
class TableFormat:
    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool | None = None
    decimal: str | None = None  # these two settle only what the cells leave in doubt
    day_first: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)  # by [TABLE.]COLUMN
    keys: Mapping[str, str] = field(default_factory=dict)  # TABLE: COLUMN[,COLUMN], or nothing
    foreign_keys: Mapping[str, str] = field(default_factory=dict)  # [TABLE.]COLUMN[,COLUMN]: TABLE, or nothing

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise RealeError(f"--decimal must be a point or a comma, not '{self.decimal}'")
        for kind in set(self.types.values()) - set(KINDS):
            raise RealeError(f"--type must be one of {', '.join(KINDS)}, not '{kind}'")

    @property
    def saving(self) -> FileFormat:
        return FileFormat(self.separator, self.encoding, self.sheet, self.header)


def with_keys(database: Database, keys: Mapping[str, str]) -> Database:
    for name, columns in keys.items():
        table = database.find(name)
        if (key := _columns(table, columns.split(","))) and not is_key(table, key):
            raise RealeError(f"{columns} cannot be the key of {table.name}: a value is missing, or comes twice")
        database = database.with_table(replace(table, key=key))
    return database


def with_foreign_keys(database: Database, foreign_keys: Mapping[str, str]) -> Database:
    for names, parent_name in foreign_keys.items():
        first, *others = names.split(",")
        for table, column in database.find_columns(first):
            columns = [column, *_columns(table, others)]
            links = [link for link in table.foreign_keys if list(link.columns) != columns]
            if parent_name:
                parent = database.find(parent_name)
                if len(parent.key) != len(columns):
                    key = ", ".join(parent.key) or "none; give --key"
                    raise RealeError(f"{names} does not fit the key of {parent.name}, which is {key}")
                links.append(ForeignKey(columns, parent.name, parent.key))
            database = database.with_table(replace(table, foreign_keys=links))
    return database


def _columns(table: Table, names: Iterable[str]) -> list[str]:
    return [table.find(name) for name in names if name.strip()]
