"""From rows of cells to facts by label."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reale.data.columns import (
    check_first_column,
    check_relation_names,
    check_triples,
    has_row_ids,
    match_columns,
    name_key,
)
from reale.data.file_format import FileFormat
from reale.data.headers import check_last_row, take_header
from reale.data.rows import Rows, read_rows
from reale.data.sheet import Sheet, normalise

__all__ = ["EXACT_TABS", "FactTable", "FileFormat", "facts_of", "find_facts", "normalise", "read_facts"]

log = logging.getLogger(__name__)

EXACT_TABS = FileFormat(separator="\t", header=False, relation_column=1)  # for files that we wrote


class FactTable(NamedTuple):
    """Facts by label. A row of `cells` indexes `labels`: the relation, the entities, then ABSENT."""

    labels: list[str]
    cells: np.ndarray
    lines: np.ndarray
    columns: tuple[str, ...] = ()  # the header's names in the order of `cells`, so the relation's comes first

    def relations(self) -> set[str]:
        return {self.labels[label] for label in np.unique(self.cells[:, 0])}


def read_facts(
    path: Path, form: FileFormat, known_relations: Collection[str] = (), columns: Sequence[str] = ()
) -> FactTable:
    """Read a file. The last two arguments come from the training facts, for a file of held-out facts or queries.

    `known_relations` settle doubts about a short file. If it has a header, that must name the `columns`, in any order.
    """
    rows, are_facts = read_rows(path, form)
    if are_facts:
        return find_facts(str(path), rows, FileFormat(header=False, relation_column=1))
    return find_facts(str(path), rows, form, known_relations, columns)


def find_facts(
    source: str, rows: Rows, form: FileFormat, known_relations: Collection[str] = (), columns: Sequence[str] = ()
) -> FactTable:
    """As `read_facts`, for rows that are already split into cells."""
    return facts_of(Sheet(source, rows), form, known_relations, columns)


def facts_of(sheet: Sheet, form: FileFormat, known_relations: Collection[str], columns: Sequence[str]) -> FactTable:
    is_frame = sheet.lines[0] == 0  # its column names are row 0
    take_header(sheet, form, known_relations, columns)
    sheet.skip_single_cells(keep=form.relation is not None)
    if form.header is not False and not is_frame:
        check_last_row(sheet, known_relations)

    is_assumed = False
    if columns and any(sheet.names):
        match_columns(sheet, columns if form.relation is None else columns[1:])
    else:
        is_assumed = _arrange_columns(sheet, form, known_relations)
    sheet.skip_single_cells(keep=form.relation is not None)
    if form.relation is not None:
        sheet.add_relation(form.relation)
    sheet.check_shape()

    if form.format == "triples":
        check_triples(sheet)
    if is_assumed:
        check_first_column(sheet, known_relations)
    if form.relation is None and form.format != "triples" and not (form.relation_column or is_frame):
        check_relation_names(sheet)
    while sheet.names and not sheet.names[-1]:
        sheet.names.pop()
    return FactTable(sheet.labels, sheet.cells, sheet.lines, tuple(sheet.names))


def _arrange_columns(sheet: Sheet, form: FileFormat, known_relations: Collection[str]) -> bool:
    """Drop row ids and put the relation first. Returns whether its column was merely assumed."""
    named = [column for column, name in enumerate(sheet.names) if name_key(name) == "relation"]
    column = form.relation_column - 1 if form.relation_column else named[0] if named else None
    if column != 0 and has_row_ids(sheet, form, column, known_relations):
        log.warning("%s: dropped the first column, which holds row ids", sheet.source)
        sheet.keep_columns(list(range(1, sheet.width)))
        column = column and column - 1
    if form.relation is None:
        sheet.put_relation_first(int(form.format == "triples") if column is None else column)
    return column is None and not form.locates_relation
