"""Finding the table in the rows of a CSV file or a sheet: its header, and where it ends."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from reale.data.file_format import FileFormat
from reale.data.rows import COMMENT_MARKS, Rows, cell_text, report_skipped, separator_named, text_lines
from reale.data.sheet import normalise
from reale.data.workbooks import workbook_rows
from reale.errors import RealeError
from reale.tables.reading.raw import RawTable, check_names
from reale.tables.reading.types import MARKERS
from reale.tables.spelling import is_date, numbers_of

SAMPLED_ROWS, ROWS_AT_ONCE, MOST_FOOTER_ROWS = 200, 50_000, 5
DIGIT = re.compile("[0-9\uff10-\uff19]")
TOTAL = r"(?i)\s*(grand )?(totals?|sum)\s*:?\s*"


def from_text_file(name: str, path: Path, form: FileFormat) -> RawTable:
    lines = text_lines(path, form.encoding)
    start = list(islice(lines, SAMPLED_ROWS))
    separator = separator_named(form.separator) if form.separator else _find_separator(start)
    table = _table_in(name, str(path), _csv_rows(path, chain(start, lines), separator), form.header)
    table.usual_decimal = None if separator == ";" else "."
    return table


def from_sheet(name: str, path: Path, sheet: str, form: FileFormat) -> RawTable:
    rows = ((number, list(map(cell_text, row))) for number, row in workbook_rows(path, sheet))
    return _table_in(name, f"{path}, sheet '{sheet}'", rows, form.header)


def _find_separator(sample: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def evenness(separator: str) -> int:
        widths = Counter(map(len, _csv_reader(sample, separator, strict=False)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max("\t;,|", key=evenness) if any(map(evenness, "\t;,|")) else ","


def _csv_reader(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _csv_rows(path: Path, lines: Iterable[str], separator: str) -> Rows:
    reader, line = _csv_reader(lines, separator, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        raise RealeError(f"{path}, line {line}: a quote is out of place or not closed ({error})") from None


def _frame(part: Sequence[tuple[int, list[str]]]) -> pd.DataFrame:
    lines, rows = zip(*part, strict=True)
    return pd.DataFrame(dict(enumerate(zip_longest(*rows, fillvalue=""))), list(lines), dtype="str")


def _table_in(name: str, source: str, rows: Rows, has_header: bool | None) -> RawTable:
    parts = list(map(_frame, batched(((line, cells) for line, cells in rows if "".join(cells).strip()), ROWS_AT_ONCE)))
    if not parts:
        raise RealeError(f"{source} is empty")
    table = RawTable(name, source, pd.concat(parts).astype("str").fillna(""), is_typed_by_hand=True)
    is_filled = table.cells.apply(lambda column: column.str.strip() != "")
    table.cells, is_filled = (frame.loc[:, is_filled.any()] for frame in (table.cells, is_filled))
    if has_header is False:
        table.cells.columns = [str(number) for number in range(1, table.cells.shape[1] + 1)]
    else:
        _take_header(table, is_filled, is_sure=bool(has_header))
    _drop_footer(table)
    _drop_units(table)
    return table


def _take_header(table: RawTable, is_filled: pd.DataFrame, is_sure: bool) -> None:
    """It is the first row that fills more than half of the columns. Those above it are titles."""
    widths = is_filled[:SAMPLED_ROWS].sum(axis=1).to_numpy()
    is_comment = table.cells.iloc[:SAMPLED_ROWS, 0].str.startswith(COMMENT_MARKS).to_numpy()
    top = int(((widths * 2 > widths.max()) & ~(is_comment & (widths < widths.max()))).argmax())
    line, header = table.cells.index[top], table.cells.iloc[top]
    names = [normalise(" ".join(name.split())) for name in header]
    for column in range(1, len(names)):
        if not names[column] and (below := is_filled.iloc[top:, column]).any():
            problem = f"column {column + 1} has a value, but the header on line {line} has no name for it"
            raise table.error(below.idxmax(), f"{problem}. If that line is a title, remove it")
    texts = pd.Series(names, dtype="str")
    if not is_sure and len(odd := texts[is_date(texts) | ~np.isnan(numbers_of(texts, "."))]):
        advice = "Give --header if it does, or else --no-header"
        raise table.error(line, f"this should hold the columns' names, but has '{odd.iloc[0]}'. {advice}")

    report_skipped(table.source, table.cells.index[:top].tolist(), "a title")
    kept = [column for column, name in enumerate(names) if name or is_filled.iloc[top:, column].any()]
    body, names = table.cells.iloc[top + 1 :, kept], [names[column] for column in kept]
    check_names(table.source, names)
    is_repeat = (body == header.iloc[kept]).all(axis=1) & (len(kept) > 1)  # files that were joined
    report_skipped(table.source, body.index[is_repeat].tolist(), "the header again")
    table.cells = body[~is_repeat].set_axis(names, axis=1)


def _drop_units(table: RawTable) -> None:
    """A row under the header that has words above the numbers, and no digit at all."""
    first, below = table.cells[:1].to_numpy().ravel(), table.cells[1:SAMPLED_ROWS]
    if len(below) < 2 or any(map(DIGIT.search, first)):
        return
    has_numbers = below.apply(lambda cells: cells.str.contains(DIGIT.pattern).all())
    if any(text.strip() and text.strip() not in MARKERS for text in first[has_numbers]):
        report_skipped(table.source, [table.cells.index[0]], "a row of units")
        table.cells = table.cells[1:]


def _drop_footer(table: RawTable) -> None:
    """A total, or a sentence alone in a row."""
    for _ in range(min(MOST_FOOTER_ROWS, len(table.cells) - 1)):
        first, last = table.cells.iloc[:, 0], table.cells.iloc[-1]
        is_alone = len(last) > 2 and not "".join(last.iloc[1:]).strip()
        is_wordy = last.iloc[0].count(" ") > first[:-1][:SAMPLED_ROWS].str.count(" ").quantile(0.9)
        is_note = is_alone and (is_wordy or not any(map(str.isalnum, last.iloc[0])))
        is_total = first[-1:].str.fullmatch(TOTAL).all() and (first == last.iloc[0]).sum() == 1
        if not (is_note or is_total):
            return
        report_skipped(table.source, [table.cells.index[-1]], "a total or a note")
        table.cells = table.cells[:-1]
