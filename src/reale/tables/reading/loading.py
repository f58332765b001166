"""From what a user calls DATA to a `Database`."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from reale.data.rows import WORKBOOK_SUFFIXES
from reale.data.workbooks import table_sheets
from reale.errors import RealeError
from reale.tables.column import CATEGORY, TEXT, Column, Style
from reale.tables.database import Database, ForeignKey, Table
from reale.tables.reading import grids
from reale.tables.reading.keys import infer_foreign_keys, infer_key
from reale.tables.reading.options import TableFormat, with_foreign_keys, with_keys
from reale.tables.reading.raw import RawTable, from_frame
from reale.tables.reading.types import typed_columns

log = logging.getLogger(__name__)

SQLITE_SUFFIXES = {".sqlite", ".sqlite3", ".db"}
FOLDER_SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", *WORKBOOK_SUFFIXES}
TABLE_OPTIONS = "decimal", "day_first", "types", "keys", "foreign_keys"
ROW_NUMBERS = ("", "Unnamed: 0")  # what pandas writes and reads over its index


def holds_tables(data: Any, format_name: str | None = None) -> bool:
    if format_name or not isinstance(data, str | Path):
        return format_name == "table" or isinstance(data, Database)
    return "://" in str(data) or Path(data).suffix.lower() in (*SQLITE_SUFFIXES, ".parquet")


def table_format(options: Mapping[str, Any]) -> TableFormat:
    if options.get("format", "table") != "table":
        raise RealeError(f"these are read as tables, and not with --format {options['format']}")
    for name in options.keys() - {"format", *(field.name for field in fields(TableFormat))}:
        raise RealeError(f"--{name.replace('_', '-')} is not an option for tables")
    return TableFormat(**{name: value for name, value in options.items() if name != "format"})


def read_database(data: Any, **options: Any) -> Database:
    """From a file, a folder, a database URL, a DataFrame or a dict of them. The options are `TableFormat`'s."""
    if isinstance(data, Database):
        return data
    form = table_format(options)
    raws = raw_tables(data, form)
    kinds = _given_kinds(raws, form)
    tables = {}
    for name, raw in raws.items():
        table = Table(name, typed_columns(raw, kinds[name], form.decimal, form.day_first))
        tables[name] = replace(table, key=raw.key or infer_key(table))

    database = with_keys(Database(tables), form.keys)
    is_declared = any(raw.foreign_keys for raw in raws.values())
    for name, table in database.tables.items():
        links = _declared_links(database, raws[name]) if is_declared else infer_foreign_keys(database, table)
        tables[name] = replace(table, foreign_keys=sorted(links, key=str))
    database = with_foreign_keys(Database(tables), form.foreign_keys)
    return Database({name: _with_notice(table) for name, table in database.tables.items()})


def raw_tables(data: Any, form: TableFormat) -> dict[str, RawTable]:
    if isinstance(data, pd.DataFrame):
        data = {"table": data}
    if isinstance(data, Mapping) and all(isinstance(frame, pd.DataFrame) for frame in data.values()):
        found = [from_frame(str(name), f"the DataFrame '{name}'", frame) for name, frame in data.items()]
    elif not isinstance(data, str | Path):
        raise RealeError("tables come from a path, a database URL, a DataFrame, or a dict of DataFrames by name")
    elif "://" in str(data):
        from reale.tables.reading.sql import from_url

        found = from_url(str(data))
    else:
        found = [table for path in _files(Path(data)) for table in _from_file(path, form)]
    if not any(len(table.cells) for table in found):
        raise RealeError("the data has no table with a row in it")
    tables: dict[str, RawTable] = {}
    for table in found:
        if tables.setdefault(table.name, table) is not table:
            raise RealeError(f"{tables[table.name].source} and {table.source} are both called {table.name}. Rename one")
    return tables


def _without_gz(path: Path) -> Path:
    return Path(path.name.removesuffix(".gz"))


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise RealeError(f"{path} is not a file, a folder or a database URL")
    if not path.is_dir():
        return [path]
    visible = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    files = [file for file in visible if _without_gz(file).suffix.lower() in FOLDER_SUFFIXES]
    if others := [file.name for file in visible if file not in files]:
        log.warning("%s: skipped %s. Tables end in %s", path, ", ".join(others), " ".join(sorted(FOLDER_SUFFIXES)))
    return files


def _from_file(path: Path, form: TableFormat) -> list[RawTable]:
    name, suffix = _without_gz(path).stem, path.suffix.lower()
    if suffix in SQLITE_SUFFIXES:
        from reale.tables.reading.sql import from_sqlite

        return from_sqlite(path)
    if suffix in WORKBOOK_SUFFIXES:
        sheets = [form.sheet] if form.sheet else table_sheets(path)
        return [grids.from_sheet(sheet if len(sheets) > 1 else name, path, sheet, form.saving) for sheet in sheets]
    if suffix != ".parquet":
        return [grids.from_text_file(name, path, form.saving)]
    try:
        return [from_frame(name, str(path), pd.read_parquet(path, dtype_backend="numpy_nullable"))]
    except ValueError as error:
        raise RealeError(f"{path} is not a readable Parquet file: {error}") from None


def _given_kinds(raws: Mapping[str, RawTable], form: TableFormat) -> dict[str, dict[str, str]]:
    kinds = {name: dict.fromkeys(ROW_NUMBERS, TEXT) for name in raws}
    empty = Column.of("", pd.Series([]), Style())
    outline = Database({name: Table(name, dict.fromkeys(raw.cells, empty)) for name, raw in raws.items()})
    for name, kind in form.types.items():
        for table, column in outline.find_columns(name):
            kinds[table.name][column] = kind
    return kinds


def _declared_links(database: Database, raw: RawTable) -> list[ForeignKey]:
    links, table = [], database.tables[raw.name]
    for columns, parent_name, parent_columns in raw.foreign_keys or ():
        with suppress(RealeError):  # SQLite keeps a foreign key whose table is gone
            parent = database.find(parent_name)
            if len(theirs := [parent.find(name) for name in parent_columns or parent.key]) == len(columns):
                links.append(ForeignKey([table.find(name) for name in columns], parent.name, theirs))
    return links


def _with_notice(table: Table) -> Table:
    """Say what is set aside. A foreign key is not, however wordy."""
    columns = dict(table.columns)
    for name in (name for link in table.foreign_keys for name in link.columns if columns[name].style.kind == TEXT):
        columns[name] = replace(columns[name], style=columns[name].style._replace(kind=CATEGORY))
    if unused := [name or "the unnamed column" for name, own in columns.items() if not own.is_usable]:
        log.warning("%s: set aside as free text, binary or row numbers: %s", table.name, ", ".join(unused))
    return replace(table, columns=columns)
