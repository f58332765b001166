"""The tensor back end: shortcuts in PyTorch operations of fixed shapes. Any device can run it."""

from collections.abc import Callable
from typing import Any

from reale.backends.fast import by_position, dot_product, translation
from reale.backends.fast_paths import FastPaths, find_fast_path
from reale.backends.plain import Backend
from reale.models.dot_product import DotProductModel
from reale.models.translation import TranslationModel

TENSOR_PATHS: FastPaths = {
    "score_variants": by_position.SCORE_VARIANTS,
    "candidate_scorer": {
        DotProductModel: dot_product.candidate_scorer,
        TranslationModel: translation.candidate_scorer,
    },
}


class TensorBackend(Backend):
    paths = TENSOR_PATHS

    def operation(self, name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        return super().operation(name, find_fast_path(type(self.model), name, self.paths) or plain)
