"""Generated facts with M-FB15K's size, arities and hubs, which are the slow case for rules.

    python benchmarks/hubs.py M-FB15K/valid.txt                   # trains the hybrid on them
    python benchmarks/hubs.py M-FB15K/valid.txt --out stand-in    # saves them, for stand_in.yaml

Each relation and position draws its entities from those of the file, and a tenth of them from all entities.
"""

import argparse
from pathlib import Path

import numpy as np
from speed import peak_gigabytes

import reale
from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary, first_rows
from reale.data.saving import save_dataset

ENTITIES, SIZES = 10_314, {"train": 415_375, "valid": 39_348, "test": 38_797}


def generate(sample):
    random, facts, count = np.random.default_rng(0), sample.known("all"), 2 * sum(SIZES.values())
    facts = facts[np.argsort(facts.relation)]
    relation = random.choice(facts.relation, count)
    starts, ends = (np.searchsorted(facts.relation, relation, side) for side in ("left", "right"))
    entities = np.stack([column[random.integers(starts, ends)] for column in facts.entities.T], 1)
    is_uniform = (entities != ABSENT) & (random.random(entities.shape) < 0.1)
    entities[is_uniform] = random.integers(ENTITIES, size=is_uniform.sum())
    drawn = Facts(relation, entities)
    rows, ends = random.permutation(first_rows(drawn.ids())), np.cumsum(list(SIZES.values()))
    names = Vocabulary([f"e{n:05}" for n in range(ENTITIES)], sample.vocabulary.schema)
    return Dataset(names, {name: drawn[part] for name, part in zip(SIZES, np.split(rows, ends), strict=False)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample")
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    dataset = generate(reale.read(options.sample))
    entities = dataset.splits["train"].entities
    largest = np.bincount(entities[entities != ABSENT]).max()
    print(f"{len(entities):,} + {len(dataset.splits['valid']):,} facts; the largest hub is in {largest:,}", flush=True)
    if options.out:
        save_dataset(dataset, options.out)
    else:
        record = reale.train(dataset, progress=False).record
        print(f"{record.total_seconds:.0f} s, {record.training_seconds:.0f} s in epochs; {peak_gigabytes():.1f} GB")
