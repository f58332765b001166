"""`reale.read`: facts or tables, as the data's name or the format says."""

from typing import Any

from reale.data import inputs
from reale.data.facts import Dataset
from reale.errors import RealeError
from reale.tables.database import Database
from reale.tables.reading.loading import TABLE_OPTIONS, holds_tables, read_database


def read(data: inputs.Data | Database, **options: Any) -> Dataset | Database:
    """From a path, a URL or a public name, from tuples or a DataFrame, or from a dict of those by split or table.

    The keywords are those of `FileFormat` or of `TableFormat`, such as `relation="sold"` or `format="table"`.
    """
    if isinstance(data, Database) or holds_tables(data, options.get("format")):
        return read_database(data, **options)
    for name in options.keys() & TABLE_OPTIONS:
        raise RealeError(f"the option '{name}' is for tables. Give --format table")
    return inputs.read(data, **options)
