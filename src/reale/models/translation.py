"""What m-TransH and RAE share: a relation projects its entities onto a hyperplane, and adds them up."""

import torch
from torch import Tensor

from reale.models.base import CandidateScorer, Model, is_present, opened
from reale.models.dot_product import dot_scorer
from reale.models.layers import Table


class TranslationModel(Model):
    """z = b + sum over i of a_i · (x_i - (w · x_i) · w), which is short for a true fact."""

    entities: Table
    relation_tables = ("normals", "offsets", "weights")

    def relation_parts(self, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """w [..., dim], b [..., dim] and a [..., largest arity]."""
        raise NotImplementedError

    def score_of(self, squared_length: Tensor) -> Tensor:
        """The score, from |z|². It may overwrite its argument."""
        raise NotImplementedError

    def residual(self, relation: Tensor, entities: Tensor) -> Tensor:
        w, b, a = self.relation_parts(relation)
        total = (a[..., : entities.shape[-1], None] * is_present(entities) * self.entities(entities)).sum(-2)
        return b + project(total, w)

    @torch.no_grad()
    def candidate_scorer(self) -> CandidateScorer:
        """With v for the known part of z, |z|² = |v|² + 2a·project(v)·x + a²|x|² - a²(2 - |w|²)(w·x)²."""
        x = self.entities.weight.detach()
        dots = dot_scorer(torch.cat([x, x.square().sum(1, keepdim=True)], 1))

        def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
            v, (w, _, a) = self.residual(relation, opened(entities, position)), self.relation_parts(relation)
            a = a.gather(1, position[:, None])
            squares = dots(torch.cat([2 * a * project(v, w), a * a], 1), v.square().sum(1))
            lengths = relation.unique_consecutive(return_counts=True)[1]
            normals = torch.nn.functional.pad(w[lengths.cumsum(0) - 1], (0, 1))
            along = dots(normals, normals.new_zeros(len(normals))).square_()
            weights = a * a * (w.square().sum(1, keepdim=True) - 2)
            for rows, weight, values in zip(
                squares.split(lengths.tolist()), weights.split(lengths.tolist()), along, strict=True
            ):
                rows.addcmul_(weight, values)
            return self.score_of(squares.clamp_(min=0))

        return score


def project(x: Tensor, w: Tensor) -> Tensor:
    return x - (x * w).sum(-1, keepdim=True) * w
