"""The registry of models. Importing it does not import torch, so that planning a workflow stays quick."""

from __future__ import annotations

import pkgutil
import re
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from reale.errors import RealeError
from reale.models.code import own_code_digest

if TYPE_CHECKING:
    from reale.models.base import Model

PAPER_MODELS = {
    "m-distmult": "reale.models.m_distmult:MDistMult",
    "m-cp": "reale.models.m_cp:MCP",
    "m-transh": "reale.models.m_transh:MTransH",
    "rae": "reale.models.rae:RAE",
    "nalp": "reale.models.nalp:NaLP",
    "getd": "reale.models.getd:GETD",
    "hsimple": "reale.models.hsimple:HSimplE",
    "hype": "reale.models.hype:HypE",
    "g-mpnn": "reale.models.g_mpnn:GMPNN",
    "boxe": "reale.models.boxe:BoxE",
    "reale": "reale.models.reale:ReAlE",
}
BUILT_IN_MODELS = PAPER_MODELS | {
    "rolenet": "reale.models.rolenet:RoleNet",
    "rules": "reale.models.rules:Rules",
    "hybrid": "reale.models.hybrid:Hybrid",
}
DEFAULT_MODEL = "hybrid"
TITLES = {"m-distmult": "m-DistMult", "m-cp": "m-CP", "m-transh": "m-TransH", "g-mpnn": "G-MPNN"}
REFERENCE = re.compile(r"\w+(\.\w+)*:\w+")


@cache
def installed_models() -> dict[str, str]:
    """Each key's `module:Class`: ours, then those that packages offer as `reale.models` entry points."""
    offered = {point.name: point.value for point in entry_points(group="reale.models")}
    return BUILT_IN_MODELS | {key: value for key, value in sorted(offered.items()) if key not in BUILT_IN_MODELS}


def model_reference(key: str) -> str:
    """A key is an installed model's, or is itself a `module:Class`."""
    if REFERENCE.fullmatch(key):
        return key
    if key not in BUILT_IN_MODELS and key not in installed_models():
        raise RealeError(f"unknown model '{key}' (give module:Class, or one of {', '.join(installed_models())})")
    return BUILT_IN_MODELS.get(key) or installed_models()[key]


def model_class(key: str) -> type[Model]:
    from reale.models.base import Model

    try:
        kind = pkgutil.resolve_name(model_reference(key))
    except (ImportError, AttributeError) as error:
        raise RealeError(f"cannot import model '{key}': {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise RealeError(f"'{key}' is not a subclass of reale.models.base.Model")
    return kind


def model_title(key: str) -> str:
    return TITLES.get(key) or model_reference(key).partition(":")[2]


def model_digest(key: str) -> str:
    return own_code_digest(model_reference(key).partition(":")[0])
