"""What each column holds: categories, numbers, dates or free text. An ambiguous spelling is an error."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from reale.tables.column import BINARY, CATEGORY, DATE, NUMBER, TEXT, Column, Style
from reale.tables.reading.raw import RawTable
from reale.tables.spelling import YEAR_LAST, day_orders, is_date, numbers_of

log = logging.getLogger(__name__)

MARKERS = "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N", "?"
SAMPLED_TEXTS = 20_000
ORDERED_SHARE = 0.9  # of its filled cells make a column one of numbers or dates
FREE_SHARE, FREE_WORDS, FEWEST_FREE = 0.8, 2, 20  # in free text, most cells are unlike any other, and have many words


def typed_columns(
    raw: RawTable, kinds: Mapping[str, str], decimal: str | None, day_first: bool | None
) -> dict[str, Column]:
    """`kinds` overrule what the cells show. A column that shows its decimal mark or day order speaks for others."""
    columns = {name: _with_markers(raw, Column.of(name, cells, Style())) for name, cells in raw.cells.items()}
    for name, column in columns.items():
        kind = kinds.get(name) or (BINARY if name in raw.binary else _kind_of(column))
        columns[name] = replace(column, style=column.style._replace(kind=kind))

    written = {
        name: own for name, own in columns.items() if own.style.kind == NUMBER and name not in raw.stored_numbers
    }
    marks = {name: _decimal_mark(column) for name, column in written.items()}
    for name, column in written.items():
        mark = marks[name] or decimal or _only(set(marks.values())) or _usual_mark(raw, column)
        columns[name] = replace(column, style=column.style._replace(decimal=mark))

    dates = {name: column for name, column in columns.items() if column.style.kind == DATE}
    orders = {name: _day_order(raw, column) for name, column in dates.items()}
    for name, column in dates.items():
        known = (order for order in (orders[name], day_first, _only(set(orders.values()))) if order is not None)
        if (order := next(known, None)) is None:
            _refuse_doubtful_dates(raw, column)
        columns[name] = replace(column, style=column.style._replace(day_first=bool(order)))

    for column in columns.values():
        if column.style.kind in (NUMBER, DATE) and len(odd := column.values.labels[np.isnan(column.values.numbers)]):
            problem = f"'{odd.iloc[0]}' is not a {column.style.kind}, like the rest of {column.name}"
            log.warning("%s, so it has no place in their order", raw.error(_line(raw, column, odd.iloc[0]), problem))
    return columns


def _only[Choice](choices: set[Choice | None]) -> Choice | None:
    return next(iter(choices - {None})) if len(choices - {None}) == 1 else None


def _line(raw: RawTable, column: Column, text: str) -> int:
    return int(raw.cells.index[(column.clean_texts == text).to_numpy()[column.spelling].argmax()])


def _with_markers(raw: RawTable, column: Column) -> Column:
    texts = column.clean_texts.dropna()
    markers = set(texts[texts.isin(MARKERS)]) if raw.is_typed_by_hand else set()
    if "NA" in markers and len(texts) > 2 and texts.str.fullmatch("[A-Z]{2,4}").mean() > 0.9:  # Namibia, North America
        markers.remove("NA")
    if not markers:
        return column
    log.warning("%s: %s in %s is read as an empty cell", raw.source, " or ".join(sorted(markers)), column.name)
    return replace(column, style=Style(markers=sorted(markers)))


def _kind_of(column: Column) -> str:
    filled = np.flatnonzero(column.clean_texts.notna())
    sample = filled[:: 1 + len(filled) // SAMPLED_TEXTS]
    if not len(sample):
        return CATEGORY
    texts, uses = column.clean_texts.iloc[sample], np.bincount(column.spelling)[sample]
    is_number = ~np.isnan(np.fmax(numbers_of(texts, "."), numbers_of(texts, ",")))
    has_codes = texts.str.fullmatch(r"0\d+").any()
    for kind, fits in ((NUMBER, is_number & (not has_codes)), (DATE, is_date(texts))):
        if np.average(fits, weights=uses) >= ORDERED_SHARE:
            return kind
    is_varied = len(texts) >= FEWEST_FREE and (uses == 1).sum() >= FREE_SHARE * uses.sum()
    return TEXT if is_varied and texts.str.count(r"\S+").mean() >= FREE_WORDS else CATEGORY


def _with_marks(column: Column) -> pd.Series:
    return column.clean_texts[column.clean_texts.str.contains("[.,]")]


def _decimal_mark(column: Column) -> str | None:
    """The one that explains more of its numbers."""
    point, comma = (np.isnan(numbers_of(_with_marks(column), mark)).sum() for mark in ".,")
    return None if point == comma else "." if point < comma else ","


def _usual_mark(raw: RawTable, column: Column) -> str:
    for text in _with_marks(column)[:1]:
        if not raw.usual_decimal or "," in text:
            problem = f"'{text}' in {column.name} may have a decimal mark or thousands. Give --decimal . or --decimal ,"
            raise raw.error(_line(raw, column, text), problem)
    return "."


def _day_order(raw: RawTable, column: Column) -> bool | None:
    if len(shown := day_orders(column.clean_texts)) > 1:
        problem = f"{column.name} has the day first in '{shown[True]}', but second in '{shown[False]}'"
        raise raw.error(max(_line(raw, column, text) for text in shown.values()), problem)
    return next(iter(shown), None)


def _refuse_doubtful_dates(raw: RawTable, column: Column) -> None:
    for text in column.clean_texts[column.clean_texts.str.fullmatch(YEAR_LAST)][:1]:
        problem = f"'{text}' in {column.name} may start with the day or the month. Give --day-first or --no-day-first"
        raise raw.error(_line(raw, column, text), problem)
