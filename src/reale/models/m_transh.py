from torch import Tensor

from reale import settings as shared
from reale.models.base import Shape
from reale.models.layers import Dropout
from reale.models.translation import TranslationModel


class MTransH(TranslationModel):
    """m-TransH, from Wen et al., "On the Representation and Embedding of Knowledge Bases Beyond Binary
    Relations" (2016).

        score(r(x_1, ..., x_n)) = -|b + sum over i of a_i · (x_i - (w · x_i) · w)|

    This is the variant in HypE's code, which Table 2 appears to report: the length is not squared, nothing is
    constrained after the start, and the loss is a softmax. `RAE` follows the original's recipe.
    """

    revision = 1

    class Settings(shared.Settings):
        lr: shared.Positive = 0.06
        dropout: shared.Rate = 0.2

    settings: Settings

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings, lambda weights: weights.normal_(std=(2 / (shape.relations + 2)) ** 0.5))
        self.dropout = Dropout(settings.dropout)

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        return -self.dropout(self.residual(relation, entities)).norm(dim=-1)

    def score_of(self, squared_length: Tensor) -> Tensor:
        return squared_length.sqrt_().neg_()
