"""The definitions of a REL-ER data set's relations, and what follows from them."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np
import pandas as pd

from reale.algebra import operations as op
from reale.data.facts import Dataset, Facts, Vocabulary

UNRECORDED = ", ...)"  # how a definition ends whose positions the authors' log does not give


def world_of(facts: Facts, vocabulary: Vocabulary) -> op.World:
    order = np.argsort(facts.relation, kind="stable")
    sizes = np.bincount(facts.relation, minlength=len(vocabulary.relations))
    parts = zip(vocabulary.relations, vocabulary.arities, np.split(facts.entities[order], sizes.cumsum()), strict=False)
    relations = {name: op.distinct(rows[:, :arity]) for name, arity, rows in parts}
    return op.World(relations, vocabulary.entity_numbers)


def definitions(dataset: Dataset) -> dict[str, op.Expression]:
    """Those whose relations and constants are all in the data."""
    if dataset.derivations is None or "definition" not in dataset.derivations:
        return {}
    world, found = world_of(dataset.known("all"), dataset.vocabulary), {}
    for name, text in dataset.derivations["definition"].items():
        if text and name in world.relations:
            definition = _recover(text, world.relations[name], world) if text.endswith(UNRECORDED) else op.parse(text)
            if definition and _is_in(definition, world):
                found[name] = definition
    return found


def _is_in(definition: op.Expression, world: op.World) -> bool:
    if isinstance(definition, op.Relation):
        return definition.name in world.relations
    constant = definition.equals if isinstance(definition, op.Selection) else None
    if isinstance(constant, str) and constant not in world.entities:
        return False
    return all(_is_in(operand, world) for operand in definition.operands())


def _recover(text: str, rows: np.ndarray, world: op.World) -> op.Expression | None:
    """The positions of a renaming or a projection are those that give most of its facts."""
    operation, _, operand = text.removesuffix(UNRECORDED).partition("(")
    source, kind = op.parse(operand), op.OPERATIONS[operation]
    if not (issubclass(kind, op.Projection) and _is_in(source, world)):
        return None
    options = (kind(source, order) for order in permutations(range(source.evaluate(world).shape[1]), rows.shape[1]))
    overlaps = {option: op.is_among(rows, option.evaluate(world)).sum() for option in options}
    return max(overlaps, key=overlaps.__getitem__) if any(overlaps.values()) else None


def closure(world: op.World, defined: dict[str, op.Expression], truth: op.World) -> op.World:
    """Add what follows from the facts, through each definition in both directions.

    A difference takes an unknown fact for false. Where `truth` shows that to be wrong, nothing is added.
    """
    relations = dict(world.relations)
    world, size = op.World(relations, world.entities), -1

    def learn(names: Iterable[object], tables: Iterable[np.ndarray | None]) -> None:
        for name, rows in zip(names, tables, strict=True):
            if isinstance(name, op.Relation) and rows is not None:
                relations[name.name] = op.distinct(np.r_[relations[name.name], rows])

    while size < (size := sum(map(len, relations.values()))):
        for name, definition in defined.items():
            learn(definition.operands(), definition.implied(world, relations[name]))
            rows = definition.evaluate(world)
            if isinstance(definition, op.Difference):
                rows = rows[op.is_among(rows, truth.relations[name])]
            learn([op.Relation(name)], [rows])
    return world


def ceiling(dataset: Dataset) -> dict[str, float]:
    """The share of test facts that follow from the training facts: in all, by operation and by depth."""
    assert dataset.derivations is not None
    train, truth = (world_of(dataset.known(split), dataset.vocabulary) for split in ("train", "all"))
    known = closure(train, definitions(dataset), truth).relations
    tested = world_of(dataset.splits["test"], dataset.vocabulary).relations
    counts = {name: (op.is_among(rows, known[name]).sum(), len(rows)) for name, rows in tested.items() if len(rows)}
    table = pd.DataFrame.from_dict(counts, "index", columns=["follow", "facts"]).join(dataset.derivations, how="inner")
    by_depth = table[table["depth"] > 0].assign(group="depth" + table["depth"].astype(str))
    groups = [table.assign(group="all"), table.assign(group=table["operation"]), by_depth]
    sums = pd.concat(groups).groupby("group")[["follow", "facts"]].sum()
    return (sums["follow"] / sums["facts"]).to_dict()
