"""Time ReAlE through whole commands, and compare its two inner loops with what this processor can do.

python benchmarks/commands.py [DATA]
"""

import os
import resource
import subprocess
import sys
import tempfile

import numba
import numpy as np
from speed import measure, peak_gigabytes, seconds

import reale
from reale.data.queries import pose_queries
from reale.kernels.lanes import LANES, aligned_zeros, prefetch, row, skip, vector_count

DIM, WINDOWS, CHOICES = 200, 100, 11
MULTIPLICATIONS_FOR_A_WINDOW = 9 / 4  # in the ranking kernel


@numba.njit
def visit_rows(table, draws):
    for index in range(len(draws) - 4):
        for vector in range(table.shape[1] // LANES):
            prefetch(skip(row(table, draws[index + 4]), vector))
            row(table, draws[index])[vector] += 1


@numba.njit
def multiply(table, repeats):
    x = row(table, 0)
    a, b, c, d, e, f, g, h, i, j, k = x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10]
    for _ in range(repeats // 10):
        a, b, c, d, e = a * k + k, b * k + k, c * k + k, d * k + k, e * k + k
        f, g, h, i, j = f * k + k, g * k + k, h * k + k, i * k + k, j * k + k
    x[0] = a + b + c + d + e + f + g + h + i + j


def floors(dataset):
    """Seconds to only read and write an epoch's rows, and milliseconds for only a query's multiplications."""
    entities, test = len(dataset.vocabulary.entities), dataset.splits["test"]
    queries = pose_queries(test, test, dataset.vocabulary)
    table = aligned_zeros(entities, 2 * vector_count(DIM) * LANES)
    draws = np.random.default_rng(0).integers(entities, size=CHOICES * dataset.splits["train"].arity.sum())
    multiplication = seconds(lambda: multiply(table, 10**8), 3) / 10**8
    for_query = (
        vector_count(entities) * WINDOWS * MULTIPLICATIONS_FOR_A_WINDOW * len(queries.facts) / len(queries.targets)
    )
    return seconds(lambda: visit_rows(table, draws), 3), 1000 * multiplication * for_query


def command(*arguments, repeats=3):
    return seconds(
        lambda: subprocess.run([sys.executable, "-m", "reale", *arguments], capture_output=True, check=True), repeats
    )


def main(data="JF17K"):
    dataset = reale.read(data)
    names, fact = dataset.vocabulary, dataset.splits["test"][0]
    query = [
        names.relations[fact.relation],
        "?",
        *(names.entities[entity] for entity in fact.entities[1:] if entity >= 0),
    ]
    with tempfile.TemporaryDirectory() as run:
        times = {
            "--help": command("--help"),
            "inspect": command("inspect", data),
            "train --epochs 10": command("train", data, "--out", run, "--model", "reale", "--epochs", "10", repeats=1),
            "evaluate": command("evaluate", run, data),
            "predict": command("predict", run, *query),
        }
    for name, value in times.items():
        print(f"reale {name}: {value:.2f} s")
    print(f"peak memory of any command: {peak_gigabytes(resource.RUSAGE_CHILDREN):.2f} GB, on {os.cpu_count()} cores")

    (epoch, rank, _), (plain_epoch, plain_rank, _) = (measure(data, "reale", fast) for fast in (True, False))
    epoch_floor, rank_floor = floors(dataset)
    plain_evaluation = plain_rank / 1000 * dataset.splits["test"].arity.sum()
    for name, ours, plain, floor in (
        ("epoch, s", epoch, plain_epoch, epoch_floor),
        ("query, ms", rank, plain_rank, rank_floor),
    ):
        print(f"{name}, on one core: {ours:.3f}; plain {plain / ours:.0f} times as long; floor {floor:.3f}")
    print(f"reale evaluate: {plain_evaluation / times['evaluate']:.0f} times the plain speed")


if __name__ == "__main__":
    main(*sys.argv[1:])
