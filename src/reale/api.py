"""The Python interface, which `import reale` offers and the command line calls. Labels in, DataFrames out."""

import copy
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from reale.algebra import operations
from reale.backends.devices import find_device
from reale.data.facts import Vocabulary
from reale.data.inputs import Data, cells_of, table_of
from reale.data.inputs import read as read_facts
from reale.data.reading import normalise
from reale.data.schema import Schema
from reale.data.split import training_data
from reale.engine.metrics import summarise, summarise_by
from reale.errors import NonFiniteError, RealeError
from reale.inputs import read
from reale.models.reale import ReAlE
from reale.predictors import theorems
from reale.predictors.embedding import Embedding
from reale.registry import DEFAULT_MODEL
from reale.rules.evidence import RuleSet
from reale.rules.wording import Wording
from reale.runs import adding, auditing, discovery, evaluation, table_queries, table_review, table_run, trainer
from reale.runs.answers import answer_all
from reale.runs.doctor import examine
from reale.runs.forms import with_forms
from reale.runs.prediction import Answerer, score_facts
from reale.runs.questions import Allowed, Line, lines_of, number_lines, statement_of
from reale.runs.reading import read_data, read_like_own
from reale.runs.records import Derivation, Identity, Record
from reale.runs.revisions import revision_of
from reale.runs.run import Run
from reale.runs.table_run import TableRun
from reale.runs.tuned import tuned_settings
from reale.tables.database import Database

type AnyRun = Run | TableRun
Fact = Sequence[Any]
type Many = Iterable[Fact | Line] | pd.DataFrame
Grouping = Literal["arity", "relation", "position", "role", "operation", "depth"]


def train(
    data: Data | Database,
    out: str | Path | None = None,
    *,
    model: str = DEFAULT_MODEL,
    seed: int = 0,
    holdout: bool = True,
    with_valid: bool = False,
    tuned: bool = False,
    device: str = "auto",
    progress: bool = True,
    checkpoint_seconds: float = trainer.CHECKPOINT_SECONDS,
    **settings: Any,
) -> AnyRun:
    """Train a model. With `out`, it is saved there, and the same call resumes it or loads it.

    Facts that come without splits are first measured on a held-out part, and then all learned. Given splits keep to
    train, unless `with_valid` adds the validation facts at the end. `tuned` starts from the best recorded settings
    for a public data set.
    """
    given = read(data)
    if isinstance(given, Database):
        options = {"model": model != DEFAULT_MODEL, "with_valid": with_valid, "tuned": tuned, "holdout": not holdout}
        for name in [*settings, *(name for name, is_given in options.items() if is_given)]:
            raise RealeError(f"'{name}' is for facts. The models are positional, and tables have their own predictor")
        return table_run.train_tables(given, None if out is None else Path(out), seed, progress)
    settings = tuned_settings(given, model) | settings if tuned else settings
    dataset = training_data(given, seed, holdout)
    if "all" in given.splits or not holdout:
        then_learns = [split for split in dataset.splits if split != "train"]
    elif with_valid and "valid" not in dataset.splits:
        raise RealeError("--with-valid has no effect, since the data has no validation facts")
    else:
        then_learns = ["valid"] * with_valid
    identity = trainer.identify(dataset, model, settings, seed, then_learns)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        record = trainer.train(dataset, folder, identity, device, checkpoint_seconds, progress)
        if record.failure:
            raise NonFiniteError(f"training failed: {record.failure}. Try a lower learning rate")
        return load(folder, model=model, device=device)


def load(folder: str | Path, *, model: str | None = None, device: str = "auto") -> AnyRun:
    """Open a saved run. `model` allows importing that `module:Class`, if the run needs it."""
    if Record.load(Path(folder)).identity.model == table_run.MODEL:
        return TableRun.load(Path(folder))
    return Run.load(Path(folder), model).to(find_device(device))


def add(run: AnyRun, data: Data, out: str | Path | None = None, **options: Any) -> AnyRun:
    """A copy of a run that knows these facts or rows too, without training. The options are those of `read`."""
    larger: AnyRun
    if isinstance(run, TableRun):
        larger = table_review.add_rows(run, data, options)
    else:
        larger = adding.add_facts(run, read_data(run, data, options))
    if out is not None:
        larger.save(out)
    return larger


