"""Variants' scores in fixed shapes. If each position has its own negatives, a fact's parts are looked up once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from reale.backends.fast import dot_product, reale_tensor
from reale.models.base import Batch, Model, is_present, positions
from reale.models.dot_product import DotProductModel
from reale.models.layers import lookup
from reale.models.m_transh import MTransH
from reale.models.rae import RAE
from reale.models.reale import ReAlE
from reale.models.translation import TranslationModel, project
from reale.settings import POSITION_SAMPLERS

MIXERS = -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15  # SplitMix64's


def _grouped(score_choices: Callable[..., Tensor], otherwise: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`score_choices` takes and returns the layout of `Batch.choices`."""

    def score_variants(model: Any, batch: Batch) -> Tensor:
        if model.settings.sampler not in POSITION_SAMPLERS:
            return otherwise(model, batch)
        scores = score_choices(model, batch.relation, batch.choices())
        return torch.cat([scores[:, 0, :1], scores[..., 1:].flatten(1)], 1)

    return score_variants


def _dot_product(model: DotProductModel, relation: Tensor, choices: Tensor) -> Tensor:
    queries, offsets = model.fold(relation, entities := choices[..., 0])
    candidates = model.candidates(choices, positions(entities)[:, None])
    return (candidates * queries[:, :, None]).sum(-1) + offsets[..., None]


def _residuals(model: TranslationModel, relation: Tensor, choices: Tensor) -> Tensor:
    normal, offset, weights = (part[:, None, None] for part in model.relation_parts(relation))
    terms = model.entities(choices) * (weights.movedim(-1, 1)[:, : choices.shape[1]] * is_present(choices))
    return offset + project(_with_the_others(terms), normal)


def _m_transh(model: MTransH, relation: Tensor, choices: Tensor) -> Tensor:
    return -model.dropout(_residuals(model, relation, choices)).norm(dim=-1)


def _rae(model: RAE, relation: Tensor, choices: Tensor) -> Tensor:
    return -_residuals(model, relation, choices).square().sum(-1)


def _reale(model: ReAlE, relation: Tensor, choices: Tensor) -> Tensor:
    stored = lookup(model.entities, choices)
    if rate := model.training and model.input_dropout.rate:
        stored = stored * _is_kept(choices, stored.shape[-2:].numel(), rate).view_as(stored) / (1 - rate)
    weights = lookup(model.relations, relation)[:, : choices.shape[1], None]
    terms = (torch.sigmoid(stored) * weights).sum(-1) * is_present(choices)
    return model.total(lookup(model.biases, relation)[:, None, None] + _with_the_others(terms))


def _with_the_others(terms: Tensor) -> Tensor:
    """To each choice's term [facts, positions, choices, width], add those of the fact's other entities."""
    own = terms[:, :, :1]
    return terms + (own.sum(1, keepdim=True) - own)


def _is_kept(entities: Tensor, width: int, rate: float) -> Tensor:
    """One mask for an entity in a batch, from a hash, since drawing it would cost a whole table."""
    key = torch.randint(2**62, (), device=entities.device)
    bits = (key + entities[..., None] * width + torch.arange(width, device=entities.device)) * MIXERS[0]
    return ((bits ^ (bits >> 32)) * MIXERS[1]) >> 48 >= int(rate * 2**16) - 2**15


SCORE_VARIANTS: dict[type[Model], Callable[..., Tensor]] = {
    DotProductModel: _grouped(_dot_product, dot_product.score_variants),
    MTransH: _grouped(_m_transh, Model.score_variants),
    RAE: _grouped(_rae, Model.score_variants),
    ReAlE: _grouped(_reale, reale_tensor.score_variants),
}
