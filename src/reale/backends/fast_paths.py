"""Which fast paths hold for a model. A subclass may change the score, and so does not simply inherit them."""

from collections.abc import Callable, Mapping
from typing import Any

from reale.models.base import Model
from reale.models.dot_product import DotProductModel, FactorModel
from reale.models.translation import TranslationModel

FastPaths = Mapping[str, Mapping[type[Model], Callable[..., Any]]]
"""For each operation, the function for a model or for a kind of comparison. Its first argument is the model."""

# The paths for a kind of comparison rely on one method, in which each model restates its score.
KINDS: dict[type[Model], str] = {FactorModel: "factorise", DotProductModel: "fold", TranslationModel: "score_of"}
FOLLOWS_FROM = {"fold": "factorise"}
BESIDE_THE_SCORE = {"__init__", "penalty", "start_epoch", "score_variants", "candidate_scorer"}
BESIDE_THE_SCORE |= {"entity_vectors", "relation_vectors", "entity_tables", "relation_tables"}
BESIDE_THE_SCORE |= {"candidates_depend_on_position"}


def _members(ancestor: type) -> set[str]:
    names = {name for name in vars(ancestor) if not name.startswith("__") or name in ("__init__", "__call__")}
    return names - {"Settings", "revision"}


def is_up_to_date(model: type[Model], method: str) -> bool:
    """Whether the model has this method, and nothing that could change its score was defined after it."""
    for ancestor in model.__mro__:
        if method in vars(ancestor):
            return ancestor is not Model
        if FOLLOWS_FROM.get(method) in vars(ancestor) and getattr(model, method, None) is FactorModel.fold:
            return True
        if _members(ancestor) - BESIDE_THE_SCORE:
            break
    return False


def find_fast_path(model: type[Model], operation: str, paths: FastPaths) -> Callable[..., Any] | None:
    """The model's own method, or else the path written for this very model, or else the one for its kind."""
    if hasattr(Model, operation) and is_up_to_date(model, operation):
        return getattr(model, operation)
    offered = paths.get(operation, {})
    kinds = [kind for kind, method in KINDS.items() if issubclass(model, kind) and is_up_to_date(model, method)]
    return next(filter(None, map(offered.get, [next(filter(_members, model.__mro__)), *kinds])), None)
