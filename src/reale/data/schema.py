"""Relations and their roles. A role is a relation's named place, such as the buyer of `sold`."""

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
    domain: str = ""  # the kind of entity that fills it, if the data says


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
    def first_positions(self) -> np.ndarray:
        """[relations, width]: where the role at each position first stands."""
        rest = range(self.width)
        return np.array([[*map(roles.index, roles), *rest[len(roles) :]] for roles in self.roles])

    @cached_property
    def repeats_roles(self) -> bool:
        return bool((self.first_positions != np.arange(self.width)).any())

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
