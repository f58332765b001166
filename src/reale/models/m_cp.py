import torch
from torch import Tensor

from reale import settings as shared
from reale.models.m_distmult import MDistMult


class MCP(MDistMult):
    """m-CP, from Fatemi et al., "Knowledge Hypergraphs: Prediction Beyond Binary Relations" (2020).

        score(r(x_1, ..., x_n)) = sum of r ⊙ x_1[1] ⊙ ... ⊙ x_n[n]

    An entity has a vector for each position. The dimension is 34, about 200 / 6, as in the authors' command.
    """

    revision = 1

    class Settings(MDistMult.Settings):
        dim: shared.Size = 34

    candidates_depend_on_position = True

    def entity_vectors(self) -> Tensor:
        return torch.cat(self.entities.weight.split(self.shape.entities), 1)
