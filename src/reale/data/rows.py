"""Splitting a file into numbered rows of cells, and joining cells again."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from reale.errors import RealeError

Rows = Iterable[tuple[int, list[str]]]

LONGEST_LINE = 100_000
SAMPLED_LINES = 1000
QUOTED_CELL = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
UNCLOSED, UNOPENED = re.compile(r'"[^"]*'), re.compile(r'[^"]*"')
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def read_rows(path: Path, separator: str | None, encoding: str, sheet: str | None) -> Rows:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _workbook_rows(path, sheet)
    lines = _lines(path, encoding)
    sample = list(islice(lines, SAMPLED_LINES))
    separator = SEPARATOR_NAMES.get(separator, separator) if separator else _find_separator(sample)
    if len(separator) != 1:
        raise RealeError(f"--separator must be one character, 'tab' or 'space', not '{separator}'")
    lines = chain(sample, lines)
    if separator == "\t":
        return _tab_rows(path, lines)
    if separator == " ":
        return enumerate(map(str.split, lines), 1)
    return _csv_rows(path, lines, separator)


def tab_cell(label: str) -> str:
    """The text that `read_rows` reads back as this label."""
    if "\t" in label:
        raise RealeError(f"the label {label!r} holds a tab, so it cannot be written to a tab-separated file")
    return '"' + label.replace('"', '""') + '"' if label.startswith('"') else label


def cell_text(value: Any) -> str:
    """A workbook's or a DataFrame's value, as it would be typed."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _workbook_rows(path: Path, wanted: str | None) -> Rows:
    try:
        book = CalamineWorkbook.from_path(path)
        if wanted and wanted not in book.sheet_names:
            raise RealeError(f"{path} has no sheet '{wanted}', only {', '.join(book.sheet_names)}")
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in ([wanted] if wanted else book.sheet_names)
        ]
    except CalamineError as error:
        raise RealeError(f"{path} is not a readable workbook: {error}") from None
    tables = [sheet for sheet in sheets if sheet.width > 1] or sheets  # a sheet of notes has one column
    if len(tables) > 1 and tables[0].width > 1:
        raise RealeError(
            f"{path} has several tables: {', '.join(sheet.name for sheet in tables)}. Choose one with --sheet"
        )
    return enumerate((list(map(cell_text, row)) for row in tables[0].to_python()), 1 + (tables[0].start or (0, 0))[0])


def _lines(path: Path, encoding: str) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    raise RealeError(f"{path}, line {number}: longer than the limit of {LONGEST_LINE:,} characters")
                if "\0" in line:
                    raise UnicodeError
                yield line.lstrip("\ufeff")
    except UnicodeError:
        raise RealeError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in --encoding cp1252"
        ) from None
    except LookupError:
        raise RealeError(f"--encoding {encoding} is not a known encoding") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RealeError(f"{path} is not a whole gzip file: {error}") from None


def _find_separator(sample: list[str]) -> str:
    lines = [line.strip(" \n") for line in sample if line.strip()]
    if sum("\t" in line for line in lines) * 2 >= len(lines):
        return "\t"
    # Of those that split nearly every line, the one that comes first is likelier to end a cell than be in one.
    unquoted = [re.sub(r'"[^"]*"', "_", line) for line in lines]
    first_cell_length = {}
    for separator in ",;|":
        places = [line.index(separator) for line in unquoted if separator in line]
        if len(lines) - len(places) <= min(len(places), max(3, len(lines) // 10)):
            first_cell_length[separator] = sum(places) / len(places)
    if first_cell_length:
        return min(first_cell_length, key=first_cell_length.__getitem__)
    return "\t" if any("\t" in line for line in lines) else " "


def _tab_rows(path: Path, lines: Iterable[str]) -> Rows:
    previous = ""
    for number, line in enumerate(lines, 1):
        cells = line.rstrip().split("\t")
        if '"' in line:
            if any(UNCLOSED.fullmatch(a) and UNOPENED.fullmatch(b) for a, b in pairwise([previous, *cells])):
                raise RealeError(
                    f"{path}, line {number}: quotes seem to enclose a tab or a line break, which no label may hold"
                )
            previous = cells[-1]
            cells = [match[1].replace('""', '"') if (match := QUOTED_CELL.fullmatch(cell)) else cell for cell in cells]
        else:
            previous = ""
        yield number, cells


def _csv_rows(path: Path, lines: Iterable[str], separator: str) -> Rows:
    # The extra line lets an open quote on the last line show as one that runs on.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for cells in reader:
            if reader.line_num > number + 1:
                raise csv.Error
            number += 1
            yield number, cells
    except csv.Error:
        raise RealeError(
            f"{path}, line {number + 1}: a quote is not closed on its line. No label may hold a line break, "
            'and the label "x is written """x"'
        ) from None
