"""Time each model's fast paths on one core, beside its plain PyTorch definition on all cores.

    python benchmarks/speed.py [DATA] [--models KEY...]

The plain figures are scaled up from some batches and queries. Run it on an idle machine.
"""

import argparse
import logging
import multiprocessing
import os
import resource
import sys
import time

import torch

from reale.backends.choice import backend_for, step_for
from reale.data.loading import load_dataset
from reale.data.queries import pose_queries
from reale.engine.ranking import rank
from reale.engine.training import train_epoch
from reale.models.base import Shape
from reale.processor import processor_name
from reale.registry import PAPER_MODELS, model_class, model_title

PLAIN_FACTS, PLAIN_TEST_FACTS = 1024, 3


def seconds(action, repeats=1):
    def once():
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def peak_gigabytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(data, key, fast):
    """Seconds for an epoch, milliseconds for a test query, and the peak memory."""
    logging.disable()
    torch.set_num_threads(1 if fast else os.cpu_count())
    torch.manual_seed(0)
    dataset, kind = load_dataset(data), model_class(key)
    model = kind(Shape.of(dataset.vocabulary), kind.Settings(fast=fast))
    train, test = dataset.splits["train"], dataset.splits["test"]
    facts = train if fast else train[:: max(1, len(train) // PLAIN_FACTS)]
    step = step_for(model, facts)
    epoch = seconds(lambda: train_epoch(model, step, 0, 1), repeats=3) * len(train) / len(facts)
    step.publish()

    rank(backend_for(model).scorer(), pose_queries(test[:1], train, dataset.vocabulary))
    ranked = test if fast else test[:: max(1, len(test) // PLAIN_TEST_FACTS)]
    queries = pose_queries(ranked, dataset.known("test"), dataset.vocabulary)
    ranking = seconds(lambda: rank(backend_for(model).scorer(), queries))
    return epoch, 1000 * ranking / len(queries.targets), peak_gigabytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="JF17K")
    parser.add_argument("--models", nargs="+", default=list(PAPER_MODELS))
    options = parser.parse_args()
    print(f"{options.data} on {os.cpu_count()} cores of {processor_name()}\n")
    print(
        "| Model | Epoch, s | Plain | Ratio | Query, ms | Plain | Ratio | Peak memory, GB |" + "\n" + "| --- " * 8 + "|"
    )
    # A process for each measurement gives each its own peak memory.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for key in options.models:
            (epoch, query, memory), (plain_epoch, plain_query, _) = (
                pool.apply(measure, (options.data, key, fast)) for fast in (True, False)
            )
            print(
                f"| {model_title(key)} | {epoch:.2f} | {plain_epoch:.1f} | {plain_epoch / epoch:.0f} "
                f"| {query:.3f} | {plain_query:.1f} | {plain_query / query:.0f} | {memory:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
