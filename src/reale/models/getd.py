import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.models.base import Shape, is_present
from reale.models.dot_product import FactorModel, Factors
from reale.models.layers import Dropout, Table


class GETD(FactorModel):
    """GETD, from Liu et al., "Generalizing Tensor Decomposition for N-ary Relational Knowledge Bases" (2020).

        score(r(x_1, ..., x_n)) = trace(Z_0(r) · Z_1(x_1) ··· Z_n(x_n)),   Z_i(v) = sum over t of v[t] · core_i[t]

    This is a Tucker model whose core is a tensor ring, contracted without ever forming the core. The authors
    train each arity apart, with a softmax over all entities and batch norm. Here one ring serves every arity,
    and closes after position n. Negatives are sampled, and the cores start at a scale that needs no batch norm.
    """

    revision = 1

    class Settings(shared.Settings):
        lr: shared.Positive = 0.05
        epochs: shared.Count = 200
        validate_every: shared.Count = 10
        patience: shared.Count = 50
        rank: shared.Size = 12
        input_dropout: shared.Rate = 0.127
        dropout: shared.Rate = 0.5

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        dim, rank = settings.dim, settings.rank
        self.entities = Table(shape.entities, dim, lambda weights: weights.normal_(std=0.1))
        self.relations = Table(shape.relations, dim, lambda weights: weights.normal_(std=0.1))
        self.cores = nn.Parameter(torch.randn(1 + shape.arity, dim, rank, rank) * 10 / (dim * rank) ** 0.5)
        self.input_dropout, self.candidate_dropout = Dropout(settings.input_dropout), Dropout(settings.dropout)

    def ring(self, relation: Tensor, entities: Tensor) -> tuple[Tensor, Tensor]:
        """Z_0 as [..., rank, rank], and Z_1 to Z_n as [..., positions, rank, rank]."""
        first = torch.einsum("...t,tab->...ab", self.relations(relation), self.cores[0])
        vectors = self.input_dropout(self.entities(entities))
        rest = torch.einsum("...it,itab->...iab", vectors, self.cores[1 : 1 + entities.shape[-1]])
        return first, torch.where(is_present(entities)[..., None], rest, torch.eye(first.shape[-1], device=self.device))

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        result, rest = self.ring(relation, entities)
        for matrix in rest.unbind(-3):
            result = result @ matrix
        return result.diagonal(dim1=-2, dim2=-1).sum(-1)

    def factorise(self, relation: Tensor, entities: Tensor) -> Factors:
        first, rest, _ = self.cores.flatten(2).tensor_split([1, 1 + entities.shape[-1]])
        vectors = self.input_dropout(self.entities(entities))
        return Factors(self.relations(relation) @ first[0], vectors, rest, rank=self.cores.shape[-1])
