"""This checkout beside an earlier commit, in one run, through the documented functions alone.

    python benchmarks/compare.py COMMIT [DATA] [--cases NAME...]

An epoch's floor is its matrix products at this machine's best rate, plus the rows that it must move at the speed of a
copy. It leaves out all other arithmetic.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from speed import seconds
from torch.utils.flop_counter import FlopCounterMode

import reale
from reale.backends.tensor import TensorBackend
from reale.backends.tensor_step import TensorStep
from reale.kernels.dot import matrix_product
from reale.models.base import Shape
from reale.processor import processor_name
from reale.registry import model_class

ROOT = Path(__file__).parent.parent
TWO_EPOCHS = {"epochs": 2}
CASES = {key: (key, TWO_EPOCHS) for key in ["rae", "nalp", "getd", "hype", "g-mpnn", "boxe", "rolenet"]}
CASES |= {"reale-100": ("reale", TWO_EPOCHS | {"negatives": 100, "batch_size": 512}), "hybrid": ("hybrid", {})}

TIMED = """
import json, sys, tempfile, time, pandas, reale, torch
data, key, settings, threads = json.loads(sys.argv[1])
torch.set_num_threads(threads)
data, is_whole = reale.read(data), key == "hybrid"
few = reale.train(reale.synthesize(), model=key, device="cpu", progress=False, **settings)  # compiles the kernels
if not is_whole:
    data.splits["valid"], data.splits["test"] = data.splits["valid"][:50], data.splits["test"][:3000]
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    run = reale.train(data, folder, model=key, device="cpu", progress=False, **settings)
    training = time.perf_counter() - start if is_whole else pandas.read_csv(f"{folder}/history.csv")["seconds"].min()
start = time.perf_counter()
queries = len(reale.ranks(run, data))
print(json.dumps([training, 1000 * (time.perf_counter() - start) / queries]))
"""


def timed(source, data, key, settings, threads):
    """Seconds for an epoch, or for all of the hybrid's training, and milliseconds for a query."""
    command = [sys.executable, "-c", TIMED, json.dumps([data, key, settings, threads])]
    environment = os.environ | {"PYTHONPATH": str(source)}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def ceilings():
    """Of one core: operations and bytes a second."""
    torch.set_num_threads(1)
    square, source, target = torch.randn(1000, 1000), torch.randn(2**25), torch.zeros(2**25)
    product, copy = seconds(lambda: matrix_product(square, square), 5), seconds(lambda: target.copy_(source), 5)
    return 2e9 / product, 2 * source.nbytes / copy


def floor(dataset, key, settings, rate, bandwidth):
    kind, facts = model_class(key), dataset.splits["train"]
    model = kind(Shape.of(dataset.vocabulary), kind.Settings.parse(settings))
    step = TensorStep(TensorBackend(model), facts)
    batch, steps = step.sample_batch(), len(facts) / step.batch_size
    with FlopCounterMode(display=False) as counter:
        step.train_batch(batch)
    filled = facts.arity.mean() / model.shape.arity  # the rest of those products is padding
    table = sum(value.nbytes for name, value in model.named_parameters() if name.split(".")[0] in model.entity_tables)
    drawn = torch.cat([batch.entities.flatten(), batch.replacement.flatten(), *(batch.pool or ())[:1]]).unique()
    # Adagrad reads and writes a used row and its squares. Adam does so for every row, and for its mean too.
    moved = 6 * table if model.settings.optimizer == "adam" else 4 * table * len(drawn) / model.shape.entities
    return steps * (filled * counter.get_total_flops() / rate + moved / bandwidth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("data", nargs="?", default="JF17K")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    dataset, limits = reale.read(options.data), ceilings()
    print(f"{processor_name()}: a core does {limits[0] / 1e9:.0f} GFLOP/s and copies {limits[1] / 1e9:.0f} GB/s\n")
    print(
        "| Model | Training, s | Floor | Gain | Two threads | Query, ms | Gain | Two threads |\n" + "| --- " * 8 + "|"
    )
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", options.commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        for name in options.cases:
            case, is_whole = (options.data, *CASES[name]), name == "hybrid"
            one, two = (timed(ROOT / "src", *case, threads) for threads in (1, 2))
            before, now = timed(Path(earlier, "src"), *case, 1 + is_whole), two if is_whole else one
            training, ranking = ([now[i], before[i] / now[i], one[i] / two[i]] for i in (0, 1))
            training.insert(1, None if is_whole else floor(dataset, *CASES[name], *limits))
            print("|", " | ".join([name, *(f"{x:.3g}" if x else "" for x in training + ranking)]), "|", flush=True)


if __name__ == "__main__":
    main()
