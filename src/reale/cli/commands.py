"""What each command does. `reale` loads torch only for those that need it, since that takes a second."""

import sys
from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import pandas as pd

import reale
from reale.cli.parser import SETTING_OPTIONS
from reale.cli.printing import FOUR_DIGITS, fact_text, print_answers, print_json, print_reasons, reason_text, records
from reale.cli.table_printing import print_accuracy, print_tables
from reale.data.facts import Dataset
from reale.data.reading import FileFormat, read_facts
from reale.data.rows import read_labels
from reale.data.saving import save_dataset
from reale.data.split import split_dataset
from reale.engine.metrics import METRICS, summarise, summarise_by
from reale.errors import RealeError
from reale.files import csv_cells, csv_text, write_csv
from reale.statistics import describe
from reale.tables.database import Database
from reale.tables.reading.loading import TABLE_OPTIONS

if TYPE_CHECKING:
    from reale.api import AnyRun
    from reale.runs.questions import Line

FILTERS = {"train": "in train", "valid": "in train or valid", "test": "in train, valid or test"}
FILTERS |= {"all": "in DATA or in the run's own facts"}
NUMPY_JSON = orjson.OPT_SERIALIZE_NUMPY


def inspect(options: Namespace) -> None:
    data = _read(options)
    statistics = data.describe() if isinstance(data, Database) else describe(data)
    if options.json:
        return print_json(statistics)
    if isinstance(data, Database):
        return print_tables(statistics)
    for name, value in statistics.items():
        parts = {f"{key}: ": part for key, part in value.items()} if isinstance(value, dict) else {"": value}
        if parts:
            values = "   ".join(f"{key}{round(part, 3):,}" for key, part in parts.items())
            print(f"{name.replace('_', ' '):<24}{values}")


def split(options: Namespace) -> None:
    dataset = _facts(_read(options))
    if "all" not in dataset.splits:
        raise RealeError(f"{options.data} is already split. Give one file of facts")
    _save(split_dataset(dataset, options.seed), options)


def synthesize(options: Namespace) -> None:
    names = "elementary", "entities", "relations", "derived", "hard", "seed"
    like = _facts(reale.read(options.like)) if options.like else None
    _save(reale.synthesize(like=like, **{name: getattr(options, name) for name in names}), options)


def train(options: Namespace) -> None:
    from reale.backends.devices import use_threads
    from reale.registry import parse_settings
    from reale.runs.table_run import TableRun

    use_threads(options.threads)
    settings = {name: getattr(options, name) for name in SETTING_OPTIONS if getattr(options, name) is not None}
    settings |= dict(options.set)
    if not options.tuned:
        parse_settings(options.model, settings)  # before the data, which can take a while
    how = {
        name: getattr(options, name)
        for name in ("model", "seed", "holdout", "with_valid", "tuned", "device", "checkpoint_seconds")
    }
    run = reale.train(_read(options), options.out, **how, **settings)
    record = run.record
    quality = f", with validation MRR {record.valid['mrr']:.4f}" if record.valid else ""
    kept = f"kept epoch {record.best_epoch} of {record.epochs}" if record.epochs else "finished"
    if isinstance(run, TableRun):
        return print(f"{options.out}: learned to predict {len(run.models)} columns{quality}")
    learned = f"; then learned from all {len(run.learned):,} facts" * bool(record.identity.then_learns)
    print(f"{options.out}: {kept}{quality}{learned}")


def fill(options: Namespace) -> None:
    how = {name: getattr(options, name) for name in ("columns", "min_probability", "seed")}
    filled = reale.fill(options.data, options.out, progress=True, **how, **_form(options))
    if options.json:
        return print_json(records(filled.accuracy))
    print_accuracy(filled.accuracy)
    print(f"{options.out}: filled {len(filled.cells):,} cells, which cells.csv lists")


def add(options: Namespace) -> None:
    from reale.runs.run import Run

    run = _load(options)
    larger = reale.add(run, options.data, options.out, **_form(options))
    facts = larger.record.added_facts - run.record.added_facts
    if not (isinstance(run, Run) and isinstance(larger, Run)):
        return print(f"{options.out}: added {facts:,} rows")
    old, new = run.dataset.vocabulary, larger.dataset.vocabulary
    entities, relations = len(new.entities) - len(old.entities), len(new.relations) - len(old.relations)
    print(f"{options.out}: added {facts:,} facts, with {entities:,} new entities and {relations:,} new relations")


def evaluate(options: Namespace) -> None:
    from reale.cli.guards import check_ranks_file
    from reale.runs.table_run import TableRun

    run = _load(options)
    if options.ranks:
        check_ranks_file(options.ranks, options.data, isinstance(run, TableRun))
    ranks = reale.ranks(run, options.data, options.split, holdout=options.holdout, progress=True, **_form(options))
    if options.ranks:
        write_csv(options.ranks, ranks)
    overall, groups = summarise(ranks), summarise_by(ranks, options.by) if options.by else {}
    by, known = options.by and ",".join(options.by), FILTERS[options.split] if options.holdout else FILTERS["all"]
    if not isinstance(run, TableRun):
        print(f"Filtered: an answer {known} is not a rival.", file=sys.stderr)
    if options.json:
        return print_json(overall | ({"by": by, "groups": groups} if by else {}))
    table = pd.DataFrame([overall, *groups.values()], ["all", *groups]).rename_axis(columns=by)
    print(table[[*METRICS, "mean_tie_mrr", "queries"]].to_string(float_format=FOUR_DIGITS))


