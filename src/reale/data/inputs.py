"""Facts from Python objects as well as from files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from reale.data.facts import Dataset
from reale.data.loading import STEMS, assemble, load_dataset
from reale.data.reading import FactTable, FileFormat, find_facts
from reale.data.rows import cell_text
from reale.errors import RealeError

Rows: TypeAlias = pd.DataFrame | Iterable[Sequence[Any]]
Data: TypeAlias = Dataset | str | Path | Rows | Mapping[str, Rows]


def read(data: Data, **form: Any) -> Dataset:
    """A data set from a path or a public name, from tuples or a DataFrame, or from a dict of those by split.

    The keywords are those of `FileFormat`, such as `relation="sold"`.
    """
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | Path):
        return load_dataset(data, FileFormat(**form))
    if not isinstance(data, Mapping):
        return assemble({"all": table_of(data, FileFormat(**form))})
    if "train" not in data or not set(data) <= set(STEMS):
        raise RealeError(f"the splits must be 'train' and, if you like, 'valid' and 'test', not {list(data)}")
    train = table_of(data["train"], FileFormat(**form), "train")
    held_out = (split for split in STEMS if split in data and split != "train")
    return assemble(
        {"train": train}
        | {split: table_of(data[split], FileFormat(**form), split, train.relations()) for split in held_out}
    )


def table_of(rows: Rows, form: FileFormat, name: str = "the facts", known_relations: Collection[str] = ()) -> FactTable:
    """Rows are counted from 1. A DataFrame's column names are its header, and a missing value is an empty cell."""
    if isinstance(rows, pd.DataFrame):
        form, first, rows = replace(form, header=True), 0, chain([rows.columns], rows.itertuples(index=False))
    else:
        column = None if form.relation else form.relation_column or 1
        form, first = replace(form, header=bool(form.header), relation_column=column), 1
    return find_facts(name, enumerate(map(cells_of, rows), first), form, known_relations)


def cells_of(row: Iterable[Any]) -> list[str]:
    if isinstance(row, str):
        raise RealeError(
            f"a fact is a relation and its entities, such as ('sold', 'drew', 'alex', 'book'), not {row!r}"
        )
    return list(map(cell_text, row))
