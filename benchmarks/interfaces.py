"""Time every command through Python, the command line and the workflow, on a small and a large generated data set.

    python benchmarks/interfaces.py [small] [large]

Run it from the repository, on an idle machine. Python's times leave out importing, and use loaded data and runs.
"""

import json
import logging
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from speed import seconds

import reale
from reale.data.split import split_dataset
from reale.statistics import describe

SIZES = {"small": (300, 1), "large": (20_000, 10)}  # entities, and copies of the relations below
DEGREES = {2: 0.6, 3: 0.4, 4: 0.2}  # of a small set's relation: facts for each entity
SEED, QUERIES, EPOCHS = 11, 2000, 2
ABLATIONS = ["no validation fitting", "no paths", "with ReAlE"]


def run(*arguments):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, check=True)


def recipe(entities, copies):
    facts = {arity: degree * entities / copies**0.7 for arity, degree in DEGREES.items()}
    relations = [(arity, count / entities**arity) for arity, count in facts.items()] * copies
    return {"entities": entities, "relations": relations, "derived": 2 * len(relations), "seed": SEED}


def workflow(folder, source, target):
    grid = {"lr": 0.2, "window": 2, "input_dropout": 0, "sampling": [{}]}
    config = {"results": str(folder / "results"), "datasets": ["generated"], "data": {"generated": source}}
    config |= {"models": ["reale", "hybrid"], "seeds": 1, "max_epochs": EPOCHS}
    config |= {"overrides": [{"model": "reale", "grid": grid}], "left_out": {"beyond": ABLATIONS}}
    (folder / "config.json").write_text(json.dumps(config))
    run("snakemake", folder / "results" / target if "." in target else target, "--configfile", folder / "config.json")


def tasks(folder, source):
    """Each task's name, and how Python, the command line and the workflow do it."""
    data, everything, queries, facts = (folder / name for name in ("data", "all.txt", "queries.txt", "facts.txt"))
    relations = [f"{arity}:{chance}" for arity, chance in source["relations"]]
    options = [f"--{key}={value}" for key, value in source.items() if key != "relations"]
    yield "synthesize", lambda: reale.synthesize(**source), ["--out", data, *options, "--relations", *relations], None

    everything.write_text("".join((data / f"{name}.txt").read_text() for name in ("train", "valid", "test")))
    lines = [line.split("\t") for line in (data / "test.txt").read_text().splitlines()[:QUERIES]]
    asked = [[*line[:-1], "?"] for line in lines]
    for path, rows in {facts: lines, queries: asked}.items():
        path.write_text("".join("\t".join(row) + "\n" for row in rows))
    dataset = reale.read(data)
    print(f"{len(dataset.splits['train']):,} training facts, {len(lines):,} queries", file=sys.stderr)
    yield "inspect", lambda: describe(reale.read(data)), [data], "table1.csv"
    yield "split", lambda: split_dataset(reale.read(everything), 0), [everything, "--out", folder / "split"], None

    for model in ("reale", "hybrid"):
        out, settings = folder / model, {"model": model, "epochs": EPOCHS, "progress": False}
        yield (
            f"train {model}",
            lambda settings=settings: reale.train(dataset, **settings),
            [data, "--out", out, "--model", model, "--epochs", EPOCHS],
            "table4.csv" if model == "reale" else "beyond.csv",
        )
        yield from uses(model, out, reale.load(out), data, (queries, asked), (facts, lines))
    yield "snapshot", None, None, "snapshot"


def uses(model, out, loaded, data, queries, facts):
    yield f"evaluate {model}", lambda: reale.evaluate(loaded), [out, data], None
    yield f"predict {model}", lambda: reale.predict(loaded, queries[1][0]), [out, *queries[1][0]], None
    yield f"predict {model}, file", lambda: reale.predict_many(loaded, queries[1]), [out, "--file", queries[0]], None
    yield f"score {model}, file", lambda: reale.score(loaded, facts[1]), [out, "--file", facts[0]], None
    yield f"export {model}", lambda: reale.embeddings(loaded), [out], None
    if model == "hybrid":
        explained = [out, "--file", queries[0], "--explain"]
        yield "predict --explain, file", lambda: reale.predict_many(loaded, queries[1], explain=True), explained, None
        pair = [*facts[1][0][:-2], "?", "?"]
        yield "predict, two open", lambda: reale.predict(loaded, pair), [out, *pair], None
        yield "add", lambda: reale.add(loaded, facts[0]), [out, facts[0], "--out", out.with_name("added")], None
        yield "audit", lambda: reale.audit(loaded), [out], None
        yield "discover", lambda: reale.discover(loaded), [out], None
        yield "rules", lambda: reale.list_rules(loaded), [out], None
    else:
        definition = f"union({facts[1][0][0]!r}, {facts[1][0][0]!r})"
        arguments = [out, "new", definition, "--out", out.with_name("derived")]
        yield "derive", lambda: reale.derive(loaded, "new", definition), arguments, None


def measure(size):
    source, times = recipe(*SIZES[size]), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, call, arguments, target in tasks(folder := Path(scratch), source):
            ways = {
                "CLI": arguments and partial(run, "reale", name.split()[0].rstrip(","), *arguments),
                "Python": call,
                "workflow": target and (lambda target=target: workflow(folder, source, target)),
            }
            times[name] = {f"{size}: {way}": seconds(action) for way, action in ways.items() if action}
            print(name, times[name], file=sys.stderr)
    return pd.DataFrame.from_dict(times, "index").reindex(times)


if __name__ == "__main__":
    logging.disable()
    print(pd.concat(map(measure, sys.argv[1:] or SIZES), axis=1).to_string(float_format="{:.2f}".format, na_rep=""))
