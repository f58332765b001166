import torch
from torch import Tensor

from reale import settings as shared
from reale.models.base import Model, Shape, is_present
from reale.models.layers import Table, uniform


class BoxE(Model):
    """BoxE, from Abboud et al., "BoxE: A Box Embedding Model for Knowledge Base Completion" (2020).

        y_i = tanh(point(x_i) + sum over j ≠ i of bump(x_j))
        score(r(x_1, ..., x_n)) = -sum over i of |distance(y_i, box(r, i))|

    In each coordinate, the distance from the box's middle is divided by slope = width + 1 inside the box, and grows
    `slope` times as fast outside. Box shapes are bounded as on the authors' command line. The defaults are their
    uniform sampling for JF17K; `temperature` makes it self-adversarial.
    """

    revision = 1

    class Settings(shared.Settings):
        optimizer: shared.Optimizer = "adam"
        sampler: shared.Sampler = "fact"
        loss: shared.Loss = "logistic"
        margin: shared.NonNegative = 15
        lr: shared.Positive = 0.002
        negatives: shared.Size = 100
        batch_size: shared.Count = 1024
        validate_every: shared.Count = 100

    entity_tables = ("points", "bumps")
    relation_tables = ("centres", "shapes", "sizes")

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        small = uniform(0.5 / settings.dim**0.5)
        self.points = Table(shape.entities, settings.dim, small)
        self.bumps = Table(shape.entities, settings.dim, small)
        self.centres = Table(shape.relations, shape.arity * settings.dim, small)
        self.shapes = Table(shape.relations, shape.arity * settings.dim, small)
        self.sizes = Table(shape.relations, shape.arity, uniform(1))

    def boxes(self, relation: Tensor, arity: int) -> tuple[Tensor, Tensor]:
        """Middles and widths, each [..., arity, dim]."""
        rows = (table(relation) for table in (self.centres, self.shapes, self.sizes))
        centre, shape, size = (row.unflatten(-1, (self.shape.arity, -1))[..., :arity, :] for row in rows)
        logs = torch.log(shape.abs() + 1e-8)
        sides = (torch.nn.functional.elu(size) + 1) * torch.exp(logs / logs.abs().amax(-1, keepdim=True).clamp(min=1))
        low, high = torch.tanh(centre - sides / 2), torch.tanh(centre + sides / 2)
        return (low + high) / 2, high - low

    def unbounded_points(self, entities: Tensor) -> Tensor:
        """The arguments of tanh. An ABSENT position gets the others' bumps alone."""
        bumps = self.bumps(entities) * is_present(entities)
        return self.points(entities) * is_present(entities) + bumps.sum(-2, keepdim=True) - bumps

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        middle, width = self.boxes(relation, entities.shape[-1])
        gap, slope = (torch.tanh(self.unbounded_points(entities)) - middle).abs(), width + 1
        distance = gap / slope + (slope - 1 / slope) * torch.relu(gap - width / 2)
        return -(distance.norm(dim=-1, keepdim=True) * is_present(entities)).sum((-2, -1))
