"""The commands and their options. Nothing heavy is imported here, so that --help answers at once."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any, NoReturn

from reale.registry import DEFAULT_MODEL, installed_models
from reale.version import __version__

DATA_HELP = "a folder with train, valid and test files, one file, a database URL, or the name of a public data set"
GROUPS = ("arity", "relation", "position", "role", "operation", "depth")
SETTING_OPTIONS = {
    "epochs": "the most passes over the training facts",
    "lr": "the learning rate",
    "dim": "the embedding dimension",
    "negatives": "corruptions for each position of a fact",
    "batch_size": "facts in a batch",
    "effort": "'high' makes the default model slower and better",
}


def whole(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise ArgumentTypeError(f"'{text}' is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def positive(text: str) -> int:
    if not whole(text):
        raise ArgumentTypeError("it must be at least 1")
    return int(text)


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"'{text}' is not KEY=VALUE")
    return key.strip(), value.strip()


def assignment(text: str) -> tuple[str, str]:
    key, value = pair(text)
    return key.replace("-", "_"), value


def chance(text: str) -> tuple[int, float]:
    arity, _, probability = text.partition(":")
    try:
        return int(arity), float(probability)
    except ValueError:
        raise ArgumentTypeError(f"'{text}' is not ARITY:PROBABILITY, such as 3:1e-5") from None


def groups(text: str) -> list[str]:
    if unknown := [name for name in text.split(",") if name not in GROUPS]:
        raise ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(GROUPS)}")
    return text.split(",")


def add_file_options(parser: ArgumentParser, takes_facts: bool) -> None:
    group = parser.add_argument_group("reading files")
    group.add_argument(
        "--format",
        choices=["facts", "triples", "statements", "rdf", "table"],
        help="a row is a relation and its entities; a head, relation and tail; those and qualifiers; RDF; "
        "or a row under a header (default: by the file's name, or else facts)",
    )
    group.add_argument(
        "--separator", metavar="CHAR", help="one character, 'tab' or 'space' (default: found in the file)"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook with several tables")
    group.add_argument("--encoding", help="(default: utf-8)")
    group.add_argument("--header", action=BooleanOptionalAction, help="whether the first full row holds column names")
    if not takes_facts:
        return
    group.add_argument("--row-ids", action=BooleanOptionalAction, help="whether the first column only numbers the rows")
    relation = group.add_mutually_exclusive_group()
    relation.add_argument("--relation", metavar="NAME", help="the relation of a table that has no column for it")
    relation.add_argument("--relation-column", metavar="N", type=positive, help="the relation's column, from 1")


def add_table_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading tables")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="for numbers such as 1,234")
    group.add_argument("--day-first", action=BooleanOptionalAction, help="for dates such as 01/02/2024")
    for option, destination, form, summary in [
        ("--type", "types", "[TABLE.]COLUMN=TYPE", "category, number, date, or text to set it aside"),
        ("--key", "keys", "TABLE=COLUMN[,COLUMN]", "a primary key; nothing after = for none"),
        ("--foreign-key", "foreign_keys", "[TABLE.]COLUMN[,COLUMN]=TABLE", "nothing after = for none"),
    ]:
        group.add_argument(option, dest=destination, metavar=form, type=pair, action="append", help=summary)


def add_machine_options(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (default: cuda if a GPU works)")
    parser.add_argument("--threads", metavar="N", type=positive, help="(default: one for each core)")


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """It repeats what it did not understand, which may be a URL with a password."""
        super().error(re.sub(r"://\S+", "://...", message))


class Command(Parser):
    """Options may stand between a run and its labels."""

    is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.is_parsing or "--" in args:
            return super().parse_known_args(args, namespace)
        self.is_parsing = True
        return self.parse_known_intermixed_args(args, namespace)


def build_parser() -> ArgumentParser:
    parser = Parser("reale", description="Fill in the missing argument of facts such as sold(drew, ?, book).")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=Command)

    def add_command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:])

    def add_run_command(name: str, summary: str) -> ArgumentParser:
        command = add_command(name, summary)
        command.add_argument("run", metavar="RUN", type=Path, help="a folder made by 'reale train'")
        command.add_argument("--model", metavar="MODULE:CLASS", help="allow importing the run's model, if it is yours")
        add_machine_options(command)
        return command

    inspect = add_command("inspect", "count a data set's entities, relations and facts")
    inspect.add_argument("data", metavar="DATA", help=DATA_HELP)

    split = add_command("split", "divide one file into train, valid and test, with every label in train")
    split.add_argument("data", metavar="FILE")
    split.add_argument("--out", metavar="DIR", type=Path, required=True)
    split.add_argument("--seed", metavar="N", type=whole, default=0)

    synthesize = add_command("synthesize", "generate a data set whose relations follow from one another")
    synthesize.add_argument("--out", metavar="DIR", type=Path, required=True)
    synthesize.add_argument("--hard", action="store_true", help="overlaps, large selections, products and joins")
    synthesize.add_argument("--seed", metavar="N", type=whole, default=0)
    synthesize.add_argument("--like", metavar="DATA", help="take arities, sizes and entity frequencies from this data")
    synthesize.add_argument("--elementary", metavar="N", type=positive, help="relations, with --like (default: 200)")
    synthesize.add_argument("--entities", metavar="N", type=positive, help="without --like (default: 300)")
    synthesize.add_argument("--relations", metavar="ARITY:PROBABILITY", type=chance, nargs="+", help="without --like")
    synthesize.add_argument("--derived", metavar="N", type=whole, help="derived relations (default: 89 for 100 random)")

    train = add_command("train", "train a model, and keep its best epoch on validation")
    train.add_argument("data", metavar="DATA", help=DATA_HELP)
    train.add_argument("--out", metavar="RUN", type=Path, required=True, help="the folder for the trained model")
    models = f"module:Class, or one of {', '.join(installed_models())} (default: %(default)s)"
    train.add_argument("--model", metavar="KEY", default=DEFAULT_MODEL, help=models)
    for name, summary in SETTING_OPTIONS.items():
        train.add_argument(
            f"--{name.replace('_', '-')}", metavar={"lr": "X", "effort": "LEVEL"}.get(name, "N"), help=summary
        )
    train.add_argument("--set", metavar="KEY=VALUE", type=assignment, action="append", default=[], help="any setting")
    train.add_argument("--seed", metavar="N", type=whole, default=0)
    train.add_argument(
        "--no-holdout", dest="holdout", action="store_false", help="merge any splits, and hold no test facts out"
    )
    train.add_argument("--tuned", action="store_true", help="start from a public data set's best recorded settings")
    train.add_argument("--with-valid", action="store_true", help="in the end, learn from the validation facts too")
    train.add_argument("--checkpoint-seconds", metavar="N", type=whole, default=60, help="between saves (default: 60)")
    add_machine_options(train)

    fill = add_command("fill", "learn from tables, and write a copy of each with its empty cells filled")
    fill.add_argument(
        "data", metavar="DATA", help="a CSV, Parquet or SQLite file, a workbook, a folder or a database URL"
    )
    fill.add_argument("--out", metavar="DIR", type=Path, required=True, help="for the copies and cells.csv")
    fill.add_argument(
        "--column", dest="columns", metavar="[TABLE.]COLUMN", action="append", default=[], help="fill only this, wholly"
    )
    fill.add_argument("--min-probability", metavar="P", type=float, help="(default: 0.8, or 0 with --column)")
    fill.add_argument("--seed", metavar="N", type=whole, default=0)

    add = add_run_command("add", "give a run new facts or rows, without training")
    add.add_argument("data", metavar="DATA", help="a file of facts, or tables")
    add.add_argument("--out", metavar="NEW_RUN", type=Path, required=True, help="a new folder; RUN stays as it is")

    evaluate = add_run_command("evaluate", "rank every position of every fact of a split")
    evaluate.add_argument("data", metavar="DATA", help=DATA_HELP)
    evaluate.add_argument("--split", choices=["train", "valid", "test"], default="test")
    evaluate.add_argument("--no-holdout", dest="holdout", action="store_false", help="rank DATA whole, as new facts")
    evaluate.add_argument(
        "--by", metavar="GROUP[,GROUP]", type=groups, action="extend", help=f"any of {', '.join(GROUPS)}"
    )
    evaluate.add_argument("--ranks", metavar="FILE", type=Path, help="save each query's rank as CSV")

    predict = add_run_command("predict", "list the likeliest answers to a query such as: sold drew '?' book")
    predict.add_argument("--top", metavar="K", type=positive, default=10, help="(default: 10)")
    predict.add_argument("--exclude", choices=["all", "train", "none"], default="all", help="known facts to leave out")
    predict.add_argument("--explain", action="store_true", help="show the rules and facts behind each answer")
    predict.add_argument("--candidates", metavar="FILE", type=Path, help="answer only with its labels, one a line")
    predict.add_argument("--any-kind", action="store_true", help="also list entities of a kind that never has the role")
    score = add_run_command("score", "score a whole fact, such as: sold drew alex book")
    for command in (predict, score):
        command.add_argument(
            "fact", metavar="LABEL", nargs="*", help="a relation, then its entities; or a table, then COLUMN=VALUE"
        )
        command.add_argument("--file", metavar="FILE", type=Path, help="one on each line instead; the output is CSV")

    audit = add_run_command("audit", "list the known facts that the rest contradicts, with corrections")
    discover = add_run_command("discover", "list the likeliest facts that the data lacks")
    discover.add_argument("--relation", metavar="NAME", help="only facts of this relation")
    for command in (audit, discover):
        command.add_argument("--top", metavar="K", type=positive, default=100, help="(default: 100)")

    rules = add_run_command("rules", "list the rules of a 'rules' or 'hybrid' run, by confidence")
    rules.add_argument("--top", metavar="K", type=positive, default=50, help="(default: 50)")

    export = add_run_command("export", "print the embeddings with their labels, as CSV")
    export.add_argument("--of", choices=["entities", "relations"], default="entities")

    derive = add_run_command("derive", "add a relation to a ReAlE model without training")
    derive.add_argument("name", metavar="NAME")
    derive.add_argument("definition", metavar="DEFINITION", help="such as 'renaming(sold, (1, 0, 2))'")
    derive.add_argument("--out", metavar="RUN", type=Path, required=True, help="a new folder for the larger model")

    init = add_command("init", "make a folder in which snakemake runs the benchmark")
    init.add_argument("folder", metavar="DIR", type=Path)

    doctor = add_command("doctor", "check each device against the plain definitions, and time it")
    doctor.add_argument("--model", metavar="KEY", action="append", help="may be repeated (default: reale and rolenet)")

    for command in (inspect, fill, evaluate, predict, score, audit, discover, rules, export, doctor):
        command.add_argument("--json", action="store_true", help="print JSON")
    for command in (inspect, split, train, fill, add, evaluate, predict, score):
        add_file_options(command, takes_facts=command is not fill)
    for command in (inspect, train, fill):
        add_table_options(command)
    return parser
