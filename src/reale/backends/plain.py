"""The plain back end: a model's definition as it stands, on any device. The others are tested against it."""

from collections.abc import Callable
from functools import partial
from types import EllipsisType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.backends.counting import Scorer, count_in_tensors
from reale.backends.devices import room_on
from reale.backends.fast import dot_product
from reale.backends.optimizers import Optimizer, TorchOptimizer
from reale.data.facts import Facts
from reale.kernels.softmax import EXCLUDED
from reale.models.base import Model


class Backend:
    count = staticmethod(count_in_tensors)
    optimizer: Callable[[Model], Optimizer] = TorchOptimizer

    def __init__(self, model: Model) -> None:
        self.model = model
        self.score_variants = self.operation("score_variants", Model.score_variants)
        self.fold = self.operation("fold", lambda model, *facts: model.fold(*facts))

    def operation(self, name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        """This back end's way to do something with the model."""
        return partial(plain, self.model)

    def wanted(self, is_filled: Tensor) -> Tensor | EllipsisType:
        """The positions to compute. With all of them, shapes stay fixed, as a CUDA graph needs."""
        return ...

    def trimmed(self, entities: Tensor) -> Tensor:
        return entities

    def rival_log_sums(self, queries: Tensor, answer: Tensor, pool: Tensor, candidates: Tensor, bias: Tensor) -> Tensor:
        """For each query, the logsumexp of its scores for the sorted `pool`, where its answer is not a rival."""
        return (queries @ candidates.T + bias).masked_fill_(pool == answer[..., None], EXCLUDED).logsumexp(-1)

    @torch.no_grad()
    def scorer(self) -> Scorer:
        model = self.model.eval()
        in_tiles = partial(Model.candidate_scorer, values_at_once=room_on(model.device).tile_values)
        is_folded = getattr(model, "scores_queries", False)
        score_tensors = self.operation("candidate_scorer", dot_product.candidate_scorer if is_folded else in_tiles)()

        @torch.no_grad()
        def score(queries: Facts, position: np.ndarray) -> Tensor:
            arrays = queries.relation, queries.trimmed().entities, position
            return score_tensors(*(torch.tensor(array, device=model.device).long() for array in arrays))

        return Scorer(score, model.shape.entities, model.device, self.count)
