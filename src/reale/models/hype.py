from typing import Self

import torch
from pydantic import model_validator
from torch import Tensor, nn

from reale import settings as shared
from reale.models.base import Shape
from reale.models.dot_product import FactorModel, Factors, product
from reale.models.layers import Dropout, Table, uniform


class HypE(FactorModel):
    """HypE, from Fatemi et al., "Knowledge Hypergraphs: Prediction Beyond Binary Relations" (2020).

        score(r(x_1, ..., x_n)) = sum of r ⊙ f_1(x_1) ⊙ ... ⊙ f_n(x_n),   f_i(x) = P · convolve(x, filters_i) + p

    Coordinates that the stride steps over are not stored. The authors' code draws every dropout mask anew for
    each corruption. Here only the candidate's is, so that f_i is applied to the query, once for all of them.
    """

    revision = 1

    class Settings(shared.Settings):
        filters: shared.Size = 6
        filter_length: shared.Size = 1
        stride: shared.Size = 2
        input_dropout: shared.Rate = 0.2
        dropout: shared.Rate = 0.2

        @model_validator(mode="after")
        def _filter_fits(self) -> Self:
            if self.filter_length > self.dim:
                raise ValueError(f"filter_length={self.filter_length} is larger than dim={self.dim}")
            return self

    settings: Settings

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        dim, length = settings.dim, settings.filter_length
        patches, self.step = (dim - length) // settings.stride + 1, min(settings.stride, length)
        stored = (patches - 1) * self.step + length
        self.entities = Table(shape.entities, stored, uniform((6 / (shape.entities + dim)) ** 0.5))
        self.relations = Table(shape.relations, dim, nn.init.xavier_uniform_)
        self.position_filters = nn.Parameter(uniform(7**-0.5)(torch.empty(shape.arity, settings.filters, length)))
        self.shared_filters = nn.Parameter(uniform(7**-0.5)(torch.empty(settings.filters, length)))
        self.projection = nn.Linear(settings.filters * patches, dim)
        self.candidate_dropout, self.dropout = Dropout(settings.input_dropout), Dropout(settings.dropout)

    def maps(self, arity: int) -> Tensor:
        """Convolution and projection as one matrix for each position: [positions, stored coordinates, dim]."""
        # With the filters' axis first, this is one matrix product, and its result needs no copy.
        projection = self.projection.weight.unflatten(1, (self.settings.filters, -1)).transpose(0, 1).contiguous()
        filters = self.position_filters[:arity] + self.shared_filters
        by_patch = torch.einsum("ifl,fdp->idpl", filters, projection).flatten(2).mT
        if self.step == self.settings.filter_length:
            return by_patch
        stored = torch.arange(self.entities.weight.shape[1], device=self.device)
        overlapping = stored.unfold(0, self.settings.filter_length, self.step).flatten()
        maps = by_patch.new_zeros(arity, len(stored), self.settings.dim)
        return maps.index_add(1, overlapping, by_patch)

    def factors(self, entities: Tensor, maps: Tensor) -> Tensor:
        return torch.einsum("...ip,ipd->...id", self.candidates(entities), maps) + self.projection.bias

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        factors = self.factors(entities, self.maps(entities.shape[-1]))
        return self.dropout(product(self.relations(relation), factors, entities)).sum(-1)

    def factorise(self, relation: Tensor, entities: Tensor) -> Factors:
        start = self.dropout(self.relations(relation))
        return Factors(start, self.candidates(entities), self.maps(entities.shape[-1]), self.projection.bias)
