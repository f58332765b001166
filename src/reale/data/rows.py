"""Splitting a file into numbered rows of cells, and joining cells again."""

import csv
import gzip
import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from reale.data.file_format import RELATION_NAMES, FileFormat
from reale.data.notations import bracketed_rows, is_bracketed
from reale.data.rdf import looks_like_rdf, rdf_rows, syntax_of
from reale.data.workbooks import workbook_rows
from reale.errors import RealeError

log = logging.getLogger(__name__)

Rows = Iterable[tuple[int, list[str]]]

LONGEST_LINE = 100_000
SAMPLED_LINES = 1000
QUOTED_CELL = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
UNCLOSED, UNOPENED = re.compile(r'"[^"]*'), re.compile(r'[^"]*"')
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
COMMENT_MARKS = "# ", "## ", "### ", "% ", "%% ", "// "
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class FileRows(NamedTuple):
    rows: Rows
    are_facts: bool = False  # the notation itself shows that each row is a relation and its entities


def read_rows(path: Path, form: FileFormat) -> FileRows:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return FileRows((number, list(map(cell_text, row))) for number, row in workbook_rows(path, form.sheet))
    if form.format == "rdf" or syntax_of(path):
        return FileRows(rdf_rows(path, form.encoding), are_facts=True)
    lines = text_lines(path, form.encoding)
    start = list(islice(lines, SAMPLED_LINES))
    sample = [line for line in start if line.strip() and not _is_comment(line)]
    if looks_like_rdf(sample[:10]):
        raise RealeError(f"{path} looks like RDF, such as N-Triples or Turtle. Give --format rdf")
    usual, given = (name and separator_named(name) for name in (form.usual_separator, form.separator))
    separator = given or (usual if usual and all(usual in line for line in sample) else _find_separator(sample))
    has_brackets = form.separator in (None, ",") and is_bracketed(sample[:100], form.relation)
    if not has_brackets:
        _uncomment_header(path, start, separator, form.header)
    lines = chain.from_iterable(_without_comments(path, chain(start, lines)))
    if has_brackets:
        return FileRows(bracketed_rows(path, lines), are_facts=True)
    if separator == "\t":
        return FileRows(_tab_rows(path, lines))
    if separator == " ":
        return FileRows(enumerate(map(str.split, lines), 1))
    return FileRows(_csv_rows(path, lines, separator))


def separator_named(name: str) -> str:
    if len(separator := SEPARATOR_NAMES.get(name, name)) != 1:
        raise RealeError(f"--separator must be one character, 'tab' or 'space', not '{name}'")
    return separator


def read_labels(path: Path, encoding: str) -> list[str]:
    """A file with a label on each line."""
    rows = read_rows(path, FileFormat(separator="\t", encoding=encoding)).rows
    return [cell for _, cells in rows for cell in cells if cell.strip()]


def report_skipped(source: str | Path, lines: Sequence[int], what: str) -> None:
    if any(lines):  # line 0 is a DataFrame's column names
        more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
        log.warning("%s, line %s%s: skipped %s", source, ", ".join(map(str, lines[:5])), more, what)


def tab_cell(label: str) -> str:
    """The text that `read_rows` reads back as this label."""
    if "\t" in label:
        raise RealeError(f"the label {label!r} holds a tab, so it cannot be written to a tab-separated file")
    return '"' + label.replace('"', '""') + '"' if label.startswith(('"', *COMMENT_MARKS)) else label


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


def text_lines(path: Path, encoding: str) -> Iterator[str]:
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


def _is_comment(line: str) -> bool:
    return line.lstrip(" ").startswith(COMMENT_MARKS)


def _without_comments(path: Path, lines: Iterator[str]) -> Iterator[list[str]]:
    """Blocks of lines, in which a comment is blank, so that the other lines keep their numbers."""
    comments, done = [], 0
    while block := list(islice(lines, SAMPLED_LINES)):
        if not {line[:1] for line in block}.isdisjoint(" #%/"):  # much faster than a test of each line
            comments += [number for number, line in enumerate(block, done + 1) if _is_comment(line)]
            block = ["\n" if _is_comment(line) else line for line in block]
        done += len(block)
        yield block
    report_skipped(path, comments, "a comment")


def _uncomment_header(path: Path, start: list[str], separator: str, has_header: bool | None) -> None:
    """Some programs write the header as a comment, just above the first row and as wide."""
    first = next((index for index, line in enumerate(start) if not line.startswith(COMMENT_MARKS)), 0)
    if not first or has_header is False:
        return
    comment = start[first - 1].partition(" ")[2]
    names, row = ([cell.strip().lower() for cell in line.split(separator)] for line in (comment, start[first]))
    if len(names) != len(row) or RELATION_NAMES.intersection(row):
        return
    if RELATION_NAMES.intersection(names) and separator != " ":  # between spaces, any word of a sentence is a cell
        start[first - 1] = comment
    elif has_header:
        raise RealeError(f"{path}, line {first}: this may be the header or a comment. Remove its mark, or the line")


def _find_separator(sample: list[str]) -> str:
    lines = [line.strip(" \n") for line in sample]
    if sum("\t" in line for line in lines) * 2 >= len(lines):
        return "\t"
    # Of those that split nearly every line, the one that comes first is likelier to end a cell than be in one.
    unquoted = [re.sub(r'"[^"]*"', "_", line) if '"' in line else line for line in lines]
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
