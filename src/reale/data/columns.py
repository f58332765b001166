"""What each column is: row ids, the relation, or one that another file has under the same name."""

import logging
import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from reale.data.facts import ABSENT
from reale.data.file_format import RELATION_NAMES, FileFormat
from reale.data.sheet import Sheet
from reale.errors import RealeError

log = logging.getLogger(__name__)

NUMBERED = re.compile(r"(\D*)(\d{1,18})")
INDEX_NAMES = {"", "unnamed: 0"}  # what pandas writes and reads over its index
ROW_ID_NAME = re.compile(r"(row|line|fact|record|instance)?[ _]?(id|no\.?|nr\.?|num|number|index|idx|#)?")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[^\s_-]")
# Words that column names are commonly made of. They add to other evidence, and nothing depends on the list being whole.
ENTITY_WORDS = set(
    "account actor author brand buyer city client company country customer date department employee from head item "  # noqa: SIM905
    "movie object order person player price product quantity region seller shop source src store student subject "
    "supplier tail target team user vendor year".split()
)
OTHER_WORDS = set(
    "action age amount category dst edge entity h id label name o p property r rel s t to type value verb".split()  # noqa: SIM905
)
COLUMN_ADVICE = (
    "Give --format triples for head, relation and tail, --relation NAME for a table of one relation, "
    "or --relation-column N (1 if the first column is right), and --header if the first row holds column names"
)


def name_key(name: str) -> str:
    """Names with the same key stand for the same column."""
    return "relation" if name.lower() in RELATION_NAMES else name.lower()


def is_common_name(name: str) -> bool:
    return bool(name) and _words(name) <= ENTITY_WORDS | OTHER_WORDS


def _words(name: str) -> set[str]:
    return {word.lower() for word in WORD.findall(name)}


def match_columns(sheet: Sheet, expected: Sequence[str]) -> None:
    """Put the columns in the expected order. Row ids are dropped, and unnamed columns at the end stay there."""
    last_named = max(column for column, name in enumerate(sheet.names) if name)
    spare, order, missing = list(range(last_named + 1)), [], []
    for name in expected:
        found = next((column for column in spare if name_key(sheet.name(column)) == name_key(name)), None)
        if found is None:
            missing.append(name)
        else:
            spare.remove(found)
            order.append(found)
    extra = [column for column in spare if not _names_row_ids(sheet.name(column)) and (column or not _counts_up(sheet))]
    if missing or extra:
        raise RealeError(
            f"{sheet.source} has the columns {', '.join(filter(None, sheet.names))}, but the training facts have "
            f"{', '.join(expected)}. Give them the same names, in any order"
        )
    for column in spare:
        log.warning("%s: dropped column %d, which holds row ids", sheet.source, column + 1)
    sheet.keep_columns([*order, *range(last_named + 1, sheet.width)])


def has_row_ids(sheet: Sheet, form: FileFormat, relation_column: int | None, known_relations: Collection[str]) -> bool:
    """Whether the first column only numbers the rows. A table's keys count up too, but they are entities."""
    if form.row_ids is not None:
        return form.row_ids
    is_table, name = form.relation is not None, sheet.name(0)
    if sheet.names and name.lower() in INDEX_NAMES:
        if not is_table or all(map(str.isdigit, sheet.distinct(0))):
            return True
    elif not _counts_up(sheet) or sheet.distinct(0) <= set(known_relations):
        return False
    elif is_table:
        if sheet.filled().max() <= 2 or (name and not _names_row_ids(name)):
            return False
        if name and not np.isin(sheet.cells[:, 1:], sheet.cells[:, 0]).any():  # nothing refers to them
            return True
    elif form.format == "triples":
        return bool(sheet.filled().max() > 3)
    elif name and _names_row_ids(name):
        return True
    elif sheet.filled().max() <= 3:  # without this column, no fact would relate two entities
        if relation_column is not None or form.format:
            return relation_column is None
        raise RealeError(
            f"{sheet.source}: the first column counts up, so it may hold row ids, keys or the heads of triples. "
            f"To drop it, give --row-ids. To keep it: {COLUMN_ADVICE}"
        )
    elif not name or relation_column is None:
        return True
    raise RealeError(
        f"{sheet.source}: the first column ({', '.join(sheet.text(sheet.cells[:2, 0]))}, ...) may hold row ids or "
        "entities. Give --row-ids to drop it, or --no-row-ids to keep it"
    )


