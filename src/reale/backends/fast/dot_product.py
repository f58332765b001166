"""For any model that compares by a dot product: a query is folded once for all its candidates."""

from collections.abc import Callable
from functools import cache, reduce

import torch
from torch import Tensor

from reale.kernels.lookups import LookupDots
from reale.models.base import Batch, CandidateScorer
from reale.models.dot_product import DotProductModel, Folded

DotScorer = Callable[[Tensor], Callable[[Tensor, Tensor], Tensor]]
"""candidates [candidates, width] -> (queries [queries, width], offsets [queries]) -> [queries, candidates]"""


def matrix_product(candidates: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda queries, offsets: torch.addmm(offsets[:, None], queries, candidates.T)


def score_variants(model: DotProductModel, batch: Batch) -> Tensor:
    queries, offsets = model.fold(batch.relation, batch.entities)
    in_every_position = model.candidates(batch.replacement, batch.position) @ queries.mT
    return offsets.gather(1, batch.position) + in_every_position.gather(2, batch.position[..., None])[..., 0]


def own_fold(model: DotProductModel, relation: Tensor, entities: Tensor) -> Folded:
    return model.fold(relation, entities)


def score_filled_variants(model: DotProductModel, batch: Batch, fold: Callable[..., Folded] = own_fold) -> Tensor:
    """The same on the CPU, without the padding or a copy of any candidate."""
    (queries, offsets), tables = fold(model, batch.relation, batch.entities), model.candidate_tables()
    rows, rate = model.rows(batch.replacement, batch.position), float(model.candidate_dropout.rate * model.training)
    parts = queries.split([table.shape[1] for table in tables], -1) if len(tables) > 1 else [queries]
    dots = (
        LookupDots.apply(part, table, batch.position, rows, rate) for part, table in zip(parts, tables, strict=True)
    )
    return reduce(torch.add, dots, offsets.gather(1, batch.position))


def candidate_scorer(model: DotProductModel, dot_scorer: DotScorer = matrix_product) -> CandidateScorer:
    everyone = torch.arange(model.shape.entities, device=model.device)
    scorer_at = cache(lambda position: dot_scorer(model.candidates(everyone, position)))

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        rows = torch.arange(len(relation), device=model.device)
        queries, offsets = (part[rows, position] for part in model.fold(relation, entities))
        if not model.candidates_depend_on_position:
            return scorer_at(0)(queries, offsets)
        places, counts = position.unique_consecutive(return_counts=True)
        if len(places) == 1:
            return scorer_at(int(places))(queries, offsets)
        runs = zip(places.tolist(), queries.split(counts.tolist()), offsets.split(counts.tolist()), strict=True)
        return torch.cat([scorer_at(place)(*run) for place, *run in runs])

    return score
