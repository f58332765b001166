"""The Python interface, which `import reale` offers and the command line calls. Labels in, DataFrames out."""

import copy
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from reale.algebra import operations
from reale.backends.devices import find_device
from reale.data.facts import Vocabulary
from reale.data.inputs import Data, cells_of, read, table_of
from reale.data.reading import FileFormat, normalise
from reale.data.schema import Schema
from reale.data.split import training_data
from reale.engine.metrics import summarise, summarise_by
from reale.errors import NonFiniteError, RealeError
from reale.models.reale import ReAlE
from reale.predictors import theorems
from reale.predictors.embedding import Embedding
from reale.registry import DEFAULT_MODEL
from reale.rules.wording import Wording
from reale.runs import evaluation, prediction, trainer
from reale.runs.prediction import Line
from reale.runs.records import Derivation, Identity, Record
from reale.runs.revisions import revision_of
from reale.runs.run import Run

Fact = Sequence[Any]
Many: TypeAlias = Iterable[Fact | Line] | pd.DataFrame
Grouping = Literal["arity", "relation", "position", "operation", "depth"]


def train(
    data: Data,
    out: str | Path | None = None,
    *,
    model: str = DEFAULT_MODEL,
    seed: int = 0,
    holdout: bool = True,
    device: str = "auto",
    progress: bool = True,
    checkpoint_seconds: float = trainer.CHECKPOINT_SECONDS,
    **settings: Any,
) -> Run:
    """Train a model. With `out`, it is saved there, and the same call resumes it or loads it."""
    dataset = training_data(read(data), seed, holdout)
    identity = trainer.identify(dataset, model, settings, seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        record = trainer.train(dataset, folder, identity, device, checkpoint_seconds, progress)
        if record.failure:
            raise NonFiniteError(f"training failed: {record.failure}. Try a lower learning rate")
        return load(folder, model=model, device=device)


def load(folder: str | Path, *, model: str | None = None, device: str = "auto") -> Run:
    """Open a saved run. `model` allows importing that `module:Class`, if the run needs it."""
    run = Run.load(Path(folder), model)
    run.model.to(find_device(device))
    return run


def ranks(
    run: Run, data: Data | None = None, split: str = "test", *, holdout: bool = True, progress: bool = False
) -> pd.DataFrame:
    """The filtered rank of every position of every fact. Without `data`, the run's own splits are used."""
    dataset = run.dataset if data is None else read(data)
    return evaluation.evaluate(run, dataset, split, holdout=holdout, progress=progress)


def evaluate(
    run: Run, data: Data | None = None, split: str = "test", *, by: Grouping | None = None, holdout: bool = True
) -> pd.DataFrame:
    """The metrics of `ranks`: a row called `all`, then a row for each group."""
    table = ranks(run, data, split, holdout=holdout)
    groups = summarise_by(table, by) if by else {}
    return pd.DataFrame([summarise(table), *groups.values()], ["all", *groups]).rename_axis(by)


def predict(
    run: Run, query: Fact, *, top: int = 10, exclude: str | Many = "all", explain: bool = False
) -> pd.DataFrame:
    """The best entities for the position written '?' or None, as in `("sold", "drew", "?", "book")`."""
    answers = predict_many(run, [Line(_labels(query))], top=top, exclude=exclude, explain=explain)
    return answers.drop(columns="query")


def predict_many(
    run: Run, queries: Many, *, top: int = 10, exclude: str | Many = "all", explain: bool = False
) -> pd.DataFrame:
    """`predict` for each query, whose number from 0 is in the column `query`.

    `exclude` leaves out the run's facts of 'all' splits, of 'train' or of 'none', or else the given facts.
    `explain` adds the columns `basis` and `reasons`: the best rules, with the training facts that they used.
    """
    if top < 1:
        raise RealeError(f"top must be at least 1, not {top}")
    vocabulary = run.dataset.vocabulary
    if not isinstance(exclude, str):
        excluded = prediction.number_facts(_lines(run, exclude), vocabulary)[0]
    elif exclude in ("all", "train", "none"):
        excluded = run.dataset.known(exclude)[: 0 if exclude == "none" else None]
    else:
        raise RealeError(f"exclude must be 'all', 'train', 'none' or some facts, not '{exclude}'")
    facts, position = prediction.number_facts(_lines(run, queries), vocabulary, are_queries=True)
    answers = prediction.answer_queries(run, facts, position, excluded, top)
    return prediction.explained(run, facts, position, answers) if explain else answers


def list_rules(run: Run, top: int | None = None) -> pd.DataFrame:
    """The rules of a 'rules' or 'hybrid' run, by confidence."""
    if not (rule_set := run.predictor.rule_set):
        raise RealeError(f"the model '{run.record.identity.model}' has no rules. Train 'rules' or 'hybrid'")
    return Wording(rule_set, run.dataset.vocabulary).listing(top)


def score(run: Run, facts: Many) -> pd.DataFrame:
    """A row for each fact, in order. Higher is likelier; scores are not probabilities."""
    lines = _lines(run, facts)
    scores = prediction.score_facts(run, prediction.number_facts(lines, run.dataset.vocabulary)[0])
    return pd.DataFrame({"fact": [tuple(line.labels) for line in lines], "score": scores})


def embeddings(run: Run, of: Literal["entities", "relations"] = "entities") -> pd.DataFrame:
    """A row of parameters for each label."""
    if not (model := run.predictor.model):
        raise RealeError(f"the model '{run.record.identity.model}' has no embeddings to export")
    vectors = model.entity_vectors() if of == "entities" else model.relation_vectors()
    index = pd.Index(getattr(run.dataset.vocabulary, of), name="label")
    return pd.DataFrame(vectors.detach().cpu().numpy(), index, copy=True).rename(columns=str)


def derive(run: Run, name: str, definition: operations.Expression | str) -> tuple[Run, theorems.Guarantee]:
    """A copy of a ReAlE run with one more relation, built without training, and what its scores guarantee."""
    expression, name = operations.parse(definition) if isinstance(definition, str) else definition, normalise(name)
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
    return Run(record, Embedding(model), replace(run.dataset, vocabulary=vocabulary)), construction.guarantee


def separate(facts: Data) -> Run:
    """The ReAlE model of Theorem 1: these facts score at least 3/4, and all others over their labels at most 1/4."""
    dataset = training_data(read(facts), seed=0, holdout=False)
    model = theorems.separating_model(dataset.splits["train"], dataset.vocabulary)
    settings, revision = model.settings.resolved(), revision_of("reale")
    identity = Identity(model="reale", settings=settings, seed=0, data_hash=dataset.digest(), revision=revision)
    return Run(Record.untrained(identity), Embedding(model), dataset)


def _labels(fact: Fact) -> list[str | None]:
    return [None if value is None else text for value, text in zip(fact, cells_of(fact), strict=True)] or [""]


def _lines(run: Run, facts: Many) -> list[Line]:
    if isinstance(facts, pd.DataFrame):
        table = table_of(facts, FileFormat(), "the DataFrame", run.dataset.vocabulary.relations)
        return prediction.lines_of(table, "the DataFrame")
    numbered = enumerate(facts)
    return [fact if isinstance(fact, Line) else Line(_labels(fact), f"item {index}: ") for index, fact in numbered]
