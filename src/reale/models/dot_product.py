"""Models that compare a query with a candidate by a dot product, and those among them that are products."""

from collections.abc import Callable
from functools import cache, reduce
from typing import ClassVar

import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.errors import RealeError
from reale.kernels.dot import dot_products, in_blocks
from reale.kernels.lookups import LookupDots
from reale.models.base import Batch, CandidateScorer, Model, is_present
from reale.models.layers import Dropout, Table, lookup
from reale.settings import POOLED_LOSSES, Settings

Folded = tuple[Tensor, Tensor]


def dot_scorer(candidates: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """A function from queries [queries, width] and offsets [queries] to their scores [queries, candidates]."""
    if candidates.device.type != "cpu":
        return lambda queries, offsets: torch.addmm(offsets[:, None], queries, candidates.T)
    blocks, count = in_blocks(candidates.numpy()), len(candidates)
    return lambda queries, offsets: torch.from_numpy(dot_products(blocks, queries.numpy(), offsets.numpy())[:, :count])


class DotProductModel(Model):
    """A model whose score, seen from any position, is query · candidate + offset.

    That makes it fast to train and rank with no kernel of its own, and lets it use the softmax losses over
    shared negatives or all entities.
    """

    entities: Table
    candidate_dropout: Dropout
    candidates_depend_on_position: ClassVar[bool] = False  # then `entities` holds a table for each, in turn

    @classmethod
    def check(cls, settings: Settings) -> None:
        if cls.scores_queries and settings.loss not in POOLED_LOSSES:
            raise RealeError(f"{cls.__name__} scores queries, so its loss must be {' or '.join(POOLED_LOSSES)}")

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        """For each position, the relation and the other entities as a query and an offset.

        relation [facts], entities [facts, positions] -> [facts, positions, width], [facts, positions]
        """
        raise NotImplementedError

    def candidate_tables(self) -> list[Tensor]:
        """The tables whose rows, side by side, are the candidates."""
        return [self.entities.weight]

    def rows(self, entities: Tensor, position: Tensor | int) -> Tensor:
        return entities.clamp(min=0) + position * self.shape.entities * self.candidates_depend_on_position

    def candidates(self, entities: Tensor, position: Tensor | int = 0) -> Tensor:
        """[...] -> [..., width]"""
        rows = self.rows(entities, position)
        parts = [lookup(table, rows) for table in self.candidate_tables()]
        return self.candidate_dropout(torch.cat(parts, -1) if len(parts) > 1 else parts[0])

    def score_variants(self, batch: Batch) -> Tensor:
        queries, offsets = self.fold(batch.relation, batch.entities)
        offsets = offsets.gather(1, batch.position)
        if not self.runs_compiled:
            in_every_position = self.candidates(batch.replacement, batch.position) @ queries.mT
            return offsets + in_every_position.gather(2, batch.position[..., None])[..., 0]

        present, tables = batch.replacement != ABSENT, self.candidate_tables()
        query = (torch.arange(len(queries))[:, None] * queries.shape[1] + batch.position)[present]
        rows, rate = self.rows(batch.replacement, batch.position)[present], self.candidate_dropout.rate * self.training
        parts = zip(queries.flatten(0, 1).split([table.shape[1] for table in tables], 1), tables, strict=True)
        dots = reduce(torch.add, (LookupDots.apply(part, table, query, rows, float(rate)) for part, table in parts))
        return offsets + torch.zeros_like(offsets).masked_scatter(present, dots)

    def candidate_scorer(self) -> CandidateScorer:
        everyone = torch.arange(self.shape.entities, device=self.device)
        scorer_at = cache(lambda position: dot_scorer(self.candidates(everyone, position)))

        def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
            rows = torch.arange(len(relation), device=self.device)
            queries, offsets = (part[rows, position] for part in self.fold(relation, entities))
            if not self.candidates_depend_on_position:
                return scorer_at(0)(queries, offsets)
            places, counts = position.unique_consecutive(return_counts=True)
            if len(places) == 1:
                return scorer_at(int(places))(queries, offsets)
            runs = zip(places.tolist(), queries.split(counts.tolist()), offsets.split(counts.tolist()), strict=True)
            return torch.cat([scorer_at(place)(*run) for place, *run in runs])

        return score


def product(relation: Tensor, factors: Tensor, entities: Tensor) -> Tensor:
    """relation [..., width] times the factors [..., positions, width] of the entities that are present."""
    for factor in torch.where(is_present(entities), factors, 1).unbind(-2):
        relation = relation * factor
    return relation


def products_of_others(relation: Tensor, factors: Tensor, entities: Tensor) -> Tensor:
    """`product` with each position left out in turn: [facts, positions, width]."""
    columns = torch.where(is_present(entities), factors, 1).unbind(1)
    return torch.stack(
        [a * b for a, b in zip(*around(relation, columns, torch.ones_like(relation), torch.mul), strict=True)], 1
    )


def around(
    first: Tensor, middle: tuple[Tensor, ...], last: Tensor, multiply: Callable[[Tensor, Tensor], Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """For each of `middle`, the product of all that comes before it, and of all that comes after."""
    before, after = [first], [last]
    for early, late in zip(middle[:-1], middle[:0:-1], strict=True):
        before.append(multiply(before[-1], early))
        after.append(multiply(late, after[-1]))
    return before, after[::-1]


def without_offsets(queries: Tensor) -> Folded:
    return queries, queries.new_zeros(queries.shape[:-1])
