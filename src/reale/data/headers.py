"""Telling titles and headers from facts. A row is skipped only when that is certain; in doubt, the reading stops."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from reale.data.columns import COLUMN_ADVICE, is_common_name, name_key
from reale.data.facts import ABSENT
from reale.data.file_format import RELATION_NAMES, FileFormat
from reale.data.sheet import Sheet

MOST_TITLE_ROWS = 10
SAMPLED_ROWS = 1000
YEAR = re.compile(r"\b(19|20)\d\d\b")
SMALL_WORDS = {"and", "by", "for", "from", "in", "of", "the"}  # cells, when spaces split a title
DIGIT = re.compile(r"\d")


def take_header(
    sheet: Sheet, form: FileFormat, known_relations: Collection[str], columns: Sequence[str], queries: bool
) -> None:
    """Move the header, if there is one, from the sheet's rows to its names."""
    if form.header is False:
        return
    full_rows = np.flatnonzero(sheet.filled() > 1)[:MOST_TITLE_ROWS].tolist() or [0]
    if sheet.lines[0] == 0:  # a DataFrame's column names
        return _skip_header(sheet, 0)
    expected = set(map(name_key, columns if form.relation is None else columns[1:]))
    first = next((row for row in full_rows if not _is_title(sheet, row, known_relations)), full_rows[0])
    for row in range(full_rows[0], first + 1):
        keys = set(map(name_key, sheet.row(row)))
        if (keys & RELATION_NAMES and not (queries and "?" in keys)) or (expected and expected <= keys):
            return _skip_header(sheet, row)
    if form.header:
        # A header can look like a title too, but it is not narrower than the table, nor above another header.
        widths = sheet.filled()
        wide_titles = [row for row in full_rows if row < first and widths[row] >= np.median(widths[first:])]
        if wide_titles and _header_evidence(sheet, first, form, known_relations) is None:
            return _skip_header(sheet, wide_titles[-1])
        return _skip_header(sheet, first)

    top = full_rows[0]
    odd_columns = _header_evidence(sheet, top, form, known_relations)
    if odd_columns is not None:
        names = sheet.row(top)
        if form.locates_relation and all(map(is_common_name, names)) and (odd_columns or form.relation is None):
            return _skip_header(sheet, top)
        if queries:
            return
        advice = "Give --header" if form.locates_relation else COLUMN_ADVICE
        raise sheet.error(
            sheet.lines[top],
            f"'{', '.join(names)}' looks like a header, not a fact. {advice}. If it is a fact, give --no-header",
        )
    if first != top and not queries:
        raise sheet.error(
            sheet.lines[top],
            f"'{', '.join(sheet.row(top))}' looks like a title, not a fact. "
            "Remove it, or start it with '# '. If it is a fact, give --no-header",
        )


def check_last_row(sheet: Sheet, known_relations: Collection[str]) -> None:
    last = len(sheet.cells) - 1
    if _is_title(sheet, last, known_relations):
        raise sheet.error(
            sheet.lines[last],
            f"'{', '.join(sheet.row(last))}' looks like a note or a total, not a fact. "
            "Remove it, or start it with '# '. If it is a fact, move it up",
        )


def _skip_header(sheet: Sheet, row: int) -> None:
    header = sheet.cells[row]
    sheet.names = sheet.text(header)
    is_skipped = np.arange(len(sheet.cells)) <= row
    if sheet.lines[row] or RELATION_NAMES.intersection(map(name_key, sheet.names)):
        # Files that were joined repeat their header.
        again = np.flatnonzero((sheet.cells == header.max()).any(axis=1))
        again = again[(np.sort(sheet.cells[again]) == np.sort(header)).all(axis=1)]
        for other in again:
            if (sheet.cells[other] != header).any():
                raise sheet.error(sheet.lines[other], "the header comes again in another order. Reorder the columns")
        is_skipped[again] = True
    sheet.skip(is_skipped, "the header")


