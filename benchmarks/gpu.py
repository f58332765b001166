"""Every CUDA test, and then every model's times on the card beside one CPU core's: the tables of docs/speed.md.

    python benchmarks/gpu.py [DATA] [--out FILE] [--cases NAME...] [--no-tests]

It needs the library, and pytest with pytest-xdist for the tests. Without DATA, it generates a data set of about JF17K's
size. Each case has its own process. They all compile at once, and then take turns on the card.
"""

import argparse
import copy
import math
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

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
from reale.runs.limits import card_bytes

ENTITIES, FACTS_BY_ARITY = 29_000, {2: 42_000, 3: 26_000, 4: 7_500, 5: 1_500, 6: 300}
CASES = {model_title(key): (key, {}) for key in [*PAPER_MODELS, "rolenet"]} | {
    "ReAlE, input dropout": ("reale", {"input_dropout": 0.2}),
    "ReAlE, 100 negatives": ("reale", {"input_dropout": 0.2, "negatives": 100, "batch_size": 512}),
}
CORES, SIDE_BY_SIDE, SHARED_EPOCHS = len(os.sched_getaffinity(0)), 4, 40
COLUMNS = "Model", "Epoch, ms", "× a core", "Launches a step", "Ranking, ms", "× a core", "Ranks alike", "GB (estimate)"
CUDA_TESTS = Path(__file__).parent.parent / "tests/test_cuda.py"


def read(data):
    relations = [(arity, facts / 60 / math.perm(ENTITIES, arity)) for arity, facts in FACTS_BY_ARITY.items()]
    return reale.read(data) if data else reale.synthesize(entities=ENTITIES, relations=relations * 60, derived=0)


class Trial:
    def __init__(self, model, dataset, facts=None):
        self.model, self.step = model, step_for(model, dataset.splits["train"][:facts])
        self.queries = pose_queries(dataset.splits["test"][:facts], dataset.known("test"), dataset.vocabulary)

    def epoch(self):
        train_epoch(self.model, self.step, 0, 1)  # it ends by reading its loss, and so waits for the card

    def ranks(self):
        return rank(backend_for(self.model).scorer(), self.queries)["rank"]

    def warmed_up(self):
        self.epoch()
        self.ranks()
        return self


def new_model(dataset, key, settings):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    kind = model_class(key)
    return kind(Shape.of(dataset.vocabulary), kind.Settings.parse(settings))


def launches(trial):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        trial.epoch()
    kernels = sum(event.count for event in profile.key_averages() if event.device_type.name == "CUDA")
    return kernels / math.ceil(len(trial.step.relation) / trial.step.batch_size)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def measure(data, name, ready, card, cores):
    (key, settings), dataset = CASES[name], read(data)
    try:
        model = new_model(dataset, key, settings)
        Trial(copy.deepcopy(model), dataset, facts=600).warmed_up()
        trial = Trial(model.cuda(), dataset).warmed_up()
    finally:
        ready.wait()
    with card:
        epoch, count = seconds(trial.epoch, repeats=5), launches(trial)
        ranking, ranks, used = seconds(trial.ranks, repeats=2), trial.ranks(), torch.cuda.max_memory_reserved()
    with cores:
        on_cpu = Trial(copy.deepcopy(model).cpu(), dataset)
        (cpu_ranks, cpu_ranking), (_, cpu_epoch) = timed(on_cpu.ranks), timed(on_cpu.epoch)
    alike = ((ranks - cpu_ranks).abs() <= 0.01 * cpu_ranks).mean()
    memory = f"{used / 1e9:.1f} ({card_bytes(key, model.settings, model.shape) / 1e9:.1f})"
    training = f"{1000 * epoch:.1f}", f"{cpu_epoch / epoch:.0f}", f"{count:.0f}"
    return name, *training, f"{1000 * ranking:.0f}", f"{cpu_ranking / ranking:.0f}", f"{alike:.1%}", memory


def share_the_card(data, ready, card, cores):
    """The time of an epoch alone, and while the other processes train too."""
    dataset = read(data)
    try:
        trial = Trial(new_model(dataset, "reale", {}).cuda(), dataset).warmed_up()
    finally:
        ready.wait()
    with card:
        alone = seconds(trial.epoch, repeats=3)
    ready.wait()
    return alone, timed(lambda: [trial.epoch() for _ in range(SHARED_EPOCHS)])[1] / SHARED_EPOCHS


def in_processes(work, arguments):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(arguments), context) as pool:
        turns = manager.Barrier(len(arguments)), manager.Lock(), manager.Semaphore(max(1, CORES // 4))
        yield from (job.result() for job in [pool.submit(work, *own, *turns) for own in arguments])


def default_model(data):
    torch.set_num_threads(CORES)
    dataset = read(data)
    reale.train(reale.synthesize(), device="cuda", progress=False)  # compiles the rules' kernels
    run, training = timed(lambda: reale.train(dataset, device="cuda", progress=False))
    ranks, ranking = timed(lambda: reale.ranks(run))
    mrr = (1 / ranks["rank"]).mean()
    return f"The default model, {CORES} threads: trained in {training:.1f} s, ranked in {ranking:.1f} s, MRR {mrr:.3f}."


def report(options, device):
    yield f"{options.data or 'Generated data'} on {device_name(device)}, PyTorch {torch.__version__}\n"
    yield f"| {' | '.join(COLUMNS)} |\n" + "| --- " * len(COLUMNS) + "|"
    for row in in_processes(measure, [(options.data, name) for name in options.cases]):
        yield f"| {' | '.join(row)} |"
    alone, together = zip(*in_processes(share_the_card, [(options.data,)] * SIDE_BY_SIDE), strict=True)
    work = SIDE_BY_SIDE * min(alone) / max(together)
    yield f"\n{SIDE_BY_SIDE} ReAlE jobs at once do {work:.2f} times the work of one."
    yield default_model(options.data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--out", type=Path, help="also write the tables here")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tests", action=argparse.BooleanOptionalAction, default=True)
    options, start, lines = parser.parse_args(), time.perf_counter(), []
    try:
        device = find_device("cuda")
    except reale.RealeError as error:
        parser.error(str(error))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the processes already fill the cores
    if options.tests:
        subprocess.run([sys.executable, "-m", "pytest", "-q", f"-n{CORES}", CUDA_TESTS], check=True)
    for line in report(options, device):
        print(line, flush=True)
        lines.append(line)
    print(f"\nAll of this took {time.perf_counter() - start:.0f} s.")
    if options.out:
        options.out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