def ranks(
    run: AnyRun,
    data: Data | None = None,
    split: str = "test",
    *,
    holdout: bool = True,
    progress: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """The filtered rank of every position of every fact. Without `data`, the run's own splits are used."""
    if isinstance(run, TableRun):
        if split != "test":
            raise RealeError(f"tables have no {split} split: their cells are held out one at a time")
        return table_review.cell_ranks(run, data, options)
    dataset = run.dataset if data is None else read_data(run, data, options)
    return evaluation.evaluate(run, dataset, split, holdout=holdout, progress=progress)


def evaluate(
    run: AnyRun,
    data: Data | None = None,
    split: str = "test",
    *,
    by: Grouping | Sequence[Grouping] | None = None,
    holdout: bool = True,
) -> pd.DataFrame:
    """The metrics of `ranks`: a row called `all`, then a row for each group."""
    table = ranks(run, data, split, holdout=holdout)
    groups, name = summarise_by(table, by) if by else {}, ",".join(by) if by and not isinstance(by, str) else by
    return pd.DataFrame([summarise(table), *groups.values()], ["all", *groups]).rename_axis(name)


def predict(
    run: AnyRun,
    query: Fact,
    *,
    top: int = 10,
    exclude: str | Many = "all",
    explain: bool = False,
    candidates: Iterable[Any] | None = None,
    any_kind: bool = False,
) -> pd.DataFrame:
    """The best answers to a query such as `("sold", "drew", "?", "book")`, with the options of `predict_many`."""
    options: Any = {"top": top, "exclude": exclude, "explain": explain, "candidates": candidates, "any_kind": any_kind}
    asked = query if isinstance(run, TableRun) else Line(_labels(query))
    return predict_many(run, [asked], **options).drop(columns="query")


def predict_many(
    run: AnyRun,
    queries: Many,
    *,
    top: int = 10,
    exclude: str | Many = "all",
    explain: bool = False,
    candidates: Iterable[Any] | None = None,
    any_kind: bool = False,
    keep_going: bool = False,
) -> pd.DataFrame:
    """The best answers to each query, whose number from 0 is in the column `query`.

    What is written '?' or None is open: one position (the column `entity`), several (`entities`), or the `relation`.
    `exclude` leaves out 'all' the run's facts, those that it learned ('train'), 'none', or else the given facts.
    Answers are among the `candidates`, or else of a kind that fills the role, unless `any_kind`.
    `explain` adds the columns `basis` and `reasons`: the best rules, with the training facts that they used.
    With `keep_going`, a query that cannot be answered has one row, with the reason in `error`.
    On tables, a query is such as `("Track", {"AlbumId": 12, "GenreId": "?"})`, or a DataFrame's row with one '?'.
    """
    _check_top(top)
    if isinstance(run, TableRun):
        rows = table_queries.read_queries(run.database, queries, {}) if isinstance(queries, pd.DataFrame) else queries
        return table_queries.answer_rows(run, rows, top, explain, candidates, keep_going)
    lines, left_out = _lines(run, queries), [] if isinstance(exclude, str) else _lines(run, exclude)
    run = _ready_for(run, lines + left_out)
    vocabulary = run.dataset.vocabulary
    if not isinstance(exclude, str):
        excluded = number_lines(left_out, vocabulary).facts
    elif exclude in ("all", "train", "none"):
        excluded = run.known if exclude == "all" else run.learned[: 0 if exclude == "none" else None]
    else:
        raise RealeError(f"exclude must be 'all', 'train', 'none' or some facts, not '{exclude}'")
    allowed = None if candidates is None else Allowed.of(cells_of(candidates), vocabulary)
    asked = number_lines(lines, vocabulary, True, keep_going)
    return answer_all(Answerer(run, excluded, allowed, any_kind), asked, top, explain)


def score(run: AnyRun, facts: Many, *, keep_going: bool = False) -> pd.DataFrame:
    """A row for each fact, in order. Higher is likelier; scores are not probabilities.

    'hybrid' and 'rules' judge a fact that they learned by the other facts alone.
    """
    run = _of_facts(run, "score")
    run = _ready_for(run, lines := _lines(run, facts))
    numbered = number_lines(lines, run.dataset.vocabulary, keep_going=keep_going)
    scores = np.full(len(lines), np.nan, np.float32)
    scores[numbered.is_sound] = score_facts(run, numbered.facts[numbered.is_sound])
    table = pd.DataFrame({"fact": [tuple(line.labels) for line in lines], "score": scores})
    return table.assign(error=pd.Series(numbered.errors)) if numbered.errors else table


def audit(run: AnyRun, top: int | None = 100) -> pd.DataFrame:
    """Known facts, least believable first: `fact`, `position` from 1, `suggestion`, `score` and its `reasons`."""
    _check_top(top)
    if isinstance(run, TableRun):
        return table_review.doubtful_cells(run, top)
    return auditing.audit(run, _rules_of(run), top)


def discover(run: AnyRun, relation: str | None = None, top: int = 100) -> pd.DataFrame:
    """The likeliest facts that the data lacks: `fact`, `score` and `reasons`."""
    _check_top(top)
    if isinstance(run, TableRun):
        return table_review.likeliest_cells(run, relation, top)
    names, wanted = run.dataset.vocabulary, relation and normalise(relation)
    pairs = enumerate(zip(names.schema.names, names.arities, strict=True))
    chosen = [number for number, (name, arity) in pairs if wanted in (None, name, name.removesuffix(f"/{arity}"))]
    if not chosen:
        raise RealeError.unknown("relation", str(relation), names.relations)
    return discovery.discover(run, _rules_of(run), chosen, top)


def list_rules(run: AnyRun, top: int | None = None) -> pd.DataFrame:
    """The rules of a 'rules' or 'hybrid' run, by confidence."""
    if isinstance(run, TableRun):
        return table_review.list_sources(run, top)
    return Wording(_rules_of(run), run.dataset.vocabulary).listing(top)


def embeddings(run: AnyRun, of: Literal["entities", "relations"] = "entities") -> pd.DataFrame:
    """A row of parameters for each label."""
    run = _of_facts(run, "export")
    if not (model := run.predictor.model):
        raise RealeError(f"the model '{run.record.identity.model}' has no embeddings to export")
    vectors = model.entity_vectors() if of == "entities" else model.relation_vectors()
    index = pd.Index(getattr(run.dataset.vocabulary, of), name="label")
    return pd.DataFrame(vectors.detach().cpu().numpy(), index, copy=True).rename(columns=str)


def derive(run: AnyRun, name: str, definition: operations.Expression | str) -> tuple[Run, theorems.Guarantee]:
    """A copy of a ReAlE run with one more relation, built without training, and what its scores guarantee."""
    expression, name = operations.parse(definition) if isinstance(definition, str) else definition, normalise(name)
    run = _of_facts(run, "derive")
    old = run.dataset.vocabulary
    if type(run.model) is not ReAlE:
        raise RealeError(f"relations can be derived only in the model 'reale', not in '{run.record.identity.model}'")
    if not name or name in old.relations:
        raise RealeError(f"a derived relation needs a new name, not '{name}'")
    # An operand that was itself derived is replaced by its definition, so that the guarantee covers both steps.
    expression = expression.expanded({key: operations.parse(was.definition) for key, was in run.record.derived.items()})
    construction, model = theorems.construct(run.model, old, expression), copy.deepcopy(run.model)
    theorems.assign(model, len(old.relations), construction)
    vocabulary = Vocabulary(old.entities, old.schema + Schema.positional([name], [len(construction.weights)]))
    derived = run.record.derived | {name: Derivation(definition=str(expression), guarantee=construction.guarantee)}
    record = run.record.model_copy(update={"derived": derived})
    return Run(
        record, Embedding(model), replace(run.dataset, vocabulary=vocabulary), run.measured
    ), construction.guarantee


def separate(facts: Data) -> Run:
    """The ReAlE model of Theorem 1: these facts score at least 3/4, and all others over their labels at most 1/4."""
    dataset = training_data(read_facts(facts), seed=0, holdout=False)
    model = theorems.separating_model(dataset.splits["train"], dataset.vocabulary)
    settings, revision = model.settings.resolved(), revision_of("reale")
    identity = Identity(model="reale", settings=settings, seed=0, data_hash=dataset.digest(), revision=revision)
    return Run(Record.untrained(identity), Embedding(model), dataset)


def doctor(models: Sequence[str] = ("reale", "rolenet")) -> pd.DataFrame:
    """For each device and model: how far its back end is from the plain definition, its speed, and any `fault`."""
    return examine(models)


def _of_facts(run: AnyRun, action: str) -> Run:
    if isinstance(run, TableRun):
        raise RealeError(f"{action} needs a run on facts, but this one learned from tables")
    return run


def _rules_of(run: Run) -> RuleSet:
    if not (rule_set := run.predictor.rule_set):
        raise RealeError(f"the model '{run.record.identity.model}' has no rules. Train 'rules' or 'hybrid'")
    return rule_set


def _ready_for(run: Run, lines: list[Line]) -> Run:
    statements = (statement_of(line.labels, run.dataset.vocabulary.schema) for line in lines)
    return with_forms(run, (statement[:2] for statement in statements if statement))


def _check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise RealeError(f"top must be at least 1, not {top}")


def _labels(fact: Fact) -> list[str | None]:
    return [None if value is None else text for value, text in zip(fact, cells_of(fact), strict=True)] or [""]


def _lines(run: Run, facts: Many) -> list[Line]:
    if isinstance(facts, pd.DataFrame):
        table = read_like_own(
            run, {}, lambda form, *known: table_of(facts, form, "the DataFrame", *known, queries=True)
        )
        return lines_of(table, "the DataFrame")
    numbered = enumerate(facts)
    return [fact if isinstance(fact, Line) else Line(_labels(fact), f"item {index}: ") for index, fact in numbered]
