"""The compiled back end: Numba kernels on the CPU, which leave out the padding and the rows that a batch lacks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from reale.backends.counting import count_compiled
from reale.backends.fast import (
    boxe_ranking,
    boxe_training,
    dot_product,
    factors,
    nalp,
    product_training,
    rae,
    reale_ranking,
    reale_tensor,
    reale_training,
    transh_training,
    translation,
)
from reale.backends.optimizers import CompiledOptimizer
from reale.backends.tensor import TensorBackend
from reale.data.facts import ABSENT
from reale.kernels.dot import dot_scorer
from reale.kernels.softmax import RivalLogSumExp
from reale.models.base import Model
from reale.models.boxe import BoxE
from reale.models.dot_product import DotProductModel, FactorModel
from reale.models.hsimple import HSimplE
from reale.models.m_cp import MCP
from reale.models.m_distmult import MDistMult
from reale.models.m_transh import MTransH
from reale.models.nalp import NaLP
from reale.models.rae import RAE
from reale.models.reale import ReAlE
from reale.models.rolenet import RoleNet
from reale.models.translation import TranslationModel

COMPILED_PATHS: dict[str, dict[type[Model], Callable[..., Any]]] = {
    "score_variants": {
        FactorModel: partial(dot_product.score_filled_variants, fold=factors.fold),
        DotProductModel: dot_product.score_filled_variants,
        BoxE: boxe_training.score_variants,
        NaLP: nalp.score_variants,
        RAE: rae.score_variants,
        ReAlE: reale_tensor.score_variants,
    },
    "candidate_scorer": {
        DotProductModel: partial(dot_product.candidate_scorer, dot_scorer=dot_scorer),
        TranslationModel: partial(translation.candidate_scorer, dot_scorer=dot_scorer),
        BoxE: boxe_ranking.candidate_scorer,
        NaLP: nalp.candidate_scorer,
        ReAlE: reale_ranking.candidate_scorer,
    },
    "fold": {
        FactorModel: factors.fold,
        RoleNet: lambda model, relation, entities: model.fold(relation, entities, entities != ABSENT),
    },
    "fused_form": {
        **dict.fromkeys([MDistMult, MCP, HSimplE], product_training.fused_form),
        MTransH: transh_training.fused_form,
        ReAlE: reale_training.fused_form,
    },
}


class CompiledBackend(TensorBackend):
    paths = COMPILED_PATHS
    count = staticmethod(count_compiled)
    optimizer = CompiledOptimizer

    def wanted(self, is_filled: Tensor) -> Tensor:
        return is_filled

    def trimmed(self, entities: Tensor) -> Tensor:
        return entities[:, : int((entities != ABSENT).any(0).sum())]

    def rival_log_sums(self, queries: Tensor, answer: Tensor, pool: Tensor, candidates: Tensor, bias: Tensor) -> Tensor:
        own = torch.searchsorted(pool, torch.stack([answer, answer + 1]))
        return RivalLogSumExp.apply(queries, candidates, bias, own)
