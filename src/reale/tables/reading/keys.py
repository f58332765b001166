"""Keys and foreign keys, where a source declares none. Names suggest them, and the values must bear them out."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from reale.data.facts import ABSENT, row_ids
from reale.tables.column import CATEGORY, NUMBER, Column
from reale.tables.database import Database, ForeignKey, Table

KEY_NAME = re.compile(r"(?i:(?:.*[\W_])?(?:id|key|code|no|nr|number|uuid|sku)\.?)|.*[a-z](?:Id|ID|Key|Code|No|Number)")
BARE_NAMES = {"id", "key", "code", "no", "nr", "number", "uuid", "name"}
WIDEST_KEY, LINKED_SHARE, FEWEST_MATCHED_TEXTS = 3, 0.9, 5


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _singular(table: str) -> str:
    return re.sub("ies$", "y", _plain(table)).removesuffix("s")


def _may_identify(column: Column) -> bool:
    return column.style.kind == CATEGORY or (column.style.kind == NUMBER and not (column.values.numbers % 1 > 0).any())


def _names_a_key(table: Table, column: str) -> bool:
    return bool(KEY_NAME.fullmatch(column)) or _plain(column) == _singular(table.name) + "id"


def is_key(table: Table, names: Sequence[str]) -> bool:
    codes = [table.columns[name].codes for name in names]
    return not len(table) or (np.min(codes) != ABSENT and row_ids(codes).max() == len(table) - 1)


def infer_key(table: Table) -> Sequence[str]:
    """A column that is named as a key and tells the rows apart, or else the first few columns, if they together do."""
    names = list(table.columns)
    own_names = {prefix + "id" for prefix in ("", _singular(table.name), _plain(table.name))}
    choices = [[name] for name in names if _plain(name) in own_names] + [names[:1]]
    choices += [names[:width] for width in range(2, min(WIDEST_KEY, len(names)) + 1)]
    for key in choices:
        if all(_names_a_key(table, name) and _may_identify(table.columns[name]) for name in key) and is_key(table, key):
            return key
    return ()


def infer_foreign_keys(database: Database, table: Table) -> list[ForeignKey]:
    links: dict[tuple[str, ...], ForeignKey] = {}
    suggested = (suggestion for parent in database.tables.values() for suggestion in _suggestions(table, parent))
    for _, link in sorted(suggested, key=lambda pair: (pair[0], pair[1].parent)):
        is_filled = np.min([table.columns[name].codes for name in link.columns], axis=0) != ABSENT
        if tuple(link.columns) in links or not is_filled.any():
            continue
        if (database.parent_rows(table, link)[is_filled] != ABSENT).mean() >= LINKED_SHARE:
            links[tuple(link.columns)] = link
    return list(links.values())


def _suggestions(table: Table, parent: Table) -> Iterator[tuple[int, ForeignKey]]:
    """With their order of trust. Any two columns of small whole numbers overlap, so those need a name that fits."""
    names = {_plain(name): name for name in table.columns}
    if len(parent.key) > 1:
        if parent is not table and all(_plain(name) in names for name in parent.key):
            yield 0, ForeignKey([names[_plain(name)] for name in parent.key], parent.name, parent.key)
        return
    target = parent.columns[parent.key[0] if parent.key else next(iter(parent.columns))]
    if not (target.is_unique and _may_identify(target)):
        return
    key, owner = _plain(target.name), _singular(parent.name)
    endings = owner + key, _plain(parent.name) + key, owner, *[key] * (key not in BARE_NAMES)
    for name, column in table.columns.items():
        if column is target or not _may_identify(column):
            continue
        link, is_worded = ForeignKey([name], parent.name, [target.name]), column.style.kind == CATEGORY
        if _plain(name).endswith(endings) or (parent is table and _plain(name) == "parent" + key):
            yield int(not key.startswith(owner) and key not in BARE_NAMES), link
        elif is_worded and target.style.kind == CATEGORY and len(column.values.labels) >= FEWEST_MATCHED_TEXTS:
            yield 2, link
