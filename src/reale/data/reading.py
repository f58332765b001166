"""From rows of cells to facts by label."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reale.data.columns import check_column_order, has_row_ids, match_columns, name_key, named_triple_columns
from reale.data.file_format import FileFormat
from reale.data.headers import check_last_row, take_header
from reale.data.relation_checks import (
    check_first_column,
    check_known_relations,
    check_relation_names,
    check_triples,
    starts_with_relations,
)
from reale.data.rows import Rows, read_rows
from reale.data.schema import Role
from reale.data.sheet import Sheet, normalise
from reale.data.statements import MOST_CELLS, arrange_statements

__all__ = ["EXACT_TABS", "FactTable", "FileFormat", "facts_of", "normalise", "read_facts", "sheet_of"]

log = logging.getLogger(__name__)

EXACT_TABS = FileFormat(separator="\t", header=False, relation_column=1)  # for files that we wrote


class FactTable(NamedTuple):
    """Facts by label. A row of `cells` indexes `labels`: the relation, the entities, then ABSENT."""

    labels: list[str]
    cells: np.ndarray
    lines: np.ndarray
    columns: tuple[str, ...] = ()  # the header's names in the order of `cells`, so the relation's comes first
    forms: Mapping[str, tuple[Role, ...]] | None = None  # of statements: the roles, by the label in a row's first cell

    def relations(self) -> set[str]:
        return {self.labels[label] for label in np.flatnonzero(np.bincount(self.cells[:, 0]))}


def read_facts(
    path: Path,
    form: FileFormat,
    known_relations: Collection[str] = (),
    columns: Sequence[str] = (),
    *,
    queries: bool = False,
) -> FactTable:
    """Read a file. `known_relations` and `columns` are the training facts', for a file that goes with those.

    The relations settle doubts about a short file, and its header, if it has one, is matched to the columns. With
    `queries`, a doubtful row is kept, since the caller reports each row that it cannot answer.
    """
    rows, are_facts = read_rows(path, form)
    if are_facts:
        form = FileFormat(header=False, relation_column=1)
    return facts_of(sheet_of(str(path), rows, form), form, known_relations, columns, queries)


def sheet_of(source: str, rows: Rows, form: FileFormat) -> Sheet:
    return Sheet(source, rows, MOST_CELLS) if form.format == "statements" else Sheet(source, rows)


def facts_of(
    sheet: Sheet, form: FileFormat, known_relations: Collection[str], columns: Sequence[str], queries: bool
) -> FactTable:
    """As `read_facts`, for rows that are already split into cells."""
    is_frame = sheet.lines[0] == 0  # its column names are row 0
    take_header(sheet, form, known_relations, columns, queries)
    sheet.skip_single_cells(keep=form.relation is not None)
    if form.header is not False and not (is_frame or queries):
        check_last_row(sheet, known_relations)
    if form.format == "statements":
        return _statements_of(sheet, form, known_relations, queries)
    if known_relations and starts_with_relations(sheet, form, known_relations):
        form = replace(form, format=None, relation=None, relation_column=1)

    is_assumed = False
    expected = columns if form.relation is None else columns[1:]
    if not match_columns(sheet, expected):
        is_assumed = _arrange_columns(sheet, form, known_relations, expected, queries)
        check_column_order(sheet, expected)
    sheet.skip_single_cells(keep=form.relation is not None)
    if form.relation is not None:
        sheet.add_relation(form.relation)
    sheet.check_shape(allows_gaps=queries)

    if form.format == "triples" and not queries:
        check_triples(sheet)
    if is_assumed and known_relations:
        check_known_relations(sheet, known_relations)
    elif is_assumed:
        check_first_column(sheet)
    if form.relation is None and form.format != "triples" and not (form.relation_column or is_frame or queries):
        check_relation_names(sheet)
    while sheet.names and not sheet.names[-1]:
        sheet.names.pop()
    return FactTable(sheet.labels, sheet.cells, sheet.lines, tuple(sheet.names))


def _statements_of(sheet: Sheet, form: FileFormat, known_relations: Collection[str], queries: bool) -> FactTable:
    """A query keeps its qualifiers among its cells, as on the command line."""
    if form.row_ids:
        sheet.keep_columns(list(range(1, sheet.width)))
    if not (known_relations and starts_with_relations(sheet, form, known_relations)):
        sheet.put_relation_first((form.relation_column or 2) - 1)
    if queries:
        sheet.label_gaps()
    forms = None if queries else arrange_statements(sheet)
    return FactTable(sheet.labels, sheet.cells, sheet.lines, forms=forms)


def _arrange_columns(
    sheet: Sheet, form: FileFormat, known_relations: Collection[str], expected: Sequence[str], queries: bool
) -> bool:
    """Drop row ids and put the relation first. Returns whether its column was merely assumed."""
    named = [column for column, name in enumerate(sheet.names) if name_key(name) == "relation"]
    column = form.relation_column - 1 if form.relation_column else named[0] if named else None
    is_whole_table = form.relation is not None and form.row_ids is None and sheet.width == len(expected)
    if column != 0 and not is_whole_table and has_row_ids(sheet, form, column, known_relations, queries):
        log.warning("%s: dropped the first column, which holds row ids", sheet.source)
        sheet.keep_columns(list(range(1, sheet.width)))
        column = column and column - 1
    if form.format == "triples" and not form.relation_column and (order := named_triple_columns(sheet)):
        sheet.keep_columns(order)
    elif form.relation is None:
        sheet.put_relation_first(int(form.format == "triples") if column is None else column)
    return column is None and not form.locates_relation
