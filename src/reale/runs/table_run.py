"""A run on tables: the database, and a predictor for each of its columns. Its folder is like any other run's."""

from __future__ import annotations

import hashlib
import json
import time
import zlib
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from tqdm import tqdm

from reale.errors import RealeError
from reale.files import read_json
from reale.runs.folder import claimed, verify, write_new_run, write_run
from reale.runs.records import FACTS_FILE, LABELS_FILE, WEIGHTS_FILE, Identity, Record
from reale.runs.trainer import earlier_record
from reale.tables.column import Column, Style
from reale.tables.database import Database, ForeignKey, Table
from reale.tables.learning.evidence import Source
from reale.tables.learning.held_out import HeldOut
from reale.tables.learning.predictor import ColumnModel, ColumnPredictor
from reale.tables.learning.target import Target
from reale.tables.learning.trees import Trees

MODEL, REVISION = "tables", "1"
type Place = tuple[str, str]  # a table and its column


@dataclass(frozen=True)
class TableRun:
    record: Record
    database: Database
    models: dict[Place, ColumnModel]
    held_out: dict[Place, HeldOut]

    def predictor(
        self, place: Place, rows: pd.DataFrame | None = None, given: Collection[str] | None = None
    ) -> ColumnPredictor:
        """For the table with these further `rows`. If not all columns are `given`, one is fitted on those that are."""
        table, model = self.database.tables[place[0]], self.models.get(place)
        needed = {name for name, column in table.columns.items() if column.is_usable and name != place[1]}
        given = None if given is None or needed.issubset(given) else given
        target = Target(self.database, *place, given)
        if given is not None or not model or not model.attributes <= target.attributes.keys():
            model = _fit_column(target, self.record.identity.seed)[0].model
        if rows is not None:
            target = Target(self.database.with_table(table.extended(rows)), *place, given)
        return ColumnPredictor(target, model)

    def save(self, folder: str | Path) -> None:
        write_new_run(Path(folder), self.record, self.files())

    def files(self) -> dict[str, bytes]:
        tables, arrays = _stored_tables(self.database)
        models, weights = [], {}
        for number, (place, model) in enumerate(self.models.items()):
            trees = model.trees and asdict(model.trees)
            models.append({"place": place, "sources": model.sources})
            weights[f"{number} weights"] = model.weights
            weights[f"{number} trees"] = np.frombuffer(zlib.compress(json.dumps(trees).encode(), 1), np.uint8)
            arrays |= {f"{number} {name}": array for name, array in self.held_out[place]._asdict().items()}
        return {
            LABELS_FILE: json.dumps({"tables": tables, "models": models}, ensure_ascii=False).encode(),
            FACTS_FILE: safetensors.numpy.save(arrays),
            WEIGHTS_FILE: safetensors.numpy.save(weights),
        }

    @classmethod
    def load(cls, folder: Path) -> TableRun:
        verify(folder, record := Record.load(folder))
        try:
            labels = read_json(folder / LABELS_FILE)
            arrays, weights = (safetensors.numpy.load_file(folder / name) for name in (FACTS_FILE, WEIGHTS_FILE))
            run = cls(record, _database_of(labels["tables"], arrays), {}, {})
            for number, stored in enumerate(labels["models"]):
                trees = json.loads(zlib.decompress(weights[f"{number} trees"].tobytes()))
                sources, place = (
                    [Source(kind, tuple(names)) for kind, names in stored["sources"]],
                    tuple(stored["place"]),
                )
                run.models[place] = ColumnModel(sources, weights[f"{number} weights"], trees and Trees(**trees))
                run.held_out[place] = HeldOut(*(arrays[f"{number} {name}"] for name in HeldOut._fields))
        except (KeyError, TypeError, ValueError, zlib.error, safetensors.SafetensorError) as error:
            raise RealeError(f"the files in {folder} do not fit together: {error}") from None
        return run


def train_tables(database: Database, folder: Path | None, seed: int, progress: bool) -> TableRun:
    identity = Identity(model=MODEL, settings={}, seed=seed, data_hash=_digest(database), revision=REVISION)
    if folder is None:
        return _fitted(database, identity, progress)
    with claimed(folder):
        if earlier_record(folder, identity):
            return TableRun.load(folder)
        run = _fitted(database, identity, progress)
        write_run(folder, run.record, run.files())
        return run


def _fitted(database: Database, identity: Identity, progress: bool) -> TableRun:
    run, start = TableRun(Record.untrained(identity), database, {}, {}), time.perf_counter()
    places = [(table.name, name) for table in database.tables.values() for name in table.predictable]
    for place in tqdm(places, "training", unit="column", leave=False, disable=None if progress else True):
        target = Target(database, *place)
        if target.size > 1 and (target.is_a_quantity or target.counts.max() > 1):
            predictor, run.held_out[place] = _fit_column(target, identity.seed)
            run.models[place] = predictor.model
    if not run.models:
        raise RealeError("there is nothing to learn: no column has both several values and one that comes twice")
    ranks = np.concatenate([own.ranks for own in run.held_out.values()])
    run.record.valid = {"mrr": float(np.mean(1 / ranks)), "hits@1": float(np.mean(ranks == 1)), "queries": len(ranks)}
    run.record.training_seconds = run.record.total_seconds = time.perf_counter() - start
    return run


def _fit_column(target: Target, seed: int) -> tuple[ColumnPredictor, HeldOut]:
    from reale.tables.learning.fitting import fit_column  # SciPy would slow the start of every other command

    return fit_column(target, seed)


def _stored_tables(database: Database) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    tables, arrays = [], {}
    for number, table in enumerate(database.tables.values()):
        columns = [(name, column.style, column.texts.tolist()) for name, column in table.columns.items()]
        tables.append({"name": table.name, "key": table.key, "foreign_keys": table.foreign_keys, "columns": columns})
        arrays[f"table {number}"] = np.stack([column.spelling for column in table.columns.values()])
    return tables, arrays


def _database_of(stored: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> Database:
    tables = {}
    for number, table in enumerate(stored):
        columns = {
            name: Column(name, pd.Series(texts, dtype="str"), spelling, Style(*style))
            for (name, style, texts), spelling in zip(table["columns"], arrays[f"table {number}"], strict=True)
        }
        tables[table["name"]] = Table(
            table["name"], columns, table["key"], list(map(ForeignKey._make, table["foreign_keys"]))
        )
    return Database(tables)


def _digest(database: Database) -> str:
    tables, arrays = _stored_tables(database)
    return hashlib.sha256(
        b"".join([json.dumps(tables).encode(), *map(np.ndarray.tobytes, arrays.values())])
    ).hexdigest()[:12]
