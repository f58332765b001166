from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor

from reale import settings as shared
from reale.models.base import Model, Shape, is_present
from reale.models.layers import Dropout, lookup, xavier_normal

NONLINEARITIES = {"sigmoid": torch.sigmoid, "tanh": torch.tanh, "exponent": torch.exp}


class ReAlE(Model):
    """Equation 2 of Fatemi et al., "Knowledge Hypergraph Embedding Meets Relational Algebra" (JMLR).

        score(r(x_1, ..., x_n)) = sum over windows j of σ(b_r[j] + sum over i, k of x_i[j, k] · r[i, j, k])

    An entity's x lies in [0, 1], as the sigmoid of its stored vector. Unlike the authors' code, facts are
    not padded to arity 6 with a dummy entity, and input dropout draws one mask for an entity in a batch.
    """

    revision = 1

    class Settings(shared.Settings):
        lr: shared.Positive = 0.2
        window: shared.Size = 2
        nonlinearity: Literal["sigmoid", "tanh", "exponent"] = "sigmoid"
        input_dropout: shared.Rate = 0.0
        hidden_dropout: shared.Rate = 0.0

        @model_validator(mode="after")
        def _has_a_window(self) -> Self:
            if self.window > self.dim:
                raise ValueError(f"window={self.window} is larger than dim={self.dim}")
            return self

        @property
        def scores_can_be_negative(self) -> bool:
            return self.nonlinearity == "tanh"

    settings: Settings
    relation_tables = ("relations", "biases")

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        windows = settings.dim // settings.window
        self.entities = xavier_normal(shape.entities, windows, settings.window)
        self.relations = xavier_normal(shape.relations, shape.arity, windows, settings.window)
        self.biases = xavier_normal(shape.relations, windows)
        self.input_dropout = Dropout(settings.input_dropout)
        self.hidden_dropout = Dropout(settings.hidden_dropout)

    def vectors(self, entities: Tensor) -> Tensor:
        """x: [...] -> [..., windows, window size]"""
        return torch.sigmoid(lookup(self.input_dropout(self.entities), entities))

    def window_sums(self, relation: Tensor, entities: Tensor) -> Tensor:
        """The arguments of σ: relation [...], entities [..., positions] -> [..., windows]."""
        vectors, weights = self.vectors(entities), lookup(self.relations[:, : entities.shape[-1]], relation)
        return lookup(self.biases, relation) + (vectors * weights * is_present(entities)[..., None]).sum(-3).sum(-1)

    def total(self, window_sums: Tensor) -> Tensor:
        return self.hidden_dropout(NONLINEARITIES[self.settings.nonlinearity](window_sums)).sum(-1)

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        return self.total(self.window_sums(relation, entities))

    def entity_vectors(self) -> Tensor:
        return torch.sigmoid(self.entities).flatten(1)
