"""What `reale inspect` and Table 1 report."""

from typing import Any

import numpy as np

from reale.algebra.definitions import ceiling
from reale.data.facts import ABSENT, Dataset, Facts, sorted_set


def describe(dataset: Dataset) -> dict[str, Any]:
    everything = Facts.concatenate(list(dataset.splits.values()))
    ends = np.cumsum([len(facts) for facts in dataset.splits.values()])
    ids = dict(zip(dataset.splits, np.split(everything.ids(), ends[:-1]), strict=True))
    held_out = [name for name in dataset.splits if name not in ("train", "all")]
    arities, counts = np.unique(everything.arity, return_counts=True)

    def unseen_entities(facts: Facts) -> int:
        return len(np.setdiff1d(facts.entities[facts.entities != ABSENT], dataset.splits["train"].entities))

    statistics = {
        "entities": len(dataset.vocabulary.entities),
        "relations": len(dataset.vocabulary.relations),
        "facts": {name: len(facts) for name, facts in dataset.splits.items()},
        "facts_by_arity": dict(zip(map(str, arities), counts.tolist(), strict=True)),
        "queries": {name: int(facts.arity.sum()) for name, facts in dataset.splits.items()},
        "repeated_facts": {name: len(numbers) - len(sorted_set(numbers)) for name, numbers in ids.items()},
        "facts_also_in_train": {name: int(np.isin(ids[name], ids["train"]).sum()) for name in held_out},
        "entities_not_in_train": {name: unseen_entities(dataset.splits[name]) for name in held_out},
    }
    if dataset.derivations is not None and "test" in dataset.splits:
        statistics["ceiling"] = ceiling(dataset)
    return statistics
