"""The operations of relational algebra, as expressions that evaluate on sets of facts.

A relation's facts are an array [facts, arity] of distinct rows of entity numbers. Positions count from 0.
An expression prints as the text that `parse` reads back.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Mapping
from dataclasses import dataclass, fields
from keyword import iskeyword
from typing import Any, ClassVar, NamedTuple

import numpy as np

from reale.data.facts import first_rows, row_ids, spans
from reale.errors import RealeError


class World(NamedTuple):
    """What names stand for."""

    relations: Mapping[str, np.ndarray]
    entities: Mapping[str, int]


def distinct(rows: np.ndarray) -> np.ndarray:
    return rows[first_rows(row_ids(rows.T))]


def is_among(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    ids = row_ids(np.r_[rows, others].T)
    return np.isin(ids[: len(rows)], ids[len(rows) :])


@dataclass(frozen=True)
class Expression:
    operation: ClassVar[str]

    def evaluate(self, world: World) -> np.ndarray:
        return self.apply(world, *(operand.evaluate(world) for operand in self.operands()))

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        """The result, from the operands' facts."""
        raise NotImplementedError

    def implied(self, world: World, result: np.ndarray) -> list[np.ndarray | None]:
        """For each operand, the facts that it must hold for `result` to hold, if any follow."""
        return [None] * len(self.operands())

    def result_arity(self, *arities: int) -> int | None:
        """None if the operation does not apply to operands of these arities."""
        raise NotImplementedError

    def arity(self, arities: Mapping[str, int]) -> int:
        given = [operand.arity(arities) for operand in self.operands()]
        if not (arity := self.result_arity(*given)):
            raise RealeError(f"{self} does not apply to arity {' and '.join(map(str, given))}. Positions count from 0")
        return arity

    def operands(self) -> list[Expression]:
        return [value for value in vars(self).values() if isinstance(value, Expression)]

    def expanded(self, definitions: Mapping[str, Expression]) -> Expression:
        """The same, with each of these relations replaced by its definition."""
        if isinstance(self, Relation):
            return definitions.get(self.name, self)
        parts = vars(self).values()
        return type(self)(*(part.expanded(definitions) if isinstance(part, Expression) else part for part in parts))

    def __str__(self) -> str:
        values = (str(value) if isinstance(value, Expression) else repr(value) for value in vars(self).values())
        return f"{self.operation}({', '.join(values)})"


@dataclass(frozen=True)
class Relation(Expression):
    operation = "elementary"
    name: str

    def evaluate(self, world: World) -> np.ndarray:
        return world.relations[self.name]

    def arity(self, arities: Mapping[str, int]) -> int:
        if self.name not in arities:
            raise RealeError.unknown("relation", self.name, arities)
        return arities[self.name]

    def __str__(self) -> str:
        return self.name if self.name.isidentifier() and not iskeyword(self.name) else repr(self.name)


@dataclass(frozen=True)
class Projection(Expression):
    """Position i of the result is `positions[i]` of the source."""

    operation = "projection"
    source: Expression
    positions: tuple[int, ...]

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        return distinct(rows[0][:, self.positions])

    def result_arity(self, *arities: int) -> int | None:
        is_valid = len(set(self.positions) & set(range(arities[0]))) == len(self.positions)
        return len(self.positions) if is_valid else None


@dataclass(frozen=True)
class Renaming(Projection):
    """A projection that keeps every position."""

    operation = "renaming"

    def implied(self, world: World, result: np.ndarray) -> list[np.ndarray | None]:
        return [result[:, np.argsort(self.positions)]]

    def result_arity(self, *arities: int) -> int | None:
        return arities[0] if sorted(self.positions) == list(range(arities[0])) else None


