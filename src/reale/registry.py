"""The registry of models. Importing it does not import torch, so that planning a workflow stays quick."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from reale.errors import RealeError

if TYPE_CHECKING:
    from reale.data.facts import Facts, Vocabulary
    from reale.predictors.base import Predictor
    from reale.settings import BaseSettings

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
    "ram": "reale.models.ram:RAM",
    "hysae": "reale.models.hysae:HySAE",
    "rolenet": "reale.models.rolenet:RoleNet",
    "rules": "reale.predictors.rules:Rules",
    "hybrid": "reale.predictors.hybrid:Hybrid",
    "commonest": "reale.predictors.commonest:Commonest",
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


def model_class(key: str) -> Any:
    """A subclass of `Model` or of `Predictor`. Both declare their `Settings` and `revision`."""
    from reale.models.base import Model

    try:
        kind = pkgutil.resolve_name(model_reference(key))
    except (ImportError, AttributeError) as error:
        raise RealeError(f"cannot import model '{key}': {error}") from None
    if not (key in BUILT_IN_MODELS or (isinstance(kind, type) and issubclass(kind, Model))):
        raise RealeError(f"'{key}' is not a subclass of reale.models.base.Model")
    return kind


def model_title(key: str) -> str:
    return TITLES.get(key) or model_reference(key).partition(":")[2]


def parse_settings(key: str, values: Mapping[str, Any]) -> BaseSettings:
    """A user's settings, checked against the model."""
    from reale.backends.losses import check_loss

    settings = (kind := model_class(key)).Settings.parse(values)
    if settings.training is settings:
        check_loss(kind, settings)
    return settings


def new_predictor(key: str, settings: BaseSettings, facts: Facts, vocabulary: Vocabulary) -> Predictor:
    from reale.models.base import Model, Shape
    from reale.predictors.embedding import Embedding

    if issubclass(kind := model_class(key), Model):
        return Embedding(kind(Shape.of(vocabulary), settings))
    return kind(facts, vocabulary, settings)
