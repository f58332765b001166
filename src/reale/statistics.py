"""What `reale inspect` and Table 1 report."""

from typing import Any

import numpy as np

from reale.algebra.definitions import ceiling
from reale.data.facts import Dataset
from reale.data.index import FactIndex


def describe(dataset: Dataset) -> dict[str, Any]:
    indexes = {name: FactIndex(facts, dataset.vocabulary) for name, facts in dataset.splits.items()}
    held_out = [name for name in dataset.splits if name not in ("train", "all")]
    arities, counts = np.unique(dataset.known("all").arity, return_counts=True)
    is_new = indexes["train"].degree == 0 if held_out else False
    statistics = {
        "entities": len(dataset.vocabulary.entities),
        "relations": len(dataset.vocabulary.schema.relation_names),
        "facts": {name: len(facts) for name, facts in dataset.splits.items()},
        "facts_by_arity": dict(zip(map(str, arities), counts.tolist(), strict=True)),
        "queries": {name: int(facts.arity.sum()) for name, facts in dataset.splits.items()},
        "repeated_facts": {name: len(facts) - len(indexes[name]) for name, facts in dataset.splits.items()},
        "facts_also_in_train": {name: int(indexes["train"].contains(dataset.splits[name]).sum()) for name in held_out},
        "entities_not_in_train": {name: int(np.count_nonzero(indexes[name].degree[is_new])) for name in held_out},
    }
    if dataset.derivations is not None and "test" in dataset.splits:
        statistics["ceiling"] = ceiling(dataset)
    return statistics