@dataclass(frozen=True)
class Selection(Expression):
    """The facts whose `position` equals another position, or the entity with a label, without `position`."""

    operation = "selection"
    source: Expression
    position: int
    equals: int | str

    def _required(self, world: World, rest: np.ndarray) -> Any:
        if isinstance(self.equals, int):
            return rest[:, self.equals - (self.equals > self.position)]
        if self.equals not in world.entities:
            raise RealeError.unknown("entity", self.equals, world.entities)
        return world.entities[self.equals]

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        rest = np.delete(rows[0], self.position, axis=1)
        return rest[rows[0][:, self.position] == self._required(world, rest)]

    def implied(self, world: World, result: np.ndarray) -> list[np.ndarray | None]:
        return [np.insert(result, self.position, self._required(world, result), axis=1)]

    def result_arity(self, *arities: int) -> int | None:
        others = set(range(arities[0])) - {self.position}
        is_valid = len(others) < arities[0] and (isinstance(self.equals, str) or self.equals in others)
        return len(others) if is_valid else None


@dataclass(frozen=True)
class Union(Expression):
    operation = "union"
    left: Expression
    right: Expression

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        return distinct(np.concatenate(rows))

    def result_arity(self, *arities: int) -> int | None:
        return arities[0] if arities[0] == arities[1] else None


@dataclass(frozen=True)
class Difference(Expression):
    operation = "difference"
    left: Expression
    right: Expression

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        return rows[0][~is_among(*rows)]

    def implied(self, world: World, result: np.ndarray) -> list[np.ndarray | None]:
        return [result, None]

    result_arity = Union.result_arity


@dataclass(frozen=True)
class Product(Expression):
    """Each fact of the left, followed by each fact of the right."""

    operation = "product"
    left: Expression
    right: Expression

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        left, right = rows
        return np.c_[np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))]

    def implied(self, world: World, result: np.ndarray) -> list[np.ndarray | None]:
        return [distinct(part) for part in np.hsplit(result, [self.left.evaluate(world).shape[1]])]

    def result_arity(self, *arities: int) -> int | None:
        return sum(arities)


@dataclass(frozen=True)
class Join(Expression):
    """The product's facts whose left and right positions agree, without the right one."""

    operation = "join"
    left: Expression
    right: Expression
    left_position: int
    right_position: int

    def apply(self, world: World, *rows: np.ndarray) -> np.ndarray:
        order, starts, ends = self.matches(*rows)
        right, left = spans(starts, ends)
        return np.c_[rows[0][left], np.delete(rows[1][order[right]], self.right_position, axis=1)]

    def matches(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An order of the right facts, and the span in it that joins each left fact."""
        order = np.argsort(right[:, self.right_position], kind="stable")
        keys, wanted = right[order, self.right_position], left[:, self.left_position]
        return order, np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")

    def implied(self, world: World, result: np.ndarray) -> list[np.ndarray | None]:
        left, rest = np.hsplit(result, [self.left.evaluate(world).shape[1]])
        return [distinct(left), distinct(np.insert(rest, self.right_position, left[:, self.left_position], axis=1))]

    def result_arity(self, *arities: int) -> int | None:
        is_valid = 0 <= self.left_position < arities[0] and 0 <= self.right_position < arities[1]
        return sum(arities) - 1 if is_valid else None


KINDS: list[type[Expression]] = [Renaming, Projection, Selection, Union, Difference, Product, Join]
OPERATIONS = {kind.operation: kind for kind in KINDS}


def parse(text: str) -> Expression:
    """Read an expression such as `union(bought, renaming(sold, (1, 0, 2)))`. No code is run."""

    def expression(node: ast.expr) -> Expression:
        if not isinstance(node, ast.Call):
            return Relation(node.id if isinstance(node, ast.Name) else str(ast.literal_eval(node)))
        kind = OPERATIONS[ast.unparse(node.func)]
        return kind(*(argument(field.type, part) for field, part in zip(fields(kind), node.args, strict=True)))

    def argument(kind: object, node: ast.expr) -> Any:
        if kind == "Expression":
            return expression(node)
        value = ast.literal_eval(node)
        if kind == "tuple[int, ...]":
            return tuple(map(operator.index, value))
        return value if kind == "int | str" and isinstance(value, str) else operator.index(value)

    try:
        return expression(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, TypeError):
        raise RealeError(f"cannot read the expression {text}. The operations are {', '.join(OPERATIONS)}") from None
