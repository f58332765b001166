"""A run's folder: a trained model that works alone. It holds JSON and safetensors, so loading runs no code."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from reale.data.facts import Dataset, Facts, Vocabulary
from reale.errors import NonFiniteError, RealeError
from reale.files import atomic, read_json, write_json
from reale.models import BUILT_IN_MODELS, installed_models, model_class
from reale.models.base import Model, Shape
from reale.records import FACTS_FILE, LABELS_FILE, MODEL_FILES, RECORD_FILE, WEIGHTS_FILE, Record


@dataclass(frozen=True)
class Run:
    record: Record
    model: Model
    dataset: Dataset  # the labels, and the facts that were known in training

    def save(self, folder: str | Path) -> None:
        """Write the run to a folder that holds none yet."""
        if Path(folder, RECORD_FILE).exists():
            raise RealeError(f"{folder} already holds a run. Choose another folder, or remove it")
        self.save_model(Path(folder))
        self.record.save(Path(folder))

    def save_model(self, folder: Path) -> None:
        write_json(folder / LABELS_FILE, asdict(self.dataset.vocabulary))
        splits = self.dataset.splits.items()
        _save_tensors(folder / FACTS_FILE, {name: torch.tensor(np.c_[f.relation, f.entities]) for name, f in splits})
        _save_tensors(folder / WEIGHTS_FILE, self.model.state_dict())

    @classmethod
    def load(cls, folder: Path, model_key: str | None = None) -> Run:
        """A run cannot make us import code: its model must be installed, or be named by `model_key`."""
        record = Record.load(folder)
        if record.failure:
            raise NonFiniteError(f"the run in {folder} failed: {record.failure}")
        if (
            record.identity.model not in (model_key, *BUILT_IN_MODELS)
            and record.identity.model not in installed_models()
        ):
            raise RealeError(
                f"the run in {folder} needs the model '{record.identity.model}'. "
                "Install its package or, if you trust that code, name it with --model"
            )
        if missing := [name for name in MODEL_FILES if not (folder / name).exists()]:
            raise RealeError(f"{folder} has no {missing[0]}. The workflow keeps the weights only of selected trials")
        kind = model_class(record.identity.model)
        try:
            vocabulary = Vocabulary(**read_json(folder / LABELS_FILE))
            with torch.random.fork_rng(devices=[]):
                model = kind(Shape.of(vocabulary), kind.Settings.parse(record.identity.settings))
            model.load_state_dict(_load_tensors(folder / WEIGHTS_FILE))
        except (RuntimeError, TypeError, ValueError) as error:
            raise RealeError(f"the labels, settings and weights in {folder} do not fit together: {error}") from None
        tables = {name: table.numpy() for name, table in _load_tensors(folder / FACTS_FILE).items()}
        dataset = Dataset(vocabulary, {name: Facts(table[:, 0], table[:, 1:]) for name, table in tables.items()})
        trained = slice(len(vocabulary.relations) - len(record.derived))
        if (
            replace(dataset, vocabulary=replace(vocabulary, relations=vocabulary.relations[trained])).digest()
            != record.identity.data_hash
        ):
            raise RealeError(f"{LABELS_FILE} or {FACTS_FILE} in {folder} is not the one that the run was trained on")
        return cls(record, model.eval(), dataset)


def _save_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()}))


def _load_tensors(path: Path) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except SafetensorError as error:
        raise RealeError(f"{path} is damaged: {error}") from None
