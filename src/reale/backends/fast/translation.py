"""For any translation model: every candidate's squared length, from two dot products.

With v for the known part of z, |z|² = |v|² + 2a·project(v)·x + a²|x|² - a²(2 - |w|²)(w·x)².
"""

import torch
from torch import Tensor

from reale.backends.fast.dot_product import DotScorer, matrix_product
from reale.models.base import CandidateScorer, opened
from reale.models.translation import TranslationModel, project


def candidate_scorer(model: TranslationModel, dot_scorer: DotScorer = matrix_product) -> CandidateScorer:
    vectors = model.entities.weight.detach()
    dots = dot_scorer(torch.cat([vectors, vectors.square().sum(1, keepdim=True)], 1))

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        known = model.residual(relation, opened(entities, position))
        normal, _, weights = model.relation_parts(relation)
        weight = weights.gather(1, position[:, None])
        squares = dots(torch.cat([2 * weight * project(known, normal), weight * weight], 1), known.square().sum(1))
        runs = relation.unique_consecutive(return_counts=True)[1]
        normals = torch.nn.functional.pad(normal[runs.cumsum(0) - 1], (0, 1))
        along = dots(normals, normals.new_zeros(len(normals))).square_()
        factors = weight * weight * (normal.square().sum(1, keepdim=True) - 2)
        for rows, factor, values in zip(squares.split(runs.tolist()), factors.split(runs.tolist()), along, strict=True):
            rows.addcmul_(factor, values)
        return model.score_of(squares.clamp_(min=0))

    return score
