"""A run's folder: a trained model that works alone. It holds JSON and safetensors, so loading runs no code."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary
from reale.data.schema import Role, Schema
from reale.errors import NonFiniteError, RealeError
from reale.files import atomic, read_json, write_json
from reale.predictors.base import Predictor
from reale.registry import BUILT_IN_MODELS, installed_models, model_class, new_predictor
from reale.runs.records import FACTS_FILE, LABELS_FILE, MODEL_FILES, RECORD_FILE, WEIGHTS_FILE, Record


@dataclass(frozen=True)
class Run:
    record: Record
    predictor: Predictor
    dataset: Dataset  # the labels, and the facts that were known in training

    @property
    def model(self) -> torch.nn.Module:
        return self.predictor.module

    def save(self, folder: str | Path) -> None:
        """Write the run to a folder that holds none yet."""
        if Path(folder, RECORD_FILE).exists():
            raise RealeError(f"{folder} already holds a run. Choose another folder, or remove it")
        self.save_model(Path(folder))
        self.record.save(Path(folder))

    def save_model(self, folder: Path) -> None:
        entities, schema, splits = self.dataset.vocabulary.entities, self.dataset.vocabulary.schema, self.dataset.splits
        write_json(folder / LABELS_FILE, {"entities": entities, "relations": schema.relations, "roles": schema.roles})
        _save_tensors(folder / FACTS_FILE, {name: torch.tensor(facts.table()) for name, facts in splits.items()})
        _save_tensors(folder / WEIGHTS_FILE, self.predictor.weights())

    @classmethod
    def load(cls, folder: Path, model_key: str | None = None) -> Run:
        """A run cannot make us import code: its model must be installed, or be named by `model_key`."""
        record = Record.load(folder)
        if record.failure:
            raise NonFiniteError(f"the run in {folder} failed: {record.failure}")
        if (key := record.identity.model) not in (model_key, *BUILT_IN_MODELS) and key not in installed_models():
            raise RealeError(
                f"the run in {folder} needs the model '{key}'. "
                "Install its package or, if you trust that code, name it with --model"
            )
        if missing := [name for name in MODEL_FILES if not (folder / name).exists()]:
            raise RealeError(f"{folder} has no {missing[0]}. The workflow keeps the weights only of selected trials")
        weights = _load_tensors(folder / WEIGHTS_FILE)
        if key in ("rules", "hybrid"):
            weights.pop("facts", None)  # format 1 stored them twice
        try:
            dataset = _load_dataset(folder, record)
            with torch.random.fork_rng(devices=[]):
                predictor = new_predictor(key, model_class(key).Settings.restore(record.identity.settings), dataset)
            predictor.load_weights(weights)
        except (RuntimeError, TypeError, ValueError, KeyError) as error:
            raise RealeError(f"the labels, settings and weights in {folder} do not fit together: {error}") from None
        predictor.module.eval()
        return cls(record, predictor, dataset)


def _load_dataset(folder: Path, record: Record) -> Dataset:
    labels = read_json(folder / LABELS_FILE)
    if "arities" in labels:  # format 1
        schema = Schema.positional(labels["relations"], labels["arities"])
    else:
        schema = Schema(labels["relations"], [tuple(map(Role._make, roles)) for roles in labels["roles"]])
    tables = {name: table.numpy() for name, table in _load_tensors(folder / FACTS_FILE).items()}
    splits = {name: Facts(table[:, 0], table[:, 1:]) for name, table in tables.items()}
    trained = Vocabulary(labels["entities"], schema.select(range(len(schema.relations) - len(record.derived))))
    # Kernels trust these numbers.
    is_in_range = all(table.min() >= ABSENT and table[:, 1:].max() < len(trained.entities) for table in tables.values())
    if not is_in_range or Dataset(trained, splits).digest() != record.identity.data_hash:
        raise RealeError(f"{LABELS_FILE} or {FACTS_FILE} in {folder} is not the one that the run was trained on")
    return Dataset(Vocabulary(trained.entities, schema), splits)


def _save_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def _load_tensors(path: Path) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except SafetensorError as error:
        raise RealeError(f"{path} is damaged: {error}") from None
