"""What each command does. `reale` loads torch only for those that need it, since that takes a second."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import pandas as pd

import reale
from reale.cli.parser import SETTING_OPTIONS
from reale.data.facts import Dataset
from reale.data.reading import FileFormat, read_facts
from reale.data.saving import save_dataset
from reale.data.split import split_dataset
from reale.engine.metrics import METRICS, summarise, summarise_by
from reale.errors import RealeError
from reale.files import csv_cells, csv_text, write_csv
from reale.statistics import describe

if TYPE_CHECKING:
    from reale.runs.prediction import Line
    from reale.runs.run import Run

FOUR_DIGITS = "{:.4f}".format
NUMPY_JSON = orjson.OPT_SERIALIZE_NUMPY


def inspect(options: Namespace) -> None:
    statistics = describe(_read(options))
    if options.json:
        return _print_json(statistics)
    for name, value in statistics.items():
        parts = {f"{key}: ": part for key, part in value.items()} if isinstance(value, dict) else {"": value}
        if parts:
            values = "   ".join(f"{key}{round(part, 3):,}" for key, part in parts.items())
            print(f"{name.replace('_', ' '):<24}{values}")


def split(options: Namespace) -> None:
    dataset = _read(options)
    if "all" not in dataset.splits:
        raise RealeError(f"{options.data} is already split. Give one file of facts")
    _save(split_dataset(dataset, options.seed), options)


def synthesize(options: Namespace) -> None:
    names = "elementary", "entities", "relations", "derived", "hard", "seed"
    like = reale.read(options.like) if options.like else None
    _save(reale.synthesize(like=like, **{name: getattr(options, name) for name in names}), options)


def train(options: Namespace) -> None:
    from reale.backends.devices import use_threads
    from reale.registry import parse_settings

    use_threads(options.threads)
    settings = {name: getattr(options, name) for name in SETTING_OPTIONS if getattr(options, name) is not None}
    settings |= dict(options.set)
    parse_settings(options.model, settings)  # before the data, which can take a while
    how = {name: getattr(options, name) for name in ("model", "seed", "holdout", "device", "checkpoint_seconds")}
    record = reale.train(_read(options), options.out, **how, **settings).record
    quality = f", with validation MRR {record.valid['mrr']:.4f}" if record.valid else ""
    kept = f"kept epoch {record.best_epoch} of {record.epochs}" if record.epochs else "finished"
    print(f"{options.out}: {kept}{quality}")


def evaluate(options: Namespace) -> None:
    ranks = reale.ranks(_load(options), _read(options), options.split, holdout=options.holdout, progress=True)
    if options.ranks:
        write_csv(options.ranks, ranks)
    overall, groups = summarise(ranks), summarise_by(ranks, options.by) if options.by else {}
    if options.json:
        return _print_json({**overall, "by": options.by, "groups": groups} if options.by else overall)
    table = pd.DataFrame([overall, *groups.values()], ["all", *groups]).rename_axis(columns=options.by)
    print(table[[*METRICS, "mean_tie_mrr", "queries"]].to_string(float_format=FOUR_DIGITS))


def predict(options: Namespace) -> None:
    run = _load(options)
    lines, numbers = _lines(run, options)
    answers = reale.predict_many(run, lines, top=options.top, exclude=options.exclude, explain=options.explain)
    query = answers.pop("query").to_numpy()
    if options.json:
        lists: list[list[Any]] = [[] for _ in lines]
        for index, answer in zip(query, answers.to_dict("records"), strict=True):
            lists[index].append(answer)
        _print_json(lists if options.file else lists[0])
    elif options.file:
        if options.explain:
            answers["reasons"] = [" | ".join(map(_reason, reasons)) for reasons in answers["reasons"]]
        asked = _shown(lines, numbers, "query").iloc[query].reset_index(drop=True)
        sys.stdout.write(csv_text(pd.concat([asked, answers], axis=1)))
    elif options.explain:
        for answer in answers.itertuples():
            print(f"{answer.rank}. {answer.entity} ({answer.score:.4f}), from {answer.basis}")
            for reason in answer.reasons:
                print(f"     {_reason(reason)}")
    else:
        print(answers.to_string(index=False, float_format=FOUR_DIGITS) if len(answers) else "every entity is excluded")


def score(options: Namespace) -> None:
    run = _load(options)
    lines, numbers = _lines(run, options)
    scores = reale.score(run, lines)
    if options.json:
        _print_json(scores.to_dict("records"))
    elif options.file:
        sys.stdout.write(csv_text(_shown(lines, numbers, "fact").assign(score=scores["score"])))
    else:
        print(f"{scores['score'][0]:.4f}")


def rules(options: Namespace) -> None:
    table = reale.list_rules(_load(options), options.top)
    if options.json:
        return _print_json(table.to_dict("records"))
    print("confidence  support  operation   rule")
    for rule in table.itertuples():
        print(f"{rule.confidence:10.3f} {rule.support:8}  {rule.operation:<11} {rule.rule}")


def export(options: Namespace) -> None:
    table = reale.embeddings(_load(options), options.of)
    # orjson writes numbers twenty times faster than pandas or json.
    vectors = np.ascontiguousarray(table)
    if options.json:
        return print(orjson.dumps(dict(zip(table.index, vectors, strict=True)), option=NUMPY_JSON).decode())
    rows = (orjson.dumps(vector, option=NUMPY_JSON)[1:-1].decode() for vector in vectors)
    print("label", *table.columns, sep=",")
    sys.stdout.writelines(f"{label},{row}\n" for label, row in zip(csv_cells(table.index), rows, strict=True))


def derive(options: Namespace) -> None:
    run, guarantee = reale.derive(_load(options), options.name, options.definition)
    run.save(options.out)
    print(f"{options.out}: added {options.name} (guarantee: {guarantee})")


def _form(options: Namespace) -> dict[str, Any]:
    return {field.name: getattr(options, field.name) for field in fields(FileFormat)}


def _read(options: Namespace) -> Dataset:
    return reale.read(options.data, **_form(options))


def _load(options: Namespace) -> "Run":
    from reale.backends.devices import use_threads

    use_threads(options.threads)
    return reale.load(options.run, model=options.model, device=options.device)


def _lines(run: "Run", options: Namespace) -> tuple[list["Line"], Any]:
    """The fact on the command line or those in a file, and their line numbers."""
    from reale.runs.prediction import Line, lines_of

    if bool(options.file) == bool(options.fact):
        raise RealeError("give either a relation and its entities, or --file")
    if options.fact:
        return [Line(options.fact)], [1]
    table = read_facts(options.file, FileFormat(**_form(options)), run.dataset.vocabulary.relations)
    return lines_of(table, str(options.file)), table.lines


def _shown(lines: list["Line"], numbers: Any, title: str) -> pd.DataFrame:
    return pd.DataFrame({"line": numbers, title: [_fact(line.labels) for line in lines]})


def _fact(labels: Sequence[str | None]) -> str:
    return f"{labels[0]}({', '.join(map(str, labels[1:]))})"


def _reason(reason: dict[str, Any]) -> str:
    facts = " and ".join(map(_fact, reason["facts"]))
    return f"{facts}, by {reason['rule']} (confidence {reason['confidence']:.2f}, support {reason['support']})"


def _save(dataset: Dataset, options: Namespace) -> None:
    save_dataset(dataset, options.out)
    print(f"{options.out}: {', '.join(f'{len(facts):,} {name}' for name, facts in dataset.splits.items())} facts")


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))
