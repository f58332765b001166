"""Read, split, train and rank generated facts, by default 5 million over 500,000 entities, on one core.

python benchmarks/scale.py [FACTS ENTITIES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from speed import peak_gigabytes, seconds

import reale
from reale.data.split import split_dataset

RELATIONS, HELD_OUT = 300, 3000


def write_facts(path, facts, entities):
    """With JF17K's mix of arities, and its skew of relation sizes."""
    random, sizes = np.random.default_rng(0), 1 / np.arange(1, RELATIONS + 1)
    arities = np.resize([2, 3, 2, 3, 2, 4, 2, 3, 2, 5, 2], RELATIONS)
    with path.open("w") as file:
        for relation, count in enumerate(random.multinomial(facts, sizes / sizes.sum())):
            rows = random.integers(entities, size=(count, arities[relation]))
            np.savetxt(file, rows, f"r{relation}" + "\te%d" * arities[relation])


def main(facts=5_000_000, entities=500_000):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        write_facts(Path(folder, "facts.txt"), facts, entities)
        start = time.perf_counter()
        dataset = reale.read(Path(folder, "facts.txt"))
        print(f"reading: {time.perf_counter() - start:.1f} s")
        start = time.perf_counter()
        dataset = split_dataset(dataset, 0)
        print(f"splitting: {time.perf_counter() - start:.1f} s")
        # Ranking them all would take an hour. Neighbours share a relation, as they would then.
        dataset.splits.update({name: dataset.splits[name][-HELD_OUT:] for name in ("valid", "test")})
        run = reale.train(dataset, Path(folder, "run"), model="reale", epochs=2, checkpoint_seconds=0, progress=False)
        epoch = pd.read_csv(Path(folder, "run/history.csv"))["seconds"].min()
        print(f"training: {epoch:.1f} s an epoch, {1e6 * epoch / len(dataset.splits['train']):.1f} µs a fact")
        candidates = dataset.splits["test"].arity.sum() * entities
        print(f"ranking: {1e9 * seconds(lambda: reale.ranks(run)) / candidates:.1f} ns a candidate")
    print(f"peak memory: {peak_gigabytes():.1f} GB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
