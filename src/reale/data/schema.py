"""Relations and their roles. A role is a relation's named place, such as the buyer of `sold`.

A relation whose statements have qualifiers has a form for each set of them, such as `won {for, year}`. Each form is
numbered as a relation, so that its facts are rows of one length. The forms of a relation share its roles.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reale.errors import RealeError


def role_number(relation: Any, position: Any, width: int) -> Any:
    """Every relation gets `width` numbers, so a new relation changes none. It takes numbers, arrays or tensors."""
    return relation * width + position


class Role(NamedTuple):
    name: str
    kind: str = ""  # QUALIFIER, or nothing for a role that every fact of the relation fills


QUALIFIER = "qualifier"
SUBJECT, OBJECT = Role("subject"), Role("object")


def statement_roles(qualifiers: Sequence[str]) -> tuple[Role, ...]:
    return SUBJECT, OBJECT, *(Role(name, QUALIFIER) for name in qualifiers)


def form_label(relation: str, roles: Sequence[Role]) -> str:
    qualifiers = [role.name for role in roles if role.kind == QUALIFIER]
    return f"{relation} {{{', '.join(qualifiers)}}}" if qualifiers else relation


@dataclass(frozen=True)
class Schema:
    relations: list[str]
    roles: list[tuple[Role, ...]]  # at each position of each relation. A role that may repeat has several positions

    @classmethod
    def positional(cls, relations: list[str], arities: Sequence[int]) -> Schema:
        roles = [Role(f"X{position}") for position in range(max(arities, default=0))]
        return cls(relations, [tuple(roles[:arity]) for arity in arities])

    def __add__(self, other: Schema) -> Schema:
        return Schema(self.relations + other.relations, self.roles + other.roles)

    def select(self, numbers: Sequence[int] | np.ndarray) -> Schema:
        return Schema([self.relations[number] for number in numbers], [self.roles[number] for number in numbers])

    @cached_property
    def arities(self) -> list[int]:
        return list(map(len, self.roles))

    @cached_property
    def width(self) -> int:
        return max(self.arities)

    @cached_property
    def names(self) -> list[str]:
        """Each form's relation."""
        pairs = zip(self.relations, self.roles, strict=True)
        return [label.removesuffix(form_label("", roles)) for label, roles in pairs]

    @cached_property
    def relation_names(self) -> set[str]:
        return set(self.names)

    @cached_property
    def has_statements(self) -> bool:
        return any(roles[:2] == (SUBJECT, OBJECT) for roles in self.roles)

    @cached_property
    def has_qualifiers(self) -> bool:
        return self.names != self.relations

    @cached_property
    def shared_roles(self) -> np.ndarray:
        """[relations, width]: a number from 1 for each role, the same in all the forms that have it; 0 past the end."""
        numbers, table = dict[tuple[str, Role], int](), np.zeros((len(self.relations), self.width), np.int64)
        for row, name, roles in zip(table, self.names, self.roles, strict=True):
            row[: len(roles)] = [numbers.setdefault((name, role), len(numbers) + 1) for role in roles]
        return table

    @cached_property
    def first_positions(self) -> np.ndarray:
        """[relations, width]: where the role at each position first stands."""
        rest = range(self.width)
        return np.array([[*map(roles.index, roles), *rest[len(roles) :]] for roles in self.roles])

    @cached_property
    def repeats_roles(self) -> np.ndarray:
        """For each relation."""
        return (self.first_positions != np.arange(self.width)).any(1)

    def role_at(self, relation: Any, position: Any) -> np.ndarray:
        return role_number(np.int64(relation), self.first_positions[relation, position], self.width)

    def place_of(self, role: Any) -> tuple[Any, Any]:
        """A role's relation and first position."""
        return divmod(role, self.width)

    @cached_property
    def _numbers(self) -> dict[tuple[str, int], int]:
        """`name/3` is `name` at arity 3, in data that has that name at several arities."""
        numbered = list(enumerate(zip(self.relations, self.arities, strict=True)))
        short = {(name.removesuffix(f"/{arity}"), arity): number for number, (name, arity) in numbered}
        return short | {key: number for number, key in numbered}

    def find_relation(self, name: str, arity: int) -> int | None:
        return self._numbers.get((name, arity), self._numbers.get((name.removesuffix(f"/{arity}"), arity)))

    def relation_number(self, name: str, arity: int) -> int:
        if (number := self.find_relation(name, arity)) is not None:
            return number
        if arities := sorted(str(known) for label, known in self._numbers if label == name):
            raise RealeError(f"'{name}' has arity {' or '.join(arities)}, but was given {arity} arguments")
        raise RealeError.unknown("relation", name, self.relations)
