"""Every table of a database, with its declared keys. Nothing is written, and no message holds the password."""

import sqlite3
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sql

from reale.errors import RealeError
from reale.tables.database import ForeignKey
from reale.tables.reading.raw import RawTable, from_frame

ROWS_AT_ONCE = 50_000
READ_ONLY = {
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}


def from_url(address: str) -> list[RawTable]:
    try:
        url = sql.make_url(address)
    except (sql.exc.ArgumentError, ValueError):
        raise RealeError("the database URL is not of the form postgresql://user:password@host:port/name") from None
    if url.get_backend_name() == "sqlite":
        return from_sqlite(Path((url.database or "").removeprefix("file:")))
    if url.password and address.count("@") > 1 + (url.username or "").count("@"):
        raise RealeError("the database URL has several @ signs. Write one in a password as %40")
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    shown = sql.URL.create(url.get_backend_name(), host=url.host, port=url.port, database=url.database)
    try:
        return _read(sql.create_engine(url, poolclass=sql.NullPool), str(shown))
    except (ImportError, sql.exc.NoSuchModuleError) as error:
        raise RealeError(f"{shown} needs a driver, such as psycopg for PostgreSQL: {error}") from None
    except sql.exc.SQLAlchemyError as error:
        problem = str(getattr(error, "orig", error)).strip()
        secrets = [url.password, *(value for name, value in url.query.items() if "pass" in name.lower())]
        for secret in filter(None, secrets):
            problem = problem.replace(str(secret), "***")
        raise RealeError(f"cannot read {shown}: {problem}") from None


def from_sqlite(path: Path) -> list[RawTable]:
    if not path.is_file():
        raise RealeError(f"{path} is not a file")
    address = f"{path.resolve().as_uri()}?mode=ro"
    engine = sql.create_engine("sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=sql.NullPool)
    try:
        return _read(engine, str(path))
    except sql.exc.DBAPIError as error:
        raise RealeError(f"cannot read {path}: {error.orig}") from None


def _read(engine: sql.Engine, source: str) -> list[RawTable]:
    with engine.connect() as connection:  # which ends with a rollback
        if statement := READ_ONLY.get(engine.dialect.name):
            connection.exec_driver_sql(statement)
        inspector = sql.inspect(connection)
        return [_table(connection, inspector, name, source) for name in sorted(inspector.get_table_names())]


def _table(connection: sql.Connection, inspector: sql.Inspector, name: str, source: str) -> RawTable:
    # Columns without types, since SQLite lets any value into any column.
    columns: list[Any] = [sql.column(column["name"]) for column in inspector.get_columns(name)]
    result = connection.execute(sql.select(sql.table(name, *columns)).execution_options(yield_per=ROWS_AT_ONCE))
    names, batches = list(result.keys()), result.partitions()
    parts = [from_frame(name, f"{source}, table {name}", pd.DataFrame(rows, None, names, object)) for rows in batches]
    table = parts[0] if parts else from_frame(name, source, pd.DataFrame(columns=names))
    table.cells = pd.concat([part.cells for part in parts or [table]])
    table.binary = {column for part in parts for column in part.binary}
    if key := inspector.get_pk_constraint(name)["constrained_columns"]:
        # A database returns rows in any order, and sorts text by its own rules.
        table.key, table.cells = key, table.cells.sort_values(key, key=_sortable)
    table.cells.index = pd.RangeIndex(1, len(table.cells) + 1)
    links = (link for link in inspector.get_foreign_keys(name) if not link["referred_schema"])
    table.foreign_keys = [
        ForeignKey(link["constrained_columns"], link["referred_table"], link["referred_columns"]) for link in links
    ]
    return table


def _sortable(texts: pd.Series) -> pd.Series:
    return texts.str.zfill(20) if texts.str.isdigit().all() else texts
