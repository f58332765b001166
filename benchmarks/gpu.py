"""For every model on a GPU: agreement with the CPU, the time of an epoch, and the time to rank the test set.

    python benchmarks/gpu.py [DATA] [--device cuda] [--models KEY...]

It needs only the library. Without DATA, it generates a data set of about JF17K's size, so it needs no network.
"""

import argparse
import copy
import math

import torch
from speed import seconds

import reale
from reale.backends.choice import backend_for, step_for
from reale.backends.devices import device_name, find_device
from reale.data.queries import pose_queries
from reale.engine.ranking import rank
from reale.engine.training import train_epoch
from reale.models.base import Shape
from reale.registry import PAPER_MODELS, model_class, model_title

ENTITIES, FACTS_BY_ARITY, COMPARED_FACTS = 29_000, {2: 56_000, 3: 35_000, 4: 10_000, 5: 2_000, 6: 400}, 200


def generated():
    relations = [(arity, facts / 60 / math.perm(ENTITIES, arity)) for arity, facts in FACTS_BY_ARITY.items()]
    return reale.synthesize(entities=ENTITIES, relations=relations * 60, derived=0)


def measure(dataset, key, device):
    torch.manual_seed(0)
    kind = model_class(key)
    model = kind(Shape.of(dataset.vocabulary), kind.Settings()).to(device)
    step = step_for(model, dataset.splits["train"])
    epoch = seconds(lambda: train_epoch(model, step, 0, 1), repeats=3)  # each ends by reading its loss
    step.publish()
    test, known = dataset.splits["test"], dataset.known("test")
    queries, few = (pose_queries(test[:count], known, dataset.vocabulary) for count in (None, COMPARED_FACTS))
    ours, theirs = (rank(backend_for(one).scorer(), few)["rank"] for one in (model, copy.deepcopy(model).cpu()))
    ranking = seconds(lambda: rank(backend_for(model).scorer(), queries))
    return ((ours - theirs).abs() <= 0.01 * theirs).mean(), epoch, ranking


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--models", nargs="+", default=[*PAPER_MODELS, "rolenet"])
    options = parser.parse_args()
    try:
        device = find_device(options.device)
    except reale.RealeError as error:
        parser.error(str(error))
    dataset = reale.read(options.data) if options.data else generated()
    print(f"{options.data or 'Generated data'} on {device_name(device)}\n")
    print("| Model | Ranks within 1% of the CPU's | Epoch, s | Ranking, s |\n" + "| --- " * 4 + "|")
    for key in options.models:
        print("| {} | {:.1%} | {:.3f} | {:.2f} |".format(model_title(key), *measure(dataset, key, device)), flush=True)


if __name__ == "__main__":
    main()
