from types import EllipsisType

import torch
from torch import Tensor

from reale import settings as shared
from reale.data.facts import ABSENT
from reale.models.base import Shape, is_present
from reale.models.dot_product import Folded, QueryModel, without_offsets
from reale.models.layers import Dropout, Table, lookup


class RoleNet(QueryModel):
    """The hybrid's embedding, which is not from a paper.

        u_j = x_j ⊙ (1 + scale(r, j))
        query = first(r, i) ⊙ (sum of u_j) + second(r, i) ⊙ (sum over j ≠ k of u_j ⊙ u_k) + offset(r, i)
        score(x at position i) = query · x + bias(x)

    No sum includes position i.
    """

    revision = 1

    class Settings(shared.Settings):
        lr: shared.Positive = 0.2
        batch_size: shared.Count = 512
        loss: shared.Loss = "shared_softmax"
        shared_negatives: shared.Size = 2048
        norm_penalty: shared.NonNegative = 0.06
        averaging: bool = True
        epochs: shared.Count = 40
        fact_budget: shared.Budget = 1_250_000
        validate_every: shared.Count = 10
        patience: shared.Count = 20
        entity_dropout: shared.Rate = 0.1
        dropout: shared.Rate = 0.1

    settings: Settings
    is_seen: Tensor
    role_rows: Tensor
    takes_qualifiers = True

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        dim, roles = settings.dim, shape.role_count
        # Most entities are rare, and would keep a larger start as noise. The last column is the bias.
        self.entities = Table(shape.entities, dim + 1, lambda weights: weights.normal_(std=0.003))
        self.scales = Table(roles, dim, lambda weights: weights.normal_(std=0.1))
        self.roles = Table(roles, 3 * dim, lambda weights: weights.normal_()[:, dim:].mul_(0.01))
        self.register_buffer("is_seen", torch.ones(shape.entities, 1))
        self.register_buffer("role_rows", shape.role_rows(), persistent=False)
        self.entity_dropout, self.dropout = Dropout(settings.entity_dropout), Dropout(settings.dropout)
        self.candidate_dropout = Dropout(0)

    def start_epoch(self, relation: Tensor, entities: Tensor) -> None:
        self.is_seen.zero_()[entities[entities != ABSENT]] = 1

    def fold(self, relation: Tensor, entities: Tensor, wanted: Tensor | EllipsisType = ...) -> Folded:
        """Only the queries that the mask `wanted` keeps are computed."""
        role = self.role_rows[relation, : entities.shape[1]]
        # Leaving whole entities out teaches it to answer around one that training never saw.
        is_used = self.entity_dropout(lookup(self.is_seen, entities) * is_present(entities)).clamp(max=1)
        scaled = self.entities(entities)[..., :-1] * is_used * (1 + self.scales(role))
        others, squares = ((terms.sum(1, keepdim=True) - terms)[wanted] for terms in (scaled, scaled * scaled))
        first, second, offset = self.roles(role[wanted]).chunk(3, -1)
        queries = scaled.new_ones(*entities.shape, 1 + scaled.shape[-1])
        queries[..., :-1][wanted] = self.dropout(first * others + second * (others * others - squares) + offset)
        return without_offsets(queries)

    def relation_vectors(self) -> Tensor:
        return torch.cat([table.weight[self.role_rows].flatten(1) for table in (self.scales, self.roles)], 1)
