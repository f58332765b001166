from torch import Tensor

from reale import settings as shared
from reale.models.base import Shape
from reale.models.fast import transh_training
from reale.models.layers import Dropout, Table, unit_rows
from reale.models.translation import TranslationModel
from reale.training.fused_step import FusedForm


class MTransH(TranslationModel):
    """m-TransH, from Wen et al., "On the Representation and Embedding of Knowledge Bases Beyond Binary
    Relations" (2016).

        score(r(x_1, ..., x_n)) = -|b + sum over i of a_i · (x_i - (w · x_i) · w)|

    This is the variant in HypE's code, which Table 2 appears to report: the length is not squared, nothing is
    constrained after the start, and the loss is a softmax. `RAE` follows the original's recipe.
    """

    class Settings(shared.Settings):
        lr: shared.Positive = 0.06
        dropout: shared.Rate = 0.2

    settings: Settings

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        self.entities = Table(shape.entities, settings.dim, unit_rows)
        self.normals = Table(shape.relations, settings.dim, unit_rows)
        self.offsets = Table(shape.relations, settings.dim, unit_rows)
        self.weights = Table(shape.relations, shape.arity, lambda a: a.normal_(std=(2 / (shape.relations + 2)) ** 0.5))
        self.dropout = Dropout(settings.dropout)

    def relation_parts(self, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.normals(relation), self.offsets(relation), self.weights(relation)

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        return -self.dropout(self.residual(relation, entities)).norm(dim=-1)

    def score_of(self, squared_length: Tensor) -> Tensor:
        return squared_length.sqrt_().neg_()

    def fused_form(self) -> FusedForm:
        return transh_training.fused_form(self)
