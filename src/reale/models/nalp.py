import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.models.base import Model, Shape, is_present, positions
from reale.models.layers import MaskedBatchNorm, Table, uniform


class NaLP(Model):
    """NaLP, from Guan et al., "Link Prediction on N-ary Relational Data" (2019).

        h_i = relu(norm(W · [role(r, i); x_i]))
        score(r(x_1, ..., x_n)) = u · min over all i, j of relu(G_1 · h_i + G_2 · h_j + g)

    The minimum splits into one over i and one over j, so the pairs are never formed. The authors train for
    5,000 epochs at a rate of 0.00005, with 1,000 features, in batches of one arity, and sometimes corrupt a role.
    Here a faster recipe mixes the arities and corrupts only entities. Their negatives all come from the same role.
    Here half are uniform, or the entities outside a role would never be seen as false, and would outrank the answer.
    On FB-AUTO, 200 features take a fifth of the time of 1,000, and cost .013 of validation MRR.
    """

    revision = 1

    class Settings(shared.Settings):
        optimizer: shared.Optimizer = "adam"
        sampler: shared.Sampler = "mixed"
        loss: shared.Loss = "logistic"
        dim: shared.Size = 100
        lr: shared.Positive = 0.001
        negatives: shared.Size = 1
        batch_size: shared.Count = 512
        epochs: shared.Count = 500
        validate_every: shared.Count = 50
        filters: shared.Size = 200
        features: shared.Size = 200

    relation_tables = ("roles",)

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        self.entities = Table(shape.entities, settings.dim, uniform(settings.dim**-0.5))
        self.roles = Table(shape.relations * shape.arity, settings.dim, uniform(settings.dim**-0.5))
        self.filters = nn.Linear(2 * settings.dim, settings.filters, bias=False)
        self.norm = MaskedBatchNorm(settings.filters)
        self.relatedness = nn.Linear(settings.filters, 2 * settings.features, bias=False)
        self.bias = nn.Parameter(torch.zeros(settings.features))
        self.output = nn.Linear(settings.features, 1)
        nn.init.trunc_normal_(self.filters.weight, std=0.1, a=-0.2, b=0.2)

    def halves(self, role: Tensor, entities: Tensor) -> Tensor:
        """G_1 · h beside G_2 · h: [...] -> [..., 2 · features], infinite where an entity is ABSENT."""
        filtered = self.filters(torch.cat([self.roles(role), self.entities(entities)], -1))
        hidden = torch.relu(self.norm(filtered, is_present(entities)))
        return self.relatedness(hidden).masked_fill(~is_present(entities), torch.inf)

    def score_of(self, minima: Tensor) -> Tensor:
        left, right = minima.chunk(2, -1)
        return self.output(torch.relu(left + right + self.bias))[..., 0]

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        role = self.shape.role(relation[..., None], positions(entities)).expand_as(entities)
        return self.score_of(self.halves(role, entities).amin(-2))
