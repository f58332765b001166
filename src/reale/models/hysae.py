import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from reale import settings as shared
from reale.data.facts import ABSENT
from reale.models.base import Shape
from reale.models.dot_product import Folded, QueryModel, without_offsets
from reale.models.layers import Dropout, Table

CHANNELS, POOLED = 8, 4


class HySAE(QueryModel):
    """Li and others, "HySAE: An Efficient Semantic-Enhanced Representation Learning Model for Knowledge Hypergraph
    Link Prediction" (2025), in its form with two convolutions.

        stack = batch norm of [r, and x_j + position(j) for each known j], each folded into a square image
        features = mix · pool(near filters * stack) + (1 − mix) · pool(dilated filters * stack)
        score(x in the open position) = (features · W + c) · x + bias(x)

    Each arity has its own filters, and `pool` takes the largest of four channels. The authors' filters of even size
    lose a row, which a further linear layer restores; here the padding keeps it. They also add the open position's
    vector to each candidate, which changes no rank. Rivals are sampled and weights averaged, as for RAM.
    """

    revision = 1

    class Settings(shared.Settings):
        dim: shared.Size = 400
        optimizer: shared.Optimizer = "adam"
        lr: shared.Positive = 0.002
        batch_size: shared.Count = 64
        loss: shared.Loss = "shared_softmax"
        averaging: bool = True
        epochs: shared.Count = 500
        validate_every: shared.Count = 10
        patience: shared.Count = 30
        near_size: shared.Size = 6
        dilated_size: shared.Size = 5
        dilation: shared.Size = 4
        mix: Annotated[float, Field(ge=0, le=1)] = 0.4
        input_dropout: shared.Rate = 0.8
        feature_dropout: shared.Rate = 0.3
        dropout: shared.Rate = 0.2

    settings: Settings

    def __init__(self, shape: Shape, settings: Settings) -> None:
        super().__init__(shape, settings)
        dim, arities = settings.dim, range(1, shape.arity + 1)
        self.height = max(side for side in range(1, math.isqrt(dim) + 1) if dim % side == 0)
        self.entities = Table(shape.entities, dim + 1, nn.init.xavier_uniform_)  # the last column is the bias
        self.relations = Table(shape.relations, dim, nn.init.xavier_uniform_)
        self.positions = Table(shape.arity, dim, nn.init.xavier_uniform_)
        self.norm, self.output = nn.BatchNorm2d(1), nn.Linear(dim * CHANNELS // POOLED, dim)
        self.near = nn.ModuleList(Filters(arity, settings.near_size, 1) for arity in arities)
        self.dilated = nn.ModuleList(Filters(arity, settings.dilated_size, settings.dilation) for arity in arities)
        self.input_dropout, self.feature_dropout = Dropout(settings.input_dropout), Dropout(settings.feature_dropout)
        self.dropout, self.candidate_dropout = Dropout(settings.dropout), Dropout(0)

    def fold(self, relation: Tensor, entities: Tensor) -> Folded:
        arities, queries = (
            (entities != ABSENT).sum(1),
            self.output.weight.new_ones(*entities.shape, self.settings.dim + 1),
        )
        for arity in arities.unique().tolist():
            rows = (arities == arity).nonzero()[:, 0]
            queries[rows, :arity, :-1] = self.queries_of(relation[rows], entities[rows, :arity])
        return without_offsets(queries)

    def queries_of(self, relation: Tensor, entities: Tensor) -> Tensor:
        """For facts of one arity: [facts, positions, dim]."""
        (facts, arity), mix = entities.shape, self.settings.mix
        placed = self.entities(entities)[..., :-1] + self.positions.weight[:arity]
        layers = torch.cat([self.relations(relation)[:, None], placed], 1)
        known = [layer for opened in range(1, arity + 1) for layer in range(arity + 1) if layer != opened]
        stacks = self.input_dropout(layers.index_select(1, entities.new_tensor(known)))
        stacks = self.norm(stacks[:, None]).view(facts * arity, arity, self.height, -1)
        near, dilated = (self.feature_dropout(filters[arity - 1](stacks)) for filters in (self.near, self.dilated))
        return self.output(self.dropout(torch.lerp(dilated, near, mix))).view(facts, arity, -1)


class Filters(nn.Conv2d):
    def __init__(self, layers: int, size: int, dilation: int) -> None:
        super().__init__(layers, CHANNELS, size, padding=dilation * (size // 2), dilation=dilation)

    def forward(self, stacks: Tensor) -> Tensor:
        """[queries, layers, height, width] -> [queries, features]"""
        maps = super().forward(stacks)[..., : stacks.shape[2], : stacks.shape[3]]
        return maps.unflatten(1, (-1, POOLED)).amax(2).flatten(1)
