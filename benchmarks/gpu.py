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
from reale.devices import device_name, find_device
from reale.models import PAPER_MODELS, model_class, model_title
from reale.models.base import Shape
from reale.ranking.evaluator import rank
from reale.ranking.queries import pose_queries
from reale.training.driver import make_step, train_epoch

ENTITIES, FACTS_BY_ARITY, COMPARED_FACTS = 29_000, {2: 56_000, 3: 35_000, 4: 10_000, 5: 2_000, 6: 400}, 200


def generated():
    relations = [(arity, facts / 60 / math.perm(ENTITIES, arity)) for arity, facts in FACTS_BY_ARITY.items()]
    return reale.synthesize(entities=ENTITIES, relations=relations * 60, derived=0)


def measure(dataset, key, device):
    torch.manual_seed(0)
    kind = model_class(key)
    model = kind(Shape.of(dataset.vocabulary), kind.Settings()).to(device)
    step = make_step(model, dataset.splits["train"])
    epoch = seconds(lambda: train_epoch(model, step, 0, 1), repeats=3)  # each ends by reading its loss
    step.publish()
    queries, few = (
        pose_queries(dataset.splits["test"][:count], dataset.known("test")) for count in (None, COMPARED_FACTS)
    )
    ours, theirs = rank(model, few)["rank"], rank(copy.deepcopy(model).cpu(), few)["rank"]
    return ((ours - theirs).abs() <= 0.01 * theirs).mean(), epoch, seconds(lambda: rank(model, queries))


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
