"""What each column is: row ids, the relation, or one that another file has under the same name."""

import logging
import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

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
TRIPLE_NAMES = [  # in the order of a fact
    {*RELATION_NAMES, "rel", "r", "p", "property", "verb"},
    {"head", "h", "subject", "s", "source", "src", "from"},
    {"tail", "t", "object", "o", "target", "dst", "to"},
]
COLUMN_ADVICE = (
    "Give --format triples for head, relation and tail, --format statements if qualifiers follow those, "
    "--format table for rows under a header, --relation NAME for the facts of one relation, "
    "or --relation-column N (1 if the first column is right), and --header if the first row holds column names"
)


def name_key(name: str) -> str:
    """Names with the same key stand for the same column."""
    return "relation" if name.lower() in RELATION_NAMES else name.lower()


def is_common_name(name: str) -> bool:
    return bool(name) and _words(name) <= ENTITY_WORDS | OTHER_WORDS


def names_entities(name: str) -> bool:
    return bool(words := _words(name) - {"id", "name"}) and words <= ENTITY_WORDS


def _words(name: str) -> set[str]:
    return {word.lower() for word in WORD.findall(name)}


def match_columns(sheet: Sheet, expected: Sequence[str]) -> bool:
    """If the header has the expected names, put the columns in their order and drop any row ids."""
    if not (expected and any(sheet.names)):
        return False
    last_named = max(column for column, name in enumerate(sheet.names) if name)
    spare, order = list(range(last_named + 1)), []
    for name in expected:
        found = next((column for column in spare if name_key(sheet.name(column)) == name_key(name)), None)
        if found is None:
            return False
        spare.remove(found)
        order.append(found)
    if any(not _names_row_ids(sheet.name(column)) and (column or not _counts_up(sheet)) for column in spare):
        return False
    for column in spare:
        log.warning("%s: dropped column %d, which holds row ids", sheet.source, column + 1)
    sheet.keep_columns([*order, *range(last_named + 1, sheet.width)])
    return True


def check_column_order(sheet: Sheet, expected: Sequence[str]) -> None:
    """Under other names than the expected ones, columns go by position, unless a shared name has moved."""
    if not (expected and any(sheet.names)):
        return
    names, keys = ", ".join(filter(None, sheet.names)), list(map(name_key, expected))
    problem = f"{sheet.source} has the columns {names}, but the training facts have {', '.join(expected)}"
    if any(
        key in keys and keys[column : column + 1] != [key]
        for column, key in enumerate(map(name_key, sheet.names))
        if key
    ):
        raise RealeError(f"{problem}. Give them the same names, in any order")
    log.warning("%s, so they are matched by position", problem)


def has_row_ids(
    sheet: Sheet, form: FileFormat, relation_column: int | None, known_relations: Collection[str], queries: bool
) -> bool:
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
        if queries:
            return not sheet.distinct(1).isdisjoint(known_relations)
        raise RealeError(
            f"{sheet.source}: the first column counts up, so it may hold row ids, keys or the heads of triples. "
            f"To drop it, give --row-ids. To keep it: {COLUMN_ADVICE}"
        )
    elif not name or relation_column is None:
        return True
    if queries:
        return False
    raise RealeError(
        f"{sheet.source}: the first column ({', '.join(sheet.text(sheet.cells[:2, 0]))}, ...) may hold row ids or "
        "entities. Give --row-ids to drop it, or --no-row-ids to keep it"
    )


def _names_row_ids(name: str) -> bool:
    return name.lower() in INDEX_NAMES or bool(ROW_ID_NAME.fullmatch(name.lower()))


def _counts_up(sheet: Sheet) -> bool:
    first = sheet.cells[:, 0]
    if len(first) < 2 or len(sheet.counts(0)[0]) < len(first):
        return False
    matches = [NUMBERED.fullmatch(text) for text in sheet.text(first)]
    return all(a and b and a[1] == b[1] and int(a[2]) < int(b[2]) for a, b in pairwise(matches))


def named_triple_columns(sheet: Sheet) -> list[int] | None:
    """The columns of the relation, the head and the tail, if the header names all three."""
    found = [[column for column, name in enumerate(sheet.names) if _words(name) & names] for names in TRIPLE_NAMES]
    order = [column for columns in found for column in columns]
    return order if all(found) and sorted(order) == list(range(sheet.width)) else None
