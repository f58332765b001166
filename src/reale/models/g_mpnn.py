from itertools import accumulate

import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.data.facts import ABSENT
from reale.models.base import Shape, is_present
from reale.models.dot_product import FactorModel, Factors, product
from reale.models.layers import Dropout, Table, lookup

FACTS_AT_ONCE = 4096
POSITION_SCALE = 0.01  # every position's factor is in every score, so at full scale its steps swamp the rest


class GMPNN(FactorModel):
    """A reconstruction of G-MPNN, from Yadati, "Neural Message Passing for Multi-Relational Ordered and
    Recursive Hypergraphs" (2020). The transductive system behind its published figures was not released.

        score(r(x_1, ..., x_n)) = sum of R(r) ⊙ P(p_1) ⊙ H([v_1; N_1]) ⊙ ... ⊙ P(p_n) ⊙ H([v_n; N_n])

    R, P and H are affine maps. N sums the messages r ⊙ p_j ⊙ v_j that an entity gets from the others in its
    training facts, and is scaled to a fixed length. The released code pools once, from untrained vectors. Here the
    vectors are trained, and the graph is pooled before each epoch, which is far cheaper than at each step.
    Adagrad replaces its Adam, with which this model learns several times more slowly.
    """

    revision = 1

    class Settings(shared.Settings):
        dim: shared.Size = 150
        epochs: shared.Count = 500
        dropout: shared.Rate = 0.2
        message_dim: shared.Size = 64
        message_scale: shared.NonNegative = 1.0

    settings: Settings
    pooled: Tensor

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        self.entities = Table(shape.entities, settings.message_dim)
        self.relations = Table(shape.relations, settings.message_dim, lambda weights: weights.normal_(std=0.1))
        self.positions = nn.Parameter(torch.randn(shape.arity, settings.message_dim))
        self.relation_map = nn.Linear(settings.message_dim, settings.dim)
        self.position_map = nn.Linear(settings.message_dim, settings.dim)
        self.combine = nn.Linear(2 * settings.message_dim, settings.dim)
        nn.init.constant_(self.combine.bias, 1)  # a product of many factors near zero would have no gradient
        self.candidate_dropout, self.dropout = Dropout(0), Dropout(settings.dropout)
        self.register_buffer("pooled", torch.zeros(shape.entities, settings.message_dim))

    def start_epoch(self, relation: Tensor, entities: Tensor) -> None:
        self.pooled.zero_()
        for labels, part in zip(relation.split(FACTS_AT_ONCE), entities.split(FACTS_AT_ONCE), strict=True):
            sent = self.positions[: part.shape[1]] * self.entities(part) * is_present(part)
            received = self.relations(labels)[:, None] * (sent.sum(1, keepdim=True) - sent)
            self.pooled.index_add_(0, part.clamp(min=0).flatten(), (received * is_present(part)).flatten(0, 1))
        self.pooled.copy_(nn.functional.normalize(self.pooled) * self.settings.message_scale)

    def candidate_tables(self) -> list[Tensor]:
        return [self.entities.weight, self.pooled]

    def relation_factor(self, relation: Tensor, entities: Tensor) -> Tensor:
        by_position = 1 + POSITION_SCALE * self.position_map(self.positions[: entities.shape[-1]])
        by_arity = torch.stack(list(accumulate(by_position.unbind(), torch.mul)))
        arity = (entities != ABSENT).sum(-1)
        return self.dropout(self.relation_map(self.relations(relation)) * lookup(by_arity, arity - 1))

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        factors = self.combine(self.candidates(entities))
        return product(self.relation_factor(relation, entities), factors, entities).sum(-1)

    def factorise(self, relation: Tensor, entities: Tensor) -> Factors:
        start = self.relation_factor(relation, entities)
        return Factors(start, self.candidates(entities), self.combine.weight.T[None], self.combine.bias)
