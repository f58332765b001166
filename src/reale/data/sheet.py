"""Rows of cells as one array, in which facts are then looked for."""

import unicodedata
from array import array
from collections import defaultdict
from itertools import count

import numpy as np

from reale.data.facts import ABSENT, MAX_ARITY, MOST_QUALIFIERS
from reale.data.rows import Rows, report_skipped
from reale.errors import RealeError

LIMITS = f"{MAX_ARITY} entities in a fact, or {MOST_QUALIFIERS} qualifiers with --format statements"


def normalise(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


class Sheet:
    """The rows that are not blank, as label numbers, with each row's line number."""

    def __init__(self, source: str, rows: Rows, most_cells: int = 2 * MAX_ARITY) -> None:
        self.source = source
        self.names: list[str] = []  # of the columns, once a header is found
        raw_number: dict[str, int] = defaultdict(count().__next__)
        cells, lengths, lines = array("i"), array("i"), array("i")
        for line, row in rows:
            while row and not row[-1].strip():
                row.pop()
            if len(row) > most_cells:
                raise self.error(line, f"{len(row)} cells, but the limit is {LIMITS}")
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

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    def name(self, column: int) -> str:
        return self.names[column] if column < len(self.names) else ""

    def error(self, line: int, problem: str) -> RealeError:
        return RealeError(f"{self.source}, line {line}: {problem}")

    def text(self, cells: np.ndarray) -> list[str]:
        return ["" if cell == ABSENT else self.labels[cell] for cell in cells.tolist()]

    def row(self, index: int) -> list[str]:
        """Its filled cells."""
        return list(filter(None, self.text(self.cells[index])))

    def counts(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The column's distinct labels, and how often each occurs there."""
        counts = np.bincount(self.cells[:, column] - ABSENT)[1:]
        return np.flatnonzero(counts), counts[counts > 0]

    def distinct(self, column: int) -> set[str]:
        return set(self.text(self.counts(column)[0]))

    def filled(self) -> np.ndarray:
        # By column, which is several times faster than a sum along short rows.
        return sum((column != ABSENT for column in self.cells.T), np.zeros(len(self.cells), np.int32))

    def uses(self) -> np.ndarray:
        """How often each cell's label occurs in the sheet, and 0 for an empty cell."""
        counts = np.bincount(self.cells[self.cells != ABSENT], minlength=len(self.labels))
        return np.r_[counts, 0].astype(np.int32)[self.cells]

    def skip(self, is_skipped: np.ndarray, what: str) -> None:
        if is_skipped.any():
            report_skipped(self.source, self.lines[is_skipped].tolist(), what)
            self.cells, self.lines = self.cells[~is_skipped], self.lines[~is_skipped]
        if not len(self.lines):
            raise RealeError(f"{self.source} holds no facts")

    def skip_single_cells(self, keep: bool) -> None:
        is_single = self.filled() <= 1
        if is_single.sum() * 2 <= len(is_single):
            self.skip(is_single, "a row with one cell")
        elif not keep:
            raise self.error(
                self.lines[is_single][0],
                "one cell, like most rows. A fact is a relation and its entities; try --separator",
            )

    def keep_columns(self, columns: list[int]) -> None:
        self.names = [self.name(column) for column in columns] if self.names else []
        self.cells = self.cells[:, columns]

    def put_relation_first(self, column: int) -> None:
        if column >= self.width:
            raise RealeError(f"{self.source} has no column {column + 1} to take the relation from")
        if column:
            self.keep_columns([column, *(other for other in range(self.width) if other != column)])

    def add_relation(self, name: str) -> None:
        if not (name := normalise(name)):
            raise RealeError("--relation needs a name")
        if name not in self.labels:
            self.labels.append(name)
        self.cells = np.insert(self.cells, 0, self.labels.index(name), axis=1)
        self.names = ["relation", *self.names] if self.names else []

    def has_gap(self) -> np.ndarray:
        """For each row, whether an empty cell comes before a filled one."""
        return ((self.cells[:, :-1] == ABSENT) & (self.cells[:, 1:] != ABSENT)).any(axis=1)

    def label_gaps(self) -> None:
        """They become an empty label, which no run knows."""
        is_filled_later = np.logical_or.accumulate(self.cells[:, ::-1] != ABSENT, axis=1)[:, ::-1]
        self.cells = np.where(is_filled_later & (self.cells == ABSENT), len(self.labels), self.cells)
        self.labels.append("")

    def check_shape(self, allows_gaps: bool) -> None:
        if (has_gap := self.has_gap()).any():
            if not allows_gaps:
                problem = "an empty cell comes before a filled one. For a table with gaps, give --format table"
                raise self.error(self.lines[has_gap][0], problem)
            self.label_gaps()
        arity = self.filled() - 1
        if arity.max() > MAX_ARITY:
            raise self.error(self.lines[arity.argmax()], f"{arity.max()} entities, but the limit is {MAX_ARITY}")
        self.cells = self.cells[:, : 1 + arity.max()]
