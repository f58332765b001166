"""`reale fill`: a copy of each table, with values in its empty cells."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from reale.data.facts import ABSENT
from reale.errors import RealeError
from reale.files import write_new_files
from reale.tables.database import Database, Table
from reale.tables.learning.fitting import fit_column
from reale.tables.learning.target import Target
from reale.tables.meant_gaps import accidental_gaps, why_gaps_may_be_meant
from reale.tables.reading.loading import read_database

log = logging.getLogger(__name__)

PROBABLY_RIGHT = 0.8
CELLS_FILE, CELL_COLUMNS = "cells.csv", ["table", "key", "column", "value", "probability"]
FORMULA_START = r"^(?=[=+\-@\t\r])(?![-+\d\s().,/%$€£]*(?:[eE][-+]\d+)?\Z)"  # a number or a phone number runs nothing
UNSAFE_IN_A_NAME = re.compile(r'^\.|[\x00-\x1f/\\:*?"<>|]')


class Filled(NamedTuple):
    tables: dict[str, pd.DataFrame]
    cells: pd.DataFrame  # a row for each cell that was filled
    accuracy: pd.DataFrame  # a row for each column


def fill(
    data: Any,
    out: str | Path | None = None,
    *,
    columns: str | Iterable[str] = (),
    min_probability: float | None = None,
    seed: int = 0,
    progress: bool = False,
    **options: Any,
) -> Filled:
    """Learn from tables and fill their empty cells. With `out`, the copies and `cells.csv` are written there.

    Every empty cell of the named `columns` gets a value. Without any, a cell of any column gets one that is probably
    right, unless it seems to be empty on purpose. The options are those of `read`.
    """
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise RealeError(f"--min-probability must be from 0 to 1, not {min_probability}")
    database, named = read_database(data, **options), [columns] if isinstance(columns, str) else list(columns)
    paths = _paths(database, Path(out)) if out is not None else {}
    least = (0 if named else PROBABLY_RIGHT) if min_probability is None else min_probability
    filled, cells, reports = database, [], []
    wanted = _named(database, named) if named else _with_gaps(database)
    for name, column in tqdm(wanted, "filling", unit="column", leave=False, disable=None if progress else True):
        target = Target(database, name, column)
        predictor, held_out = fit_column(target, seed)
        empty = np.flatnonzero(target.codes == ABSENT)
        rows = empty if named else accidental_gaps(target)
        values, chances = (array[:, 0] for array in predictor.answers(rows))
        is_kept = (chances >= least) & (values != ABSENT)
        rows, values, table = rows[is_kept], values[is_kept], filled.tables[name]
        own = target.own.column
        filled = filled.with_table(replace(table, columns=table.columns | {column: own.filled(rows, values)}))
        parts = name, table.keys(rows), column, own.labels(values), chances[is_kept]
        cells.append(pd.DataFrame(dict(zip(CELL_COLUMNS, parts, strict=True))))
        counts = {"table": name, "column": column, "empty": len(empty), "filled": len(rows)}
        reports.append(counts | held_out.summary(target))

    found = pd.concat(cells, ignore_index=True) if cells else pd.DataFrame(columns=CELL_COLUMNS)
    if out is not None:
        texts = {paths[name]: _csv(table.cells()) for name, table in filled.tables.items()}
        write_new_files(texts | {Path(out, CELLS_FILE): _csv(found.round({"probability": 4}))})
    frames = {"table": data} if isinstance(data, pd.DataFrame) else data if isinstance(data, Mapping) else {}
    frames = {str(name): frame for name, frame in frames.items()}
    copies = {name: _copy(database.tables[name], table, frames.get(name)) for name, table in filled.tables.items()}
    return Filled(copies, found, pd.DataFrame(reports))


def _copy(before: Table, after: Table, frame: pd.DataFrame | None) -> pd.DataFrame:
    """A DataFrame keeps its index and types, since each new value is copied from a row that has it."""
    if frame is None:
        return pd.DataFrame({name: column.typed() for name, column in after.columns.items()})
    copy = frame.copy()
    for place, name in enumerate(list(after.columns)[-frame.shape[1] :]):  # a named index comes first
        old, new = before.columns[name].codes, after.columns[name].codes
        if len(rows := np.flatnonzero(old != new)):
            sources, known = np.arange(len(frame)), np.flatnonzero(old != ABSENT)
            sources[rows] = known[np.unique(old[known], return_index=True)[1]][new[rows]]
            copy.isetitem(place, frame.iloc[sources, place].set_axis(frame.index))
    return copy


def _named(database: Database, names: list[str]) -> list[tuple[str, str]]:
    places: dict[tuple[str, str], None] = {}
    for name in names:
        found = database.find_columns(name)
        usable = [(table.name, column) for table, column in found if column in table.predictable]
        if not usable:
            raise RealeError(
                f"{name} cannot be filled: it is a key, has no values, or is set aside. See --key and --type"
            )
        places |= dict.fromkeys(usable)
    return list(places)


def _with_gaps(database: Database) -> list[tuple[str, str]]:
    places = []
    for table in database.tables.values():
        for name in (name for name in table.predictable if (table.columns[name].codes == ABSENT).any()):
            if reason := why_gaps_may_be_meant(table.columns[name]):
                log.warning("%s.%s %s, so its gaps may be meant. --column fills it", table.name, name, reason)
            else:
                places.append((table.name, name))
    return places


def _paths(database: Database, folder: Path) -> dict[str, Path]:
    taken, paths = {CELLS_FILE}, {}
    for name in database.tables:
        stem = UNSAFE_IN_A_NAME.sub("_", name)
        while f"{stem}.csv".casefold() in taken:
            stem += "_"
        taken.add(f"{stem}.csv".casefold())
        paths[name] = folder / f"{stem}.csv"
        if paths[name].exists() and not (folder / CELLS_FILE).exists():  # before the work, and not after it
            raise RealeError(f"{paths[name]} already holds other data. Choose another folder, or remove it")
    return paths


def _csv(table: pd.DataFrame) -> str:
    """As `csv_text`, but a copy keeps -1,5 and +44 20 7946 as they are."""
    guarded = {}
    for name, cells in table.items():
        is_risky = cells.astype("str").str.startswith(tuple("=+-@\t\r"))
        safe = cells[is_risky].map(lambda text: re.sub(FORMULA_START, "'", text))
        guarded[re.sub(FORMULA_START, "'", name)] = cells.mask(is_risky, safe) if is_risky.any() else cells
    return pd.DataFrame(guarded).to_csv(index=False, lineterminator="\n")
