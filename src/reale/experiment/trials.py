"""Naming trials. A trial is its data, its model's revision and its resolved settings.

A new one is named by their hash. A finished one keeps its folder, whatever the release that named it.
"""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reale.experiment.retuning import sample_trials
from reale.experiment.sources import find_source, load_data, make_data
from reale.files import digest, read_json, source_digest, write_json
from reale.registry import BUILT_IN_MODELS, model_class, parse_settings
from reale.runs.migration import UNRELEASED, present_revision, read_record
from reale.runs.revisions import own_files, revision_of

if TYPE_CHECKING:
    from reale.data.facts import Dataset

Values = dict[str, Any]
MIGRATION_FILE = "migration.json"
WITH_VALID = "with_valid"  # among a trial's settings: in the end, it learns from the validation facts too


def without_protocol(values: Values) -> tuple[Values, Values]:
    """The model's own settings, and WITH_VALID if that is set."""
    own = {key: value for key, value in values.items() if key != WITH_VALID}
    return own, {WITH_VALID: True} if values.get(WITH_VALID) else {}


class Memo:
    """Answers that are worked out once, and kept in a JSON file."""

    def __init__(self, path: Path | None, version: str = "") -> None:
        saved = read_json(path) if path and path.exists() else {}
        self.path, self.saved = path, saved
        self.answers = dict(saved) if saved.get("version") == version else {"version": version}

    def ask(self, question: str, work_out: Callable[[], Any]) -> Any:
        if question not in self.answers:
            self.answers[question] = work_out()
        return self.answers[question]

    def save(self) -> None:
        if self.path and self.answers != self.saved and len(self.answers) > 1:
            write_json(self.path, self.answers)


class Trials:
    def __init__(self, config: Mapping[str, Any], cache: Path | None) -> None:
        self.results, self.declared = Path(config["results"]), config["data"]
        self.sources = {name: find_source(name, self.declared) for name in config["datasets"]}
        own = {model: own_files(model) for model in config["models"] if model not in BUILT_IN_MODELS}
        self.code = {model: source_digest(*own.get(model, [])) for model in config["models"]}
        # Asking a model imports torch, which takes a second, so its answers are kept until any code is edited.
        self.of_models = Memo(cache, source_digest(Path(__file__).parent.parent))
        self.of_folders = Memo(self.results / MIGRATION_FILE)
        self.finished: dict[tuple[str, str], dict[str, dict[str, str]]] = {}

    def save(self) -> None:
        self.of_models.save()
        self.of_folders.save()

    def _ask(self, model: str, question: Any, work_out: Callable[[], Any]) -> Any:
        return self.of_models.ask(digest([model, self.code[model], question]), work_out)

    def resolve(self, model: str, values: Values) -> Values:
        values, protocol = without_protocol(values)
        return self._ask(model, ["given", values], lambda: parse_settings(model, values).resolved()) | protocol

    def sample(self, model: str, space: Values, count: int) -> list[Values]:
        return self._ask(model, ["sample", space, count], lambda: sample_trials(model, space, count))

    def name(self, dataset: str, model: str, settings: Values) -> str:
        recipe = [self._ask(model, "revision", lambda: revision_of(model)), settings]
        name, folder = digest([self.sources[dataset].id, model, *recipe]), self.results / "runs" / dataset / model
        if (dataset, model) not in self.finished:
            self.finished[dataset, model] = self._finished_in(folder, model)
        by_data = self.finished[dataset, model].get(digest(recipe), {})
        if not by_data or name in by_data.values():
            return name
        question = f"the hash of {dataset} {self.sources[dataset].id}"
        return by_data.get(self.of_folders.ask(question, lambda: self._data(dataset).digest()), name)

    def _finished_in(self, folder: Path, model: str) -> dict[str, dict[str, str]]:
        """Folders by revision and settings, then by data. Of two that hold one trial, the more tested counts."""
        found: dict[str, dict[str, str]] = {}
        trials = [path.parent.parent for path in folder.glob("*/seed0/record.json")]
        for trial in sorted(trials, key=lambda trial: (len(list(trial.glob("*/test.json"))), trial.name)):
            record = read_record(trial / "seed0/record.json")
            by_data = found.setdefault(digest(self._recipe_of(model, record, trial.name)), {})
            by_data[record["identity"]["data_hash"]] = trial.name
        return found

    def _recipe_of(self, model: str, record: Values, trial: str) -> list[Any]:
        revision, stored = record["identity"]["revision"], record["identity"]["settings"]
        if revision.startswith(UNRELEASED):
            question = f"the revision of {model} {trial}"
            revision = self.of_folders.ask(question, partial(present_revision, model, revision, record["finished"]))
        if revision != self._ask(model, "revision", lambda: revision_of(model)):
            return []  # its settings may no longer be the model's
        settings = self._ask(model, stored, lambda: model_class(model).Settings.restore(stored).resolved())
        return [revision, settings | ({WITH_VALID: True} if record["identity"].get("then_learns") else {})]

    def _data(self, name: str) -> "Dataset":
        source = find_source(name, self.declared)
        if ((folder := self.results / "data" / name / source.id) / "statistics.json").exists():
            return load_data(folder)
        like = source.parameters.get("like")
        with tempfile.TemporaryDirectory() as scratch:
            return make_data(name, source.parameters, Path(scratch), like and self._data(like))
