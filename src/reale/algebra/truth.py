"""A generated world: named relations, each with its facts, definition and depth."""

from collections import defaultdict

import numpy as np
import pandas as pd

from reale.algebra import operations as op
from reale.algebra.hypergraph import check_size


class GroundTruth:
    def __init__(self, entity_count: int) -> None:
        self.labels = [f"e{entity}" for entity in range(entity_count)]
        self.tables: dict[str, np.ndarray] = {}
        self.world = op.World(self.tables, dict(zip(self.labels, range(entity_count), strict=True)))
        self.definitions: dict[str, op.Expression] = {}
        self.depths: dict[str, int] = {}
        self.names: list[str] = []
        self.by_arity: dict[int, list[str]] = defaultdict(list)
        self.size = 0

    def add(self, rows: np.ndarray, definition: op.Expression | None = None) -> None:
        name = f"r{len(self.names)}"
        self.tables[name] = rows
        self.definitions[name] = definition = definition or op.Relation(name)
        self.depths[name] = max((1 + self.depths[str(operand)] for operand in definition.operands()), default=0)
        self.names.append(name)
        self.by_arity[rows.shape[1]].append(name)
        self.size += len(rows)
        check_size(self.size)

    def pick(self, random: np.random.Generator, arity: int | None = None) -> tuple[op.Relation, np.ndarray]:
        """A relation drawn uniformly, and its facts."""
        names = self.by_arity[arity] if arity else self.names
        name = names[random.integers(len(names))]
        return op.Relation(name), self.tables[name]

    def derivations(self) -> pd.DataFrame:
        table = pd.DataFrame(index=pd.Index(self.names, name="relation"))
        table["arity"] = [rows.shape[1] for rows in self.tables.values()]
        table["operation"] = [form.operation for form in self.definitions.values()]
        table["depth"] = list(self.depths.values())
        return table.assign(definition=[str(form) if form.operands() else "" for form in self.definitions.values()])
