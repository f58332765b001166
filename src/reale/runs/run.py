"""A run's folder: a trained model that works alone. It holds JSON and safetensors, so loading runs no code."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary
from reale.data.index import FactIndex
from reale.data.schema import Role, Schema
from reale.errors import NonFiniteError, RealeError
from reale.files import read_json
from reale.predictors.base import Predictor
from reale.registry import BUILT_IN_MODELS, installed_models, model_class, new_predictor
from reale.runs.folder import verify, write_new_run
from reale.runs.records import FACTS_FILE, LABELS_FILE, WEIGHTS_FILE, Identity, Record

ADDED = "added"  # the split of the facts that came after training
RANKS = "ranks of "


@dataclass(frozen=True)
class Run:
    record: Record
    predictor: Predictor
    dataset: Dataset  # the labels, and the facts that the run knows
    # For each split that was held out and then learned: rows of fact, position, rank and mean tie rank from before.
    measured: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def model(self) -> torch.nn.Module:
        return self.predictor.module

    @cached_property
    def learned(self) -> Facts:
        return learned_facts(self.dataset, self.record.identity)

    @cached_property
    def known(self) -> Facts:
        """Those of every split."""
        return self.dataset.known("all")

    @cached_property
    def index(self) -> FactIndex:
        return FactIndex(self.learned, self.dataset.vocabulary)

    def to(self, device: torch.device) -> Run:
        self.model.to(device)
        return self

    def save(self, folder: str | Path) -> None:
        """Write the run to a folder that holds none yet."""
        write_new_run(Path(folder), self.record, self.files())

    def files(self) -> dict[str, bytes]:
        entities, schema = self.dataset.vocabulary.entities, self.dataset.vocabulary.schema
        labels = {"entities": entities, "relations": schema.relations, "roles": schema.roles}
        tables = {name: facts.table() for name, facts in self.dataset.splits.items()}
        tables |= {RANKS + name: ranks for name, ranks in self.measured.items()}
        return {
            LABELS_FILE: json.dumps(labels, ensure_ascii=False).encode(),
            FACTS_FILE: _as_bytes({name: torch.tensor(table) for name, table in tables.items()}),
            WEIGHTS_FILE: _as_bytes(self.predictor.weights()),
        }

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
        verify(folder, record)
        weights = _load_tensors(folder / WEIGHTS_FILE)
        if key in ("rules", "hybrid"):
            weights.pop("facts", None)  # format 1 stored them twice
        try:
            dataset, measured = _load_facts(folder, record)
            settings = model_class(key).Settings.restore(record.identity.settings)
            with torch.random.fork_rng(devices=[]):
                predictor = new_predictor(key, settings, learned_facts(dataset, record.identity), dataset.vocabulary)
            predictor.load_weights(weights)
        except (RuntimeError, TypeError, ValueError, KeyError) as error:
            raise RealeError(f"the labels, settings and weights in {folder} do not fit together: {error}") from None
        predictor.module.eval()
        return cls(record, predictor, dataset, measured)


def learned_facts(dataset: Dataset, identity: Identity) -> Facts:
    names = "train", *identity.then_learns, ADDED
    return Facts.concatenate([dataset.splits[name] for name in names if name in dataset.splits])


def _load_facts(folder: Path, record: Record) -> tuple[Dataset, dict[str, np.ndarray]]:
    labels = read_json(folder / LABELS_FILE)
    if "arities" in labels:  # format 1
        schema = Schema.positional(labels["relations"], labels["arities"])
    else:
        schema = Schema(labels["relations"], [tuple(map(Role._make, roles)) for roles in labels["roles"]])
    tables = {name: table.numpy() for name, table in _load_tensors(folder / FACTS_FILE).items()}
    measured = {name.removeprefix(RANKS): tables.pop(name) for name in list(tables) if name.startswith(RANKS)}
    splits = {name: Facts(table[:, 0], table[:, 1:]) for name, table in tables.items()}
    trained = Vocabulary(labels["entities"], schema.select(range(len(schema.relations) - len(record.derived))))
    # Kernels trust these numbers.
    is_in_range = all(
        table.min(initial=0) >= ABSENT and table[:, 1:].max(initial=0) < len(trained.entities)
        for table in tables.values()
    )
    if not (is_in_range and (ADDED in splits or Dataset(trained, splits).digest() == record.identity.data_hash)):
        raise RealeError(f"{LABELS_FILE} or {FACTS_FILE} in {folder} is not the one that the run was trained on")
    return Dataset(Vocabulary(trained.entities, schema), splits), measured


def _as_bytes(tensors: dict[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})


def _load_tensors(path: Path) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except SafetensorError as error:
        raise RealeError(f"{path} is damaged: {error}") from None
