from torch import Tensor, nn

from reale import settings as shared
from reale.models.base import Shape, positions
from reale.models.dot_product import DotProductModel, Folded, product, products_of_others, without_offsets
from reale.models.layers import Dropout, Table


class MDistMult(DotProductModel):
    """m-DistMult, from Fatemi et al., "Knowledge Hypergraphs: Prediction Beyond Binary Relations" (2020).

        score(r(x_1, ..., x_n)) = sum of r ⊙ x_1 ⊙ ... ⊙ x_n

    The order of the entities does not matter, by design. Unlike the authors' code, which tests the last
    epoch and drops one negative at arity 6, every model here keeps its best epoch and all its negatives.
    """

    revision = 1

    class Settings(shared.Settings):
        lr: shared.Positive = 0.02
        dropout: shared.Rate = 0.2

    settings: Settings

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        tables = shape.arity if self.candidates_depend_on_position else 1
        self.entities = Table(tables * shape.entities, settings.dim, self.initialise)
        self.relations = Table(shape.relations, settings.dim)
        self.dropout = self.candidate_dropout = Dropout(settings.dropout)  # in a product, any factor may take it

    def initialise(self, weights: Tensor) -> None:
        for table in weights.split(self.shape.entities):
            nn.init.xavier_normal_(table)

    def factors(self, entities: Tensor) -> Tensor:
        """[..., positions] -> [..., positions, dim]"""
        return self.entities(self.rows(entities, positions(entities)))

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        return self.dropout(product(self.relations(relation), self.factors(entities), entities)).sum(-1)

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        return without_offsets(products_of_others(self.relations(relation), self.factors(entities), entities))
