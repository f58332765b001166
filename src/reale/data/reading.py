"""Finding the facts in rows of cells: headers, row ids and the relation's column."""

import logging
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, MAX_ARITY
from reale.data.rows import Rows, read_rows
from reale.errors import RealeError

log = logging.getLogger(__name__)

HEADER_WORDS = {"relation", "predicate"}
NUMBERED = re.compile(r"(\D*)(\d{1,18})")
COLUMN_ADVICE = (
    "Give --relation NAME for a table of one relation, or --relation-column N (1 if the first column is right), "
    "and --header if the first row holds column names"
)


@dataclass(frozen=True)
class FileFormat:
    """What cannot be seen in a file itself."""

    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool | None = None  # None looks for one
    relation: str | None = None  # the relation of a table that has no column for it
    relation_column: int | None = None  # counted from 1


EXACT_TABS = FileFormat(separator="\t", header=False, relation_column=1)  # for files that we wrote


class FactTable(NamedTuple):
    """Facts by label. A row of `cells` indexes `labels`: the relation, the entities, then ABSENT."""

    labels: list[str]
    cells: np.ndarray
    lines: np.ndarray

    def relations(self) -> set[str]:
        return {self.labels[label] for label in np.unique(self.cells[:, 0])}


def normalise(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


def read_facts(path: Path, form: FileFormat, known_relations: Collection[str] = ()) -> FactTable:
    """Read a file. `known_relations`, from the training file, settle doubts about a short held-out one."""
    return find_facts(str(path), read_rows(path, form.separator, form.encoding, form.sheet), form, known_relations)


def find_facts(source: str, rows: Rows, form: FileFormat, known_relations: Collection[str] = ()) -> FactTable:
    sheet = _Sheet(source, rows)
    header = sheet.take_header(form.header)
    named = [column for column, name in enumerate(header) if name.lower() in HEADER_WORDS]
    column = form.relation_column - 1 if form.relation_column else named[0] if named else None
    is_assumed = column is None and form.relation is None

    sheet.skip_single_cells(keep=form.relation is not None)
    is_index = header[:1] == [""] or (sheet.counts_up() and not set(sheet.column(0)) <= set(known_relations))
    if column != 0 and is_index:
        log.warning("%s: dropped the first column, which holds row ids", source)
        sheet.cells = sheet.cells[:, 1:]
        column = column and column - 1
        sheet.skip_single_cells(keep=form.relation is not None)
    sheet.put_relation_first(column or 0, form.relation)
    sheet.check_shape()
    if is_assumed and not known_relations:
        sheet.check_first_column()
    return FactTable(sheet.labels, sheet.cells, sheet.lines)


class _Sheet:
    """The rows that are not blank, as label numbers, with each row's line number."""

    def __init__(self, source: str, rows: Rows) -> None:
        self.source = source
        raw_number: dict[str, int] = defaultdict(count().__next__)
        cells, lengths, lines = array("i"), array("i"), array("i")
        for line, row in rows:
            while row and not row[-1].strip():
                row.pop()
            if len(row) > 2 * MAX_ARITY:
                raise self.error(line, f"{len(row)} cells, but the limit is {MAX_ARITY} entities in a fact")
            if row:
                cells.extend(map(raw_number.__getitem__, row))
                lengths.append(len(row))
                lines.append(line)
        if not lines:
            raise RealeError(f"{source} holds no facts")

        number = {"": ABSENT}
        cleaned = np.array([number.setdefault(normalise(text), len(number) - 1) for text in raw_number], np.int32)
        self.labels = list(number)[1:]
        self.lines = np.array(lines)
        self.cells = np.full((len(lines), max(lengths)), ABSENT, np.int32)
        self.cells[np.arange(max(lengths)) < np.array(lengths)[:, None]] = cleaned[np.array(cells)]
        self.cells = self.cells[:, (self.cells != ABSENT).any(axis=0).argmax() :]  # a spreadsheet's margin

    def error(self, line: int, problem: str) -> RealeError:
        return RealeError(f"{self.source}, line {line}: {problem}")

    def text(self, cells: np.ndarray) -> list[str]:
        return ["" if cell == ABSENT else self.labels[cell] for cell in cells.tolist()]

    def column(self, index: int) -> list[str]:
        return self.text(self.cells[:, index])

    def filled(self) -> np.ndarray:
        return (self.cells != ABSENT).sum(axis=1)

    def skip(self, is_skipped: np.ndarray, what: str) -> None:
        lines = self.lines[is_skipped]
        if len(lines):
            named = ", ".join(map(str, lines[:5])) + (f" and {len(lines) - 5} more" if len(lines) > 5 else "")
            if lines.any():  # line 0 is a DataFrame's column names
                log.warning("%s, line %s: skipped %s", self.source, named, what)
            self.cells, self.lines = self.cells[~is_skipped], self.lines[~is_skipped]
        if not len(self.lines):
            raise RealeError(f"{self.source} holds no facts")

    def take_header(self, is_promised: bool | None) -> list[str]:
        first_full = int((self.filled() > 1).argmax())
        header = self.text(self.cells[first_full])
        is_recognised = bool(HEADER_WORDS & {name.lower() for name in header})
        if is_promised is False or not (is_promised or is_recognised):
            return []
        is_repeat = (self.cells == self.cells[first_full]).all(axis=1) & is_recognised  # as in joined files
        self.skip(is_repeat | (np.arange(len(self.cells)) <= first_full), "the header")
        return header

    def skip_single_cells(self, keep: bool) -> None:
        is_single = self.filled() <= 1
        if is_single.sum() * 2 <= len(is_single):
            self.skip(is_single, "a row with one cell")
        elif not keep:
            raise self.error(
                self.lines[is_single][0],
                "one cell, like most rows. A fact is a relation and its entities; try --separator",
            )

    def counts_up(self) -> bool:
        first = self.cells[:, 0]
        if len(first) < 2 or len(np.unique(first)) < len(first):
            return False
        matches = [NUMBERED.fullmatch(text) for text in self.column(0)]
        return all(a and b and a[1] == b[1] and int(a[2]) < int(b[2]) for a, b in pairwise(matches))

    def put_relation_first(self, column: int, name: str | None) -> None:
        if name is not None:
            if not (name := normalise(name)):
                raise RealeError("--relation needs a name")
            if name not in self.labels:
                self.labels.append(name)
            self.cells = np.insert(self.cells, 0, self.labels.index(name), axis=1)
        elif column >= self.cells.shape[1]:
            raise RealeError(f"{self.source} has no column {column + 1} to take the relation from")
        elif column:
            self.cells = np.c_[self.cells[:, column], np.delete(self.cells, column, axis=1)]

    def check_shape(self) -> None:
        has_gap = ((self.cells[:, :-1] == ABSENT) & (self.cells[:, 1:] != ABSENT)).any(axis=1)
        if has_gap.any():
            raise self.error(self.lines[has_gap][0], "an empty cell comes before a filled one")
        arity = self.filled() - 1
        if arity.max() > MAX_ARITY:
            raise self.error(self.lines[arity.argmax()], f"{arity.max()} entities, but the limit is {MAX_ARITY}")
        self.cells = self.cells[:, : 1 + arity.max()]

    def check_first_column(self) -> None:
        """Relations are few and recur, and are not also entities, unless everything is named by numbers."""
        first = np.unique(self.cells[:, 0])
        shared = [text for text in self.text(first[np.isin(first, self.cells[:, 1:])]) if not text.isdigit()]
        if len(first) > max(7, len(self.cells) / 2) or len(shared) >= max(2, len(first) / 2):
            raise RealeError(f"{self.source}: the first column looks like entities, not relations. {COLUMN_ADVICE}")
        uses = np.bincount(self.cells[self.cells != ABSENT])
        is_lonely = ((uses[self.cells] == 1) | (self.cells == ABSENT)).all(axis=1)
        if len(self.cells) >= 20 and is_lonely[0] and is_lonely.sum() == 1 and (self.cells[0] != ABSENT).all():
            raise self.error(self.lines[0], f"these look like column names, not a fact. {COLUMN_ADVICE}")
