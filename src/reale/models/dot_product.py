"""Models that compare a query with a candidate by a dot product, and those among them that are products."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.models.base import Model, is_present
from reale.models.layers import Dropout, Table, lookup

Folded = tuple[Tensor, Tensor]


class DotProductModel(Model):
    """A model whose score, seen from any position, is query · candidate + offset.

    That makes it fast to train and rank with no kernel of its own, and lets it use the softmax losses over
    shared negatives or all entities.
    """

    entities: Table
    candidate_dropout: Dropout
    candidates_depend_on_position: ClassVar[bool] = False  # then `entities` holds a table for each, in turn
    scores_queries: ClassVar[bool] = False  # if so, `fold` is the definition, and `forward` a summary

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        """For each position, the relation and the other entities as a query and an offset.

        relation [facts], entities [facts, positions] -> [facts, positions, width], [facts, positions]
        """
        raise NotImplementedError

    def candidate_tables(self) -> list[Tensor]:
        """The tables whose rows, side by side, are the candidates."""
        return [self.entities.weight]

    def rows(self, entities: Tensor, position: Tensor | int) -> Tensor:
        """Where these entities are in the tables. `ABSENT` stays so."""
        if not self.candidates_depend_on_position:
            return entities
        return torch.where(entities == ABSENT, ABSENT, entities + position * self.shape.entities)

    def candidates(self, entities: Tensor, position: Tensor | int = 0) -> Tensor:
        """[...] -> [..., width]"""
        rows = self.rows(entities, position)
        parts = [lookup(table, rows) for table in self.candidate_tables()]
        return self.candidate_dropout(torch.cat(parts, -1) if len(parts) > 1 else parts[0])


class QueryModel(DotProductModel):
    """A model whose score depends on which position is open. A whole fact's is the mean over its positions."""

    scores_queries = True

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        relation, rows = relation.expand(entities.shape[:-1]).flatten(), entities.flatten(0, -2)
        scores = (self.fold(relation, rows)[0] * self.candidates(rows) * is_present(rows)).sum((1, 2))
        return (scores / is_present(rows).sum((1, 2))).view(entities.shape[:-1])


class Factors(NamedTuple):
    """A batch whose scores are the sum of start ⊙ f_1 ⊙ ... ⊙ f_n, where f_i = vectors_i · maps_i + bias.

    With a `rank`, start and each f_i hold a square matrix instead, and a score is the trace of their product.
    """

    start: Tensor  # [facts, dim]
    vectors: Tensor  # [facts, positions, width]
    maps: Tensor  # [positions, or 1 for all of them, width, dim]
    bias: Tensor | None = None  # [dim]
    rank: int = 0


class FactorModel(DotProductModel):
    """A model that multiplies an affine map of each entity. Its `fold` follows from that."""

    def factorise(self, relation: Tensor, entities: Tensor) -> Factors:
        raise NotImplementedError

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        start, vectors, maps, bias, rank = self.factorise(relation, entities)
        factors = torch.einsum("niw,iwd->nid", vectors, maps) + (0 if bias is None else bias)
        if rank:
            one, square = torch.eye(rank, device=self.device), (rank, rank)
            matrices = torch.where(is_present(entities)[..., None], factors.unflatten(-1, square), one).unbind(1)
            sides = products_around(start.unflatten(-1, square), matrices, one, torch.matmul)
            others = torch.stack([after @ before for before, after in sides], 1).mT.flatten(2)
        else:
            others = products_of_others(start, factors, entities)
        queries = torch.einsum("nid,iwd->niw", others, maps)
        return without_offsets(queries) if bias is None else (queries, others @ bias)


def product(relation: Tensor, factors: Tensor, entities: Tensor) -> Tensor:
    """relation [..., width] times the factors [..., positions, width] of the entities that are present."""
    for factor in torch.where(is_present(entities), factors, 1).unbind(-2):
        relation = relation * factor
    return relation


def products_of_others(relation: Tensor, factors: Tensor, entities: Tensor) -> Tensor:
    """`product` with each position left out in turn: [facts, positions, width]."""
    columns = torch.where(is_present(entities), factors, 1).unbind(1)
    sides = products_around(relation, columns, torch.ones_like(relation), torch.mul)
    return torch.stack([before * after for before, after in sides], 1)


def products_around(
    first: Tensor, middle: tuple[Tensor, ...], last: Tensor, multiply: Callable[[Tensor, Tensor], Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """For each of `middle`, the product of all that comes before it, and of all that comes after."""
    before, after = [first], [last]
    for early, late in zip(middle[:-1], middle[:0:-1], strict=True):
        before.append(multiply(before[-1], early))
        after.append(multiply(late, after[-1]))
    return list(zip(before, after[::-1], strict=True))


def without_offsets(queries: Tensor) -> Folded:
    return queries, queries.new_zeros(queries.shape[:-1])