def _names_row_ids(name: str) -> bool:
    return name.lower() in INDEX_NAMES or bool(ROW_ID_NAME.fullmatch(name.lower()))


def _counts_up(sheet: Sheet) -> bool:
    first = sheet.cells[:, 0]
    if len(first) < 2 or len(np.unique(first)) < len(first):
        return False
    matches = [NUMBERED.fullmatch(text) for text in sheet.text(first)]
    return all(a and b and a[1] == b[1] and int(a[2]) < int(b[2]) for a, b in pairwise(matches))


def check_triples(sheet: Sheet) -> None:
    widths = sheet.filled()
    if (widths != 3).any():
        row = (widths != 3).argmax()
        raise sheet.error(
            sheet.lines[row],
            f"{widths[row]} cells, but a triple is a head, a relation and a tail. For longer facts with the relation "
            "in second place, give --relation-column 2 instead of --format triples",
        )


def check_not_triples(sheet: Sheet) -> None:
    """The relations of triples are fewer than their heads, and unlike the heads they are not also tails."""
    if sheet.width < 3 or (sheet.filled() == 3).mean() < 0.9:
        return
    first, second = sheet.distinct(0), sheet.distinct(1)
    if len(second) >= len(first):
        return
    third = sheet.distinct(2)
    if all(map(str.isdigit, second)) and all(map(str.isdigit, first)):  # numbered apart, so they overlap by chance
        second_is_apart, heads_are_tails = len(second) * 2 <= len(third), False
    else:
        second_is_apart, heads_are_tails = len(second & third) * 2 < len(second), bool(first & third)
    is_enough = len(first) > 7 or (len(first) > 3 and len(sheet.cells) >= 20)
    if second_is_apart and ((is_enough and len(second) * 2 <= len(first)) or (heads_are_tails and not second & third)):
        raise RealeError(
            f"{sheet.source}: the first column looks like entities and the second like relations, as in "
            f"'{', '.join(sheet.row(0))}'. Give --format triples for head, relation and tail, "
            "or --format facts if the relation does come first"
        )


def check_first_column(sheet: Sheet, known_relations: Collection[str]) -> None:
    """Relations are few and recur, and are not also entities, unless everything is named by numbers."""
    first = sheet.distinct(0)
    if known_relations:
        for column in range(1, sheet.width) if first.isdisjoint(known_relations) else ():
            if (sheet.cells[:, column] != ABSENT).all() and sheet.distinct(column) <= set(known_relations):
                raise RealeError(
                    f"{sheet.source}: the relations are in column {column + 1}, not in the first. {COLUMN_ADVICE}"
                )
        return
    check_not_triples(sheet)
    if is_common_name(name := sheet.name(0)) and _words(name) - {"id", "name"} <= ENTITY_WORDS:
        raise RealeError(
            f"{sheet.source}: the header names no relation column, and '{name}' is not one. {COLUMN_ADVICE}"
        )
    is_entity = np.zeros(len(sheet.labels) + 1, bool)
    is_entity[sheet.cells[:, 1:]] = True
    also_entities = set(sheet.text(np.unique(sheet.cells[is_entity[sheet.cells[:, 0]], 0])))
    shared = [text for text in also_entities if not text.isdigit()]
    if len(first) > max(7, len(sheet.cells) / 2) or len(shared) >= max(2, len(first) / 2):
        raise RealeError(f"{sheet.source}: the first column looks like entities, not relations. {COLUMN_ADVICE}")


def check_relation_names(sheet: Sheet) -> None:
    """Lines in another notation split into cells too, and leave their marks on the relation."""
    labels, rows, counts = np.unique(sheet.cells[:, 0], return_index=True, return_counts=True)
    names = sheet.text(labels)
    for name, row, count in zip(names, rows, counts, strict=True):
        bare = name.lstrip("#%")
        if name.count("(") > name.count(")"):
            problem = f"'{name}' opens a bracket. Write either all facts or none as sold(drew, alex, book)"
        elif bare != name and (count == 1 or bare in names) and not all(other[0] == name[0] for other in names):
            problem = f"'{name}' may start a comment. If it does, start the line with '# '"
        else:
            continue
        raise sheet.error(sheet.lines[row], f"{problem}. If it is a relation, give --relation-column 1")