def _stands_alone(sheet: Sheet, row: int, known_relations: Collection[str]) -> bool:
    """Nothing ties the row to the facts: no other row has its labels, years aside. Its own copies do not count."""
    cells, texts = sheet.cells[row], sheet.row(row)
    if "?" in texts or any(text in known_relations for text in texts):
        return False
    own = [cell for cell in cells[cells != ABSENT] if not YEAR.fullmatch(sheet.labels[cell])]
    for cell in own:
        sharers = np.flatnonzero(sheet.cells == cell) // sheet.width
        if (sheet.cells[sharers] != cells).any():
            return False
    return bool(own)


def _other_rows(sheet: Sheet, row: int) -> np.ndarray:
    """A sample of the full rows that are to compare with this one."""
    rows = sheet.cells[row + 1 :][:SAMPLED_ROWS] if row + 1 < len(sheet.cells) else sheet.cells[-SAMPLED_ROWS:]
    return rows[(rows != sheet.cells[row]).any(axis=1) & ((rows != ABSENT).sum(axis=1) > 1)]


def _is_title(sheet: Sheet, row: int, known_relations: Collection[str]) -> bool:
    """A row that stands alone, and reads as prose where the other rows do not."""
    if not _stands_alone(sheet, row, known_relations) or not len(others := _other_rows(sheet, row)):
        return False
    texts, starts = sheet.row(row), sheet.text(others[:, 0])

    def is_rare(marks: Iterable[bool]) -> bool:  # but not absent, since a title may run over several rows
        return int(sum(marks)) * 4 <= len(others)

    is_narrow = is_rare((others != ABSENT).sum(axis=1) <= len(texts))
    has_words = (" " in texts[0] and is_rare(" " in start for start in starts)) or bool(SMALL_WORDS.intersection(texts))
    is_prose = has_words or any(map(YEAR.search, texts))
    if texts[0][0].isupper() and is_rare(start[:1].isupper() for start in starts):
        return is_narrow or is_prose
    if texts[0][0] == "#":
        return is_rare(start[:1] == "#" for start in starts)
    return is_narrow and is_prose and len(texts) == 2


def _header_evidence(sheet: Sheet, row: int, form: FileFormat, known_relations: Collection[str]) -> int | None:
    """If the row looks like a header, the number of columns in which it is unlike the cells below."""
    if not _stands_alone(sheet, row, known_relations):
        return None
    if not len(below := _other_rows(sheet, row)):
        is_table = form.format == "triples" or form.relation is not None
        return 0 if is_table and all(map(is_common_name, sheet.row(row))) else None
    names, uses = sheet.text(sheet.cells[row]), sheet.uses()
    named = [column for column, name in enumerate(names) if name]
    if len(named) < np.median((below != ABSENT).sum(axis=1)) - (not names[0]):
        return None
    odd_columns = sum(_is_odd(names[column], sheet.text(below[:, column]), uses[row + 1 :, column]) for column in named)
    # A table's rows are all alike. Among facts of many relations, one may well be unlike the rest.
    needed = 1 if form.relation is not None else 2 if len(below) >= 10 else len(named)
    is_the_only_stranger = len(uses) >= 20 and all(names) and not (uses[row + 1 :] <= 1).all(axis=1).any()
    has_common_names = sum(map(is_common_name, names)) * 2 > len(named)
    return odd_columns if odd_columns >= needed or is_the_only_stranger or has_common_names else None


def _is_odd(name: str, column: list[str], uses: np.ndarray) -> bool:
    """A word over numbers, a label in another case, or a label used once over labels that recur."""
    cells, uses = list(filter(None, column)), uses[uses > 0]
    if len(cells) >= 2 and not DIGIT.search(name) and all(map(DIGIT.search, cells)):
        return True
    if len(cells) >= 5 and all(name[0].isupper() != cell[0].isupper() for cell in cells):
        return True
    return len(cells) >= 6 and bool((uses > 1).mean() >= 0.9)