def predict(options: Namespace) -> None:
    run = _load(options)
    lines, numbers = _lines(run, options)
    how = {name: getattr(options, name) for name in ("top", "exclude", "explain", "any_kind")}
    candidates = options.candidates and read_labels(options.candidates, options.encoding or "utf-8")
    answers = reale.predict_many(run, lines, candidates=candidates, keep_going=bool(options.file), **how)
    query = answers.pop("query").to_numpy()
    if options.json:
        lists: list[list[Any]] = [[] for _ in lines]
        for index, answer in zip(query, records(answers), strict=True):
            lists[index].append(answer)
        print_json(lists if options.file else lists[0])
    elif options.file:
        _print_csv(_shown(lines, numbers, "query").iloc[query], answers)
    else:
        print_answers(answers)
    _report_errors(answers, [lines[index] for index in query])


def score(options: Namespace) -> None:
    run = _load(options)
    lines, numbers = _lines(run, options)
    scores = reale.score(run, lines, keep_going=bool(options.file))
    if options.json:
        print_json(records(scores))
    elif options.file:
        _print_csv(_shown(lines, numbers, "fact"), scores.drop(columns="fact"))
    else:
        print(f"{scores['score'][0]:.4f}")
    _report_errors(scores, lines)


def audit(options: Namespace) -> None:
    table = reale.audit(_load(options), options.top)
    if options.json:
        return print_json(records(table))
    for row in table.itertuples():
        print(f"{row.score:6.3f}  {_finding(row)}: {row.suggestion} in place of {row.fact[row.position]}?")
        print_reasons(row.reasons[:1])


def discover(options: Namespace) -> None:
    table = reale.discover(_load(options), options.relation, options.top)
    if options.json:
        return print_json(records(table))
    for row in table.itertuples():
        print(f"{row.score:.3f}  {_finding(row)}" + (f": {row.suggestion}" if "key" in table else ""))
        print_reasons(row.reasons[:1])


def rules(options: Namespace) -> None:
    table = reale.list_rules(_load(options), options.top)
    if options.json:
        return print_json(table.to_dict("records"))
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


def init(options: Namespace) -> None:
    print(f"{options.folder}: wrote {len(reale.init(options.folder))} files")
    print("Try, in that folder: snakemake all --configfile config/demo.yaml")


def doctor(options: Namespace) -> None:
    table = reale.doctor(options.model) if options.model else reale.doctor()
    if options.json:
        print_json(records(table))
    else:
        forms = {name: ("{:.0e}" if "difference" in name else "{:,.0f}").format for name in table.columns[3:-1]}
        shown = table.drop(columns="fault").assign(verdict=np.where(table["fault"].isna(), "ok", "FAULT"))
        print(shown.to_string(index=False, formatters=forms, na_rep="-"))
    if faults := [f"{row.model} on {row.device}: {row.fault}" for row in table.dropna(subset="fault").itertuples()]:
        raise RealeError("\n".join(faults))


def _form(options: Namespace) -> dict[str, Any]:
    """The options for reading files that were given."""
    names = [*(field.name for field in fields(FileFormat)), *TABLE_OPTIONS]
    given = {name: value for name in names if (value := vars(options).get(name)) is not None}
    return {name: dict(value) if isinstance(value, list) else value for name, value in given.items()}


def _finding(row: Any) -> str:
    return f"{row.table} {row.key}, {row.column}" if hasattr(row, "key") else fact_text(row.fact)


def _facts(data: Dataset | Database) -> Dataset:
    if isinstance(data, Database):
        raise RealeError("this command needs facts, not tables")
    return data


def _read(options: Namespace) -> Dataset | Database:
    return reale.read(options.data, **_form(options))


def _load(options: Namespace) -> "AnyRun":
    from reale.backends.devices import use_threads

    use_threads(options.threads)
    return reale.load(options.run, model=options.model, device=options.device)


def _lines(run: "AnyRun", options: Namespace) -> tuple[list[Any], Any]:
    """The fact on the command line or those in a file, and their line numbers."""
    from reale.runs.questions import Line, lines_of
    from reale.runs.reading import read_like_own
    from reale.runs.table_queries import parse_query, read_queries
    from reale.runs.table_run import TableRun

    if bool(options.file) == bool(options.fact):
        raise RealeError("give either a relation and its entities, or --file")
    if isinstance(run, TableRun):
        if options.fact:
            return [parse_query(run.database, options.fact)] * (options.command == "predict"), [1]
        queries = read_queries(run.database, options.file, _form(options))
        return queries, [query.line for query in queries]
    if options.fact:
        return [Line(options.fact)], [1]
    table = read_like_own(run, _form(options), lambda *how: read_facts(options.file, *how, queries=True))
    return lines_of(table, str(options.file)), table.lines


def _shown(lines: list["Line"], numbers: Any, title: str) -> pd.DataFrame:
    return pd.DataFrame({"line": numbers, title: [fact_text(line.labels) for line in lines]})


def _print_csv(asked: pd.DataFrame, answers: pd.DataFrame) -> None:
    joins = {"reasons": lambda reasons: " | ".join(map(reason_text, reasons)), "entities": " | ".join}
    texts = {name: answers[name].map(join, na_action="ignore") for name, join in joins.items() if name in answers}
    answers = answers.assign(**texts, error=answers.get("error"))
    sys.stdout.write(csv_text(pd.concat([asked.reset_index(drop=True), answers], axis=1)))


def _report_errors(table: pd.DataFrame, lines: list["Line"]) -> None:
    if "error" in table:
        errors = table["error"].dropna()
        others = f"\n{len(errors) - 1:,} more lines could not be answered; the output says why" * (len(errors) > 1)
        raise RealeError(f"{lines[errors.index[0]].place}{errors.iloc[0]}{others}")


def _save(dataset: Dataset, options: Namespace) -> None:
    save_dataset(dataset, options.out)
    print(f"{options.out}: {', '.join(f'{len(facts):,} {name}' for name, facts in dataset.splits.items())} facts")
