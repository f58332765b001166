import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from reale import settings as shared
from reale.data.facts import ABSENT
from reale.models.base import Shape
from reale.models.translation import TranslationModel


class RAE(TranslationModel):
    """RAE, from Zhang et al., "Scalable Instance Reconstruction in Knowledge Bases via Relatedness Affiliated
    Embedding" (2018).

        score(r(x_1, ..., x_n)) = -|b + sum over i of a_i · (x_i - (w · x_i) · w)|²
        |w| = |b| = |a| = 1,   sum of a = 0

    A classifier learns whether two entities share a fact. It shapes the entities, and has no part in the score.
    The authors' code alternates it with SGD on the hinge loss, and rejects test pairs as its negatives, which
    leaks. Here both losses are added and trained with Adam, on one pair of each fact and one uniform negative.
    Their penalty on the sum of a becomes a constraint: under a penalty, all of a but one often shrink to zero.
    """

    revision = 1

    class Settings(shared.Settings):
        optimizer: shared.Optimizer = "adam"
        sampler: shared.Sampler = "filtered"
        loss: shared.Loss = "hinge"
        margin: shared.NonNegative = 0.5
        dim: shared.Size = 100
        lr: shared.Positive = 0.003
        negatives: shared.Size = 1
        batch_size: shared.Count = 1000
        relatedness: shared.NonNegative = 0.1  # the weight of the classifier's loss

    settings: Settings
    is_used: Tensor  # [relations, largest arity]

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings, nn.init.uniform_)
        self.classifier = nn.Sequential(nn.Linear(2 * settings.dim, 400), nn.ReLU(), nn.Linear(400, 1))
        self.register_buffer("is_used", torch.ones(shape.relations, shape.arity))

    def start_epoch(self, relation: Tensor, entities: Tensor) -> None:
        self.is_used[relation] = (entities != ABSENT).float()

    def relation_parts(self, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (normal, offset, weights), is_used = super().relation_parts(relation), self.is_used[relation]
        weights, arity = weights * is_used, is_used.sum(-1, keepdim=True)
        weights = weights - weights.sum(-1, keepdim=True) / arity * is_used * (arity > 1)
        return normalize(normal, dim=-1), normalize(offset, dim=-1), normalize(weights, dim=-1)

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        return -self.residual(relation, entities).square().sum(-1)

    def score_of(self, squared_length: Tensor) -> Tensor:
        return squared_length.neg_()

    def penalty(self, relation: Tensor, entities: Tensor) -> Tensor:
        normal, offset, _ = self.relation_parts(relation)
        present = entities != ABSENT
        shuffled = (torch.rand(entities.shape, device=self.device) + present).argsort(1, descending=True)
        first, second = entities.gather(1, shuffled[:, :2].expand(-1, 2)).unbind(1)
        pairs = torch.stack([first, second, first, torch.randint_like(first, self.shape.entities)], 1)
        related, unrelated = self.classifier(self.entities(pairs).view(len(pairs), 2, -1))[..., 0].unbind(1)
        of_pairs = self.settings.relatedness * (softplus(-related) + softplus(unrelated))
        return 0.001 * ((normal * offset).sum(1).square() - 0.01).relu() + of_pairs * (present.sum(1) > 1)
