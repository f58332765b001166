import torch
from torch import Tensor

from reale import settings as shared
from reale.models.dot_product import Folded
from reale.models.m_distmult import MDistMult


class HSimplE(MDistMult):
    """HSimplE, from Fatemi et al., "Knowledge Hypergraphs: Prediction Beyond Binary Relations" (2020).

        score(r(x_0, ..., x_n-1)) = sum of r ⊙ rotate(x_0, 0) ⊙ ... ⊙ rotate(x_i, floor(i · dim / A)) ⊙ ...

    A is 6, as in the authors' code, or the largest arity if that is more. Their rate of 0.01 and dropout of 0.2 leave
    small data undertrained: validation MRR is .684 on FB-AUTO and .363 on JF17K, against .715 and .361 with ours.
    """

    revision = 1

    class Settings(MDistMult.Settings):
        dropout: shared.Rate = 0.4

    @property
    def rotations(self) -> int:
        return max(6, self.shape.arity)

    def rotate(self, vectors: Tensor, direction: int) -> Tensor:
        """Each position of [..., positions, dim] by its own amount: left for direction 1, right for -1."""
        shifts = (i * self.settings.dim // self.rotations for i in range(vectors.shape[-2]))
        pairs = zip(vectors.unbind(-2), shifts, strict=True)
        return torch.stack([vector.roll(-direction * shift, -1) for vector, shift in pairs], -2)

    def factors(self, entities: Tensor) -> Tensor:
        return self.rotate(self.entities(entities), 1)

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        queries, offsets = super().fold(relation, entities)
        return self.rotate(queries, -1), offsets
