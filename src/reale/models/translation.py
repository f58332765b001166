"""What m-TransH and RAE share: a relation projects its entities onto a hyperplane, and adds them up."""

from collections.abc import Callable

from torch import Tensor

from reale.models.base import Model, Shape, is_present
from reale.models.layers import Table, unit_rows
from reale.settings import Settings


class TranslationModel(Model):
    """z = b + sum over i of a_i · (x_i - (w · x_i) · w), which is short for a true fact."""

    relation_tables = ("normals", "offsets", "weights")

    def __init__(self, shape: Shape, settings: Settings, initialise_weights: Callable[[Tensor], Tensor]) -> None:
        super().__init__(shape, settings)
        self.entities = Table(shape.entities, settings.dim, unit_rows)
        self.normals = Table(shape.relations, settings.dim, unit_rows)
        self.offsets = Table(shape.relations, settings.dim, unit_rows)
        self.weights = Table(shape.relations, shape.arity, initialise_weights)

    def relation_parts(self, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The hyperplane's normal w [..., dim], the offset b [..., dim] and the weights a [..., largest arity]."""
        return self.normals(relation), self.offsets(relation), self.weights(relation)

    def score_of(self, squared_length: Tensor) -> Tensor:
        """The score, from |z|². It may overwrite its argument."""
        raise NotImplementedError

    def residual(self, relation: Tensor, entities: Tensor) -> Tensor:
        normal, offset, weights = self.relation_parts(relation)
        total = (weights[..., : entities.shape[-1], None] * is_present(entities) * self.entities(entities)).sum(-2)
        return offset + project(total, normal)


def project(vectors: Tensor, normal: Tensor) -> Tensor:
    return vectors - (vectors * normal).sum(-1, keepdim=True) * normal
