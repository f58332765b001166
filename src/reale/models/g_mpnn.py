import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.data.facts import ABSENT
from reale.models.base import FACTS_AT_ONCE, Shape, is_present
from reale.models.dot_product import DotProductModel, Folded, product, products_of_others
from reale.models.layers import Dropout, Table


class GMPNN(DotProductModel):
    """A reconstruction of G-MPNN, from Yadati, "Neural Message Passing for Multi-Relational Ordered and
    Recursive Hypergraphs" (2020). The transductive system behind its published figures was not released.

        score(r(x_1, ..., x_n)) = sum of r ⊙ (p_1 ⊙ h(x_1)) ⊙ ... ⊙ (p_n ⊙ h(x_n)),   h(x) = W · [v_x; N_x] + b

    N_x pools the messages r ⊙ p_j ⊙ v_j that x gets from the other entities of its training facts, and is scaled to
    a fixed length. The released code pools once, from untrained vectors. Here the vectors are trained, and the
    graph is pooled again before each epoch rather than at each step. The order of the entities does not matter.
    """

    class Settings(shared.Settings):
        optimizer: shared.Optimizer = "adam"
        dim: shared.Size = 150
        lr: shared.Positive = 0.001
        epochs: shared.Count = 200
        validate_every: shared.Count = 10
        patience: shared.Count = 50
        dropout: shared.Rate = 0.5
        message_scale: shared.NonNegative = 1.0

    settings: Settings
    pooled: Tensor

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        self.entities = Table(shape.entities, settings.dim)
        self.relations = Table(shape.relations, settings.dim, nn.init.normal_)
        self.positions = nn.Parameter(torch.ones(shape.arity, settings.dim))
        self.combine = nn.Linear(2 * settings.dim, settings.dim)
        nn.init.constant_(self.combine.bias, 0.5)
        self.dropout = Dropout(settings.dropout)
        self.register_buffer("pooled", torch.zeros(shape.entities, settings.dim))

    def start_epoch(self, relation: Tensor, entities: Tensor) -> None:
        self.pooled.zero_()
        for labels, part in zip(relation.split(FACTS_AT_ONCE), entities.split(FACTS_AT_ONCE), strict=True):
            sent = self.positions[: part.shape[1]] * self.entities(part) * is_present(part)
            received = self.relations(labels)[:, None] * (sent.sum(1, keepdim=True) - sent)
            self.pooled.index_add_(0, part[part != ABSENT], received[part != ABSENT])
        self.pooled.copy_(nn.functional.normalize(self.pooled) * self.settings.message_scale)

    def candidates(self, entities: Tensor, position: Tensor | int = 0) -> Tensor:
        return torch.cat([self.entities(entities), nn.functional.embedding(entities.clamp(min=0), self.pooled)], -1)

    def relation_factor(self, relation: Tensor, entities: Tensor) -> Tensor:
        return self.dropout(product(self.relations(relation), self.positions[: entities.shape[-1]], entities))

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        h = self.combine(self.candidates(entities))
        return product(self.relation_factor(relation, entities), h, entities).sum(-1)

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        h = self.combine(self.candidates(entities))
        others = products_of_others(self.relation_factor(relation, entities), h, entities)
        return others @ self.combine.weight, others @ self.combine.bias
