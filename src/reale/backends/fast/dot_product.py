"""For any model that compares by a dot product: a query is folded once for all its candidates."""

from collections.abc import Callable
from functools import cache, reduce

import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.kernels.lookups import LookupDots
from reale.models.base import Batch, CandidateScorer
from reale.models.dot_product import DotProductModel

DotScorer = Callable[[Tensor], Callable[[Tensor, Tensor], Tensor]]
"""candidates [candidates, width] -> (queries [queries, width], offsets [queries]) -> [queries, candidates]"""


def matrix_product(candidates: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda queries, offsets: torch.addmm(offsets[:, None], queries, candidates.T)


def score_variants(model: DotProductModel, batch: Batch) -> Tensor:
    queries, offsets = model.fold(batch.relation, batch.entities)
    in_every_position = model.candidates(batch.replacement, batch.position) @ queries.mT
    return offsets.gather(1, batch.position) + in_every_position.gather(2, batch.position[..., None])[..., 0]


def score_filled_variants(model: DotProductModel, batch: Batch) -> Tensor:
    """The same on the CPU, without the padding or a copy of any candidate."""
    queries, offsets = model.fold(batch.relation, batch.entities)
    offsets, present, tables = offsets.gather(1, batch.position), batch.replacement != ABSENT, model.candidate_tables()
    query = (torch.arange(len(queries))[:, None] * queries.shape[1] + batch.position)[present]
    rows, rate = model.rows(batch.replacement, batch.position)[present], model.candidate_dropout.rate * model.training
    parts = zip(queries.flatten(0, 1).split([table.shape[1] for table in tables], 1), tables, strict=True)
    dots = reduce(torch.add, (LookupDots.apply(part, table, query, rows, float(rate)) for part, table in parts))
    return offsets + torch.zeros_like(offsets).masked_scatter(present, dots)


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
