"""Facts from Python objects as well as from files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from reale.data.facts import Dataset
from reale.data.loading import STEMS, load_dataset, read_splits
from reale.data.reading import FactTable, FileFormat, facts_of, sheet_of
from reale.data.relation_checks import check_not_triples
from reale.data.rows import cell_text
from reale.errors import RealeError

type Rows = pd.DataFrame | Iterable[Sequence[Any]]
type Data = Dataset | str | Path | Rows | Mapping[str, Rows]


def read(data: Data, **form: Any) -> Dataset:
    """A data set from a path or a public name, from tuples or a DataFrame, or from a dict of those by split.

    The keywords are those of `FileFormat`, such as `relation="sold"`.
    """
    return read_beside(data, FileFormat(**form))


def read_beside(data: Data, form: FileFormat, relations: Collection[str] = (), columns: Sequence[str] = ()) -> Dataset:
    """As `read`, for facts that go with a run that has these relations and columns."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | Path):
        return load_dataset(data, form, relations, columns)
    if isinstance(data, Mapping) and ("train" not in data or not set(data) <= set(STEMS)):
        raise RealeError(f"the splits must be 'train' and, if you like, 'valid' and 'test', not {list(data)}")
    splits = {split: data[split] for split in STEMS if split in data} if isinstance(data, Mapping) else {"all": data}

    def read_rows(split: str, rows: Rows, *known: Any) -> FactTable:
        return table_of(rows, form, "the facts" if split == "all" else split, *known)

    return read_splits(splits, read_rows, form, relations, columns)


def table_of(
    rows: Rows,
    form: FileFormat,
    name: str = "the facts",
    known_relations: Collection[str] = (),
    columns: Sequence[str] = (),
    *,
    queries: bool = False,
) -> FactTable:
    """Rows are counted from 1. A DataFrame's column names are its header, and a missing value is an empty cell."""
    if isinstance(rows, pd.DataFrame):
        # Columns that pandas numbered have no names to match.
        has_names = list(rows.columns) != list(range(rows.shape[1]))
        cells = map(cells_of, chain([rows.columns] if has_names else [], rows.itertuples(index=False)))
        sheet = sheet_of(name, enumerate(cells, 0 if has_names else 1), form)
        return facts_of(sheet, replace(form, header=has_names), known_relations, columns, queries)
    sheet, form = sheet_of(name, enumerate(map(cells_of, rows), 1), form), replace(form, header=bool(form.header))
    if (
        form.relation is None
        and not form.starts_with_subject
        and not (form.relation_column or form.row_ids or form.header)
    ):
        # Tuples are taken at their word, unless they are evidently triples.
        if not (form.format or known_relations):
            check_not_triples(sheet)
        form = replace(form, relation_column=1)
    return facts_of(sheet, form, known_relations, columns, queries)


def cells_of(row: Iterable[Any]) -> list[str]:
    if isinstance(row, str):
        raise RealeError(
            f"a fact is a relation and its entities, such as ('sold', 'drew', 'alex', 'book'), not {row!r}"
        )
    return list(map(cell_text, row))
