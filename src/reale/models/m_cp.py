import torch
from torch import Tensor, nn

from reale import settings as shared
from reale.models.layers import Table
from reale.models.m_distmult import MDistMult
from reale.training.fused_step import FusedForm


class MCP(MDistMult):
    """m-CP, from Fatemi et al., "Knowledge Hypergraphs: Prediction Beyond Binary Relations" (2020).

        score(r(x_1, ..., x_n)) = sum of r ⊙ x_1[1] ⊙ ... ⊙ x_n[n]

    An entity has a vector for each position. The dimension is 34, about 200 / 6, as in the authors' command.
    """

    class Settings(MDistMult.Settings):
        dim: shared.Size = 34

    candidates_depend_on_position = True

    def entity_table(self) -> Table:
        def initialise(weights: Tensor) -> None:
            for table in weights.split(self.shape.entities):
                nn.init.xavier_normal_(table)

        return Table(self.shape.arity * self.shape.entities, self.settings.dim, initialise)

    def entity_vectors(self) -> Tensor:
        return torch.cat(self.entities.weight.split(self.shape.entities), 1)

    def fused_form(self) -> FusedForm:
        return super().fused_form()._replace(rows_between_positions=self.shape.entities)
