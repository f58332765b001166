import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.data.facts import ABSENT
from reale.kernels.dot import linear
from reale.models.base import Shape, is_present, positions
from reale.models.dot_product import DotProductModel, Folded, without_offsets
from reale.models.layers import Dropout, Table, lookup

# Adagrad moves every weight by about the same amount, which is too much for a dense layer's. So they are stored larger.
DENSE_SCALE = 0.05


class RoleNet(DotProductModel):
    """The hybrid's embedding, which is not from a paper. A role is a relation and a position.

        u_j = x_j ⊙ (1 + scale(r, j))
        z = (1 + first(r, i)) ⊙ (sum of u_j) + second(r, i) ⊙ (sum over j ≠ k of u_j ⊙ u_k) + offset(r, i)
        score(x at position i) = (z + feed_forward(z, sum of x_j)) · x + bias(x)

    No sum includes position i, so the score depends on which position is open. A whole fact's is the
    mean over its positions.
    """

    class Settings(shared.Settings):
        loss: shared.Loss = "shared_softmax"
        batch_size: shared.Count = 512
        epochs: shared.Count = 80
        fact_budget: shared.Budget = 2_000_000
        validate_every: shared.Count = 5
        patience: shared.Count = 20
        hidden: shared.Size = 300
        input_dropout: shared.Rate = 0.3
        entity_dropout: shared.Rate = 0.1
        dropout: shared.Rate = 0.3
        cubic_penalty: shared.NonNegative = 0.01

    settings: Settings
    is_seen: Tensor
    scores_queries = True
    relation_tables = ("scales", "roles")

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        dim = settings.dim
        self.entities = Table(
            shape.entities, dim + 1, lambda weights: weights.normal_(std=0.03)
        )  # the last is the bias
        self.scales = Table(shape.relations * shape.arity, dim, lambda weights: weights.normal_(std=0.1))
        self.roles = Table(shape.relations * shape.arity, 3 * dim, lambda weights: weights.normal_(std=0.1))
        self.expand = nn.Parameter(torch.randn(settings.hidden, 2 * dim) / (2 * dim) ** 0.5 / DENSE_SCALE)
        self.contract = nn.Parameter(torch.zeros(dim, settings.hidden))
        self.register_buffer("is_seen", torch.ones(shape.entities, 1))
        self.entity_dropout = Dropout(settings.entity_dropout)
        self.input_dropout, self.dropout, self.candidate_dropout = (
            Dropout(settings.input_dropout),
            Dropout(settings.dropout),
            Dropout(0),
        )

    def start_epoch(self, relation: Tensor, entities: Tensor) -> None:
        self.is_seen.zero_()[entities[entities != ABSENT]] = 1

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        role = relation[:, None] * self.shape.arity + positions(entities)
        # Leaving whole entities out teaches it to answer around one that training never saw.
        is_used = self.entity_dropout(lookup(self.is_seen, entities) * is_present(entities)).clamp(max=1)
        x = self.input_dropout(self.entities(entities)[..., :-1]) * is_used
        u = x * (1 + self.scales(role))
        rows = entities != ABSENT if self.runs_compiled else ...  # on the CPU, it pays to leave the padding out
        others, squares, unscaled = ((terms.sum(1, keepdim=True) - terms)[rows] for terms in (u, u * u, x))
        first, second, offset = self.roles(role[rows]).chunk(3, -1)
        z = (1 + first) * others + second * (others * others - squares) + offset
        hidden = torch.relu(linear(torch.cat([z, unscaled], -1), self.expand * DENSE_SCALE))
        queries = x.new_ones(*entities.shape, 1 + x.shape[-1])
        queries[..., :-1][rows] = self.dropout(z + linear(self.dropout(hidden), self.contract * DENSE_SCALE))
        return without_offsets(queries)

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        relation, rows = relation.expand(entities.shape[:-1]).flatten(), entities.flatten(0, -2)
        scores = (self.fold(relation, rows)[0] * self.candidates(rows) * is_present(rows)).sum((1, 2))
        return (scores / is_present(rows).sum((1, 2))).view(entities.shape[:-1])

    def penalty(self, relation: Tensor, entities: Tensor) -> Tensor:
        x = self.entities(entities)[..., :-1] * is_present(entities)
        return self.settings.cubic_penalty * (x * x * x.abs()).sum((1, 2))
