"""The registry of models. Importing it does not import torch, so that planning a workflow stays quick."""

from __future__ import annotations

import pkgutil
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

from reale.errors import RealeError
from reale.files import source_digest

if TYPE_CHECKING:
    from reale.models.base import Model

MODELS = {"reale": "reale.models.reale.model:ReAlE"}


def _reference(key: str) -> str:
    if key not in MODELS:
        raise RealeError(f"unknown model '{key}' (the models are {', '.join(MODELS)})")
    return MODELS[key]


def model_class(key: str) -> type[Model]:
    return pkgutil.resolve_name(_reference(key))


def model_title(key: str) -> str:
    return _reference(key).partition(":")[2]


def model_digest(key: str) -> str:
    """A hash of the model's own code: its file, or its folder."""
    spec = PathFinder.find_spec(_reference(key).split(".")[2], __path__)
    assert spec and spec.origin
    return source_digest(Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin))
