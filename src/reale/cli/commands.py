"""What each command does. Those that need torch import it themselves, since that takes a second."""

import json
from argparse import Namespace
from dataclasses import fields
from typing import Any

import pandas as pd

from reale.algebra import generator
from reale.cli.parser import SETTING_OPTIONS
from reale.data.facts import Dataset
from reale.data.loading import load_dataset
from reale.data.reading import FileFormat
from reale.data.saving import save_dataset
from reale.data.split import training_data
from reale.data.statistics import describe
from reale.errors import RealeError
from reale.files import write_csv
from reale.ranking.metrics import METRICS, summarise, summarise_by


def inspect(options: Namespace) -> None:
    statistics = describe(_load(options))
    if options.json:
        return _print_json(statistics)
    for name, value in statistics.items():
        text = (
            "   ".join(f"{key}: {count:,}" for key, count in value.items()) if isinstance(value, dict) else f"{value:,}"
        )
        if text:
            print(f"{name.replace('_', ' '):<24}{text}")


def synthesize(options: Namespace) -> None:
    parameters = {name: getattr(options, name) for name in ("elementary", "entities", "relations", "derived", "seed")}
    dataset = generator.synthesize(like=load_dataset(options.like) if options.like else None, **parameters)
    save_dataset(dataset, options.out)
    print(f"{options.out}: {', '.join(f'{len(facts):,} {name}' for name, facts in dataset.splits.items())} facts")


def train(options: Namespace) -> None:
    from reale.devices import use_threads
    from reale.training import trainer

    use_threads(options.threads)
    settings = {name: getattr(options, name) for name in SETTING_OPTIONS if getattr(options, name) is not None}
    dataset = training_data(_load(options), options.seed, options.holdout)
    record = trainer.train(
        dataset,
        options.out,
        options.model,
        settings | dict(options.set),
        seed=options.seed,
        device=options.device,
        checkpoint_seconds=options.checkpoint_seconds,
        progress=True,
    )
    if record.failure:
        raise RealeError(f"training failed: {record.failure}. Try a lower --lr")
    quality = f", with validation MRR {record.valid['mrr']:.4f}" if record.valid else ""
    print(f"{options.out}: kept epoch {record.best_epoch} of {record.epochs}{quality}")


def evaluate(options: Namespace) -> None:
    from reale.devices import find_device, use_threads
    from reale.ranking import evaluation
    from reale.runs import Run

    use_threads(options.threads)
    run, dataset = Run.load(options.run, options.model), _load(options)
    if options.by in ("operation", "depth") and dataset.derivations is None:
        raise RealeError(f"--by {options.by} needs a folder with the relations.csv that 'reale synthesize' writes")
    run.model.to(find_device(options.device))
    ranks = evaluation.evaluate(run, dataset, options.split, holdout=options.holdout, progress=True)
    if options.ranks:
        write_csv(options.ranks, ranks)
    overall, groups = summarise(ranks), summarise_by(ranks, options.by) if options.by else {}
    if options.json:
        return _print_json({**overall, "by": options.by, "groups": groups} if options.by else overall)
    table = pd.DataFrame([overall, *groups.values()], ["all", *groups]).rename_axis(columns=options.by)
    print(table[[*METRICS, "mean_tie_mrr", "queries"]].to_string(float_format="{:.4f}".format))


def _load(options: Namespace) -> Dataset:
    form = FileFormat(**{field.name: getattr(options, field.name) for field in fields(FileFormat)})
    return load_dataset(options.data, form)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))
