"""Making sure that the column taken for the relation does hold relations."""

from collections.abc import Collection

import numpy as np

from reale.data.columns import COLUMN_ADVICE, names_entities
from reale.data.facts import ABSENT
from reale.data.file_format import FileFormat
from reale.data.sheet import Sheet
from reale.errors import RealeError


def starts_with_relations(sheet: Sheet, form: FileFormat, known_relations: Collection[str]) -> bool:
    """Whether the rows are plain facts, though the training facts' options put the relation somewhere else."""
    if form.relation is not None:
        return sheet.width > 1 and bool((sheet.cells[:, 1] != ABSENT).all()) and sheet.distinct(0) == {form.relation}
    column = form.relation_column - 1 if form.relation_column else int(form.starts_with_subject)
    if not column or (column < sheet.width and not sheet.distinct(column).isdisjoint(known_relations)):
        return False
    first = sheet.distinct(0)
    return len(first.intersection(known_relations)) * 2 >= len(first) and not any(map(str.isdigit, first))


def check_triples(sheet: Sheet) -> None:
    widths = sheet.filled()
    if (widths != 3).any():
        row = (widths != 3).argmax()
        raise sheet.error(
            sheet.lines[row],
            f"{widths[row]} cells, but a triple is a head, a relation and a tail. Instead of --format triples, give "
            "--format statements for qualifiers, or --relation-column 2 for longer facts with the relation second",
        )


def check_not_triples(sheet: Sheet) -> None:
    """The relations of triples are fewer than their heads, and unlike the heads they are not also tails."""
    if sheet.width < 3 or (sheet.filled() == 3).mean() < 0.9:
        return
    if len(sheet.counts(1)[0]) >= len(sheet.counts(0)[0]):
        return
    first, second, third = map(sheet.distinct, range(3))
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


def check_known_relations(sheet: Sheet, known_relations: Collection[str]) -> None:
    if sheet.distinct(0).isdisjoint(known_relations):
        for column in range(1, sheet.width):
            if (sheet.cells[:, column] != ABSENT).all() and sheet.distinct(column) <= set(known_relations):
                raise RealeError(
                    f"{sheet.source}: the relations are in column {column + 1}, not in the first. {COLUMN_ADVICE}"
                )


def check_first_column(sheet: Sheet) -> None:
    """Relations are few and recur, and are not also entities, unless everything is named by numbers."""
    first, _ = sheet.counts(0)
    check_not_triples(sheet)
    if names_entities(name := sheet.name(0)):
        raise RealeError(
            f"{sheet.source}: the header names no relation column, and '{name}' is not one. {COLUMN_ADVICE}"
        )
    is_entity = np.zeros(len(sheet.labels) + 1, bool)
    is_entity[sheet.cells[:, 1:]] = True
    shared = [text for text in sheet.text(first[is_entity[first]]) if not text.isdigit()]
    if len(first) > max(7, len(sheet.cells) / 2) or len(shared) >= max(2, len(first) / 2):
        raise RealeError(f"{sheet.source}: the first column looks like entities, not relations. {COLUMN_ADVICE}")


def check_relation_names(sheet: Sheet) -> None:
    """Lines in another notation split into cells too, and leave their marks on the relation."""
    labels, counts = sheet.counts(0)
    names = sheet.text(labels)
    for name, label, count in zip(names, labels, counts, strict=True):
        bare = name.lstrip("#%")
        if name.count("(") > name.count(")"):
            problem = f"'{name}' opens a bracket. Write either all facts or none as sold(drew, alex, book)"
        elif bare != name and (count == 1 or bare in names) and not all(other[0] == name[0] for other in names):
            problem = f"'{name}' may start a comment. If it does, start the line with '# '"
        else:
            continue
        raise sheet.error(
            sheet.lines[sheet.cells[:, 0] == label][0], f"{problem}. If it is a relation, give --relation-column 1"
        )
