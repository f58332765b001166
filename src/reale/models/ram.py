import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.models.base import Shape, is_present
from reale.models.dot_product import DotProductModel, Folded, product, products_of_others, without_offsets
from reale.models.layers import Dropout, Table, lookup, xavier_normal


class RAM(DotProductModel):
    """Liu, Yao and Li, "Role-Aware Modeling for N-ary Relational Knowledge Bases" (2021).

        score(r(x_1, ..., x_n)) = sum over the roles a of r, and over coordinates, of
                                  u_a ⊙ (P_a[1] · X_1) ⊙ ... ⊙ (P_a[n] · X_n)

    An entity X is a few vectors. A role's vector u and its pattern P [positions, vectors] are the same mixture, by
    softmax(α(r, a)), of basis vectors and of basis patterns. Each arity has its own, each a softmax.
    The authors score all entities and let the rate decay. Here a batch shares a sample of rivals, and the weights are
    averaged over the epochs.
    """

    revision = 1

    class Settings(shared.Settings):
        dim: shared.Size = 50
        optimizer: shared.Optimizer = "adam"
        lr: shared.Positive = 0.03
        batch_size: shared.Count = 128
        loss: shared.Loss = "shared_softmax"
        averaging: bool = True
        epochs: shared.Count = 200
        validate_every: shared.Count = 10
        patience: shared.Count = 30
        vectors: shared.Size = 2
        bases: shared.Size = 10
        dropout: shared.Rate = 0.4
        role_dropout: shared.Rate = 0.2

    settings: Settings

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        # From the authors' start around zero, a product of five entities has almost no gradient.
        self.entities = Table(shape.entities, settings.vectors * settings.dim, lambda rows: rows.normal_(1, 0.1))
        self.relations = xavier_normal(shape.relations, shape.arity, settings.bases)
        self.basis_vectors = xavier_normal(settings.bases, settings.dim)
        self.basis_patterns = nn.Parameter(
            0.1 * torch.randn(shape.arity, settings.bases, shape.arity, settings.vectors)
        )
        self.dropout, self.role_dropout = Dropout(settings.dropout), Dropout(settings.role_dropout)
        self.candidate_dropout = Dropout(0)

    def parts(self, relation: Tensor, entities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """u [..., roles, dim], P [..., roles, positions, vectors], and P · X [..., roles, positions, dim]"""
        present, width = is_present(entities), entities.shape[-1]
        mixture = lookup(self.relations, relation)[..., :width, :].softmax(-1) * present
        bases = lookup(self.basis_patterns, present.sum((-1, -2)) - 1)[..., :width, :]
        bases = bases.masked_fill(~present[..., None, :, :], -torch.inf).flatten(-2).softmax(-1)
        patterns = (mixture @ bases).unflatten(-1, (width, -1))
        vectors = self.dropout(self.entities(entities)).unflatten(-1, (self.settings.vectors, -1))
        factors = (patterns.transpose(-2, -3) @ vectors).transpose(-2, -3)
        return self.role_dropout(mixture @ self.basis_vectors), patterns, factors

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        roles, _, factors = self.parts(relation, entities)
        return product(roles, factors, entities[..., None, :]).sum((-1, -2))

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        roles, patterns, factors = self.parts(relation, entities)
        by_role = entities.repeat_interleave(entities.shape[1], 0)
        others = products_of_others(roles.flatten(0, 1), factors.flatten(0, 1), by_role).view(factors.shape)
        return without_offsets((patterns.permute(0, 2, 3, 1) @ others.transpose(1, 2)).flatten(2))
