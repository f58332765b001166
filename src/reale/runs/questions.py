"""From facts and queries by label to numbers. A line that cannot be numbered keeps its place, with the reason."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.data.reading import FactTable, normalise
from reale.data.schema import Role, Schema, form_label, statement_roles
from reale.data.statements import SHAPE
from reale.errors import RealeError

log = logging.getLogger(__name__)

OPEN = "?"
MOST_SUGGESTIONS = 10  # of a close spelling, since each looks at every label


class Line(NamedTuple):
    """A fact or a query by label, and how to point at it in a message."""

    labels: Sequence[str | None]
    place: str = ""


class Numbered(NamedTuple):
    facts: Facts  # entity 0 stands in an open position, and ABSENT for an open relation
    is_open: np.ndarray  # [lines, positions]
    errors: dict[int, str]

    @property
    def is_sound(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.facts)), list(self.errors))


def lines_of(table: FactTable, source: str) -> list[Line]:
    return [
        Line([table.labels[cell] for cell in cells if cell != ABSENT], f"{source}, line {line}: ")
        for cells, line in zip(table.cells.tolist(), table.lines, strict=True)
    ]


def number_lines(
    lines: Sequence[Line], vocabulary: Vocabulary, are_queries: bool = False, keep_going: bool = False
) -> Numbered:
    shape, errors = (len(lines), vocabulary.schema.width), dict[int, str]()
    relation, entities, is_open = (
        np.zeros(len(lines), np.int32),
        np.full(shape, ABSENT, np.int32),
        np.zeros(shape, bool),
    )
    for index, (labels, place) in enumerate(lines):
        try:
            labels = _in_form(labels, vocabulary.schema)
            opened = _open_places(labels) if are_queries else []
            name, *names = (normalise(label or "") for label in labels)
            if 0 not in opened:
                relation[index] = vocabulary.schema.relation_number(name, len(names))
            elif len(names) in vocabulary.arities:
                relation[index] = ABSENT
            else:
                raise RealeError(f"no relation has arity {len(names)}")
            for position, label in enumerate(names):
                if position + 1 in opened:
                    entities[index, position], is_open[index, position] = 0, True
                else:
                    entities[index, position] = _entity_number(label, vocabulary, len(errors) < MOST_SUGGESTIONS)
        except RealeError as error:
            if not keep_going:
                raise RealeError(f"{place}{error}") from None
            errors[index] = str(error)
    return Numbered(Facts(relation, entities), is_open, errors)


def statement_of(labels: Sequence[str | None], schema: Schema) -> tuple[str, tuple[Role, ...], list[str | None]] | None:
    """The relation, roles and entities, if these labels are a statement. Its relation may be first or second."""
    names = [normalise(label or "") for label in labels]
    if not schema.has_statements or len(names) < 3 or len(names) % 2 == 0:
        return None
    relation = next((place for place in (0, 1) if names[place] in schema.relation_names), None)
    if relation is None:
        return None
    places = sorted(range(3, len(names), 2), key=lambda place: names[place])
    entities = [labels[1 - relation], labels[2], *(labels[place + 1] for place in places)]
    return names[relation], statement_roles([names[place] for place in places]), entities


def _in_form(labels: Sequence[str | None], schema: Schema) -> Sequence[str | None]:
    if not (statement := statement_of(labels, schema)):
        if schema.has_statements and len(labels) % 2 == 0 and not schema.relation_names.isdisjoint(labels[:2]):
            raise RealeError(f"a label is missing: {SHAPE}")
        return labels
    relation, roles, entities = statement
    if schema.find_relation(label := form_label(relation, roles), len(roles)) is None:
        known = {role.name for own in schema.roles for role in own[2:]}
        if unknown := [role.name for role in roles[2:] if role.name not in known]:
            raise RealeError.unknown("qualifier", unknown[0], known)
    return [label, *entities]


def _entity_number(label: str, vocabulary: Vocabulary, suggests: bool) -> int:
    if label not in vocabulary.entity_numbers:
        raise (
            RealeError.unknown("entity", label, vocabulary.entities * suggests)
            if label
            else RealeError("a cell is empty")
        )
    return vocabulary.entity_numbers[label]


def _open_places(labels: Sequence[str | None]) -> list[int]:
    """The relation's place is 0. None comes first, so that an entity may be called '?'."""
    marker = None if None in labels else OPEN
    places = [place for place, label in enumerate(labels) if label == marker]
    if not places:
        raise RealeError(f"a query needs an open position, written '{OPEN}'. To score a whole fact, use score")
    if places[0] == 0 and len(places) > 1:
        raise RealeError("a query may leave open either its relation or some entities, but not both")
    return places


class Allowed(NamedTuple):
    """Masks of the labels that may be answers."""

    entities: np.ndarray
    relations: np.ndarray

    @classmethod
    def of(cls, labels: Iterable[str], vocabulary: Vocabulary) -> "Allowed":
        wanted = dict.fromkeys(map(normalise, labels))
        unknown = [label for label in wanted if label not in vocabulary.entity_numbers]
        unknown = [label for label in unknown if label not in vocabulary.relations]
        if len(unknown) == len(wanted):
            raise RealeError(f"the run knows none of the {len(wanted)} candidates")
        if unknown:
            log.warning("left out %d candidates that the run does not know, such as '%s'", len(unknown), unknown[0])
        return cls(
            *(np.array([label in wanted for label in own]) for own in (vocabulary.entities, vocabulary.relations))
        )
