"""A small network that ranks a shortlist again, from the embedding's and the rules' evidence."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reale.data.facts import ABSENT, Facts
from reale.rules import evidence as e
from reale.rules.graph import Graph

FEATURES = 46
HIDDEN, EPOCHS, PATIENCE, BATCH_SIZE, LR = 64, 30, 4, 128, 0.003
TINY = 1e-30


class Shortlists(NamedTuple):
    candidates: Tensor  # [queries, size]
    start: Tensor  # [queries, size]: the score without the network
    features: Tensor  # [queries, size, FEATURES]


def describe(
    graph: Graph,
    queries: Facts,
    position: np.ndarray,
    candidates: np.ndarray,
    evidence: np.ndarray,
    logits: Tensor,
    answers: np.ndarray,
) -> Tensor:
    """Features from the training facts alone. `logits` are the shortlists', `answers` how many each query has."""
    role = graph.roles(queries.relation, position)[:, None]
    is_known = (queries.entities != ABSENT) & (np.arange(queries.entities.shape[1]) != position[:, None])
    known_roles = role - position[:, None] + np.arange(queries.entities.shape[1])
    known_filled = np.where(is_known, graph.times_filled(known_roles, queries.entities), 1e4)
    known_degree = np.where(is_known, graph.degree[queries.entities], 1e4)
    seen = role.clip(max=len(graph.role_sizes) - 1)
    filled = graph.times_filled(role, candidates)
    counts = (
        filled,
        graph.degree[candidates],
        answers[:, None],
        graph.role_sizes[seen],
        known_degree.min(1, keepdims=True),
        known_filled.min(1, keepdims=True),
    )
    is_in_query = ((candidates[..., None] == queries.entities[:, None]) & is_known[:, None]).any(2)
    plain = (
        is_in_query,
        filled > 0,
        graph.novelty[seen],
        np.log(queries.arity[:, None]),
        np.log1p(np.arange(candidates.shape[1])) / 2,
    )

    sums = torch.from_numpy(evidence)
    chances = sums[..., [*range(e.BEST, e.BEST + 4), e.STRENGTH, e.RUNNER_UP, e.BEST_SHARE, e.TOTAL_SHARE]]
    strength, prior = sums[..., e.STRENGTH], sums[..., e.PRIOR].clamp(min=TINY)
    columns = [
        *(torch.tensor(np.log1p(values) / 3, dtype=torch.float32) for values in counts),
        *(torch.tensor(values, dtype=torch.float32) for values in plain),
        prior,
        prior.log().clamp(min=-30) / 5,
        logits.clamp(-30, 30) / 5,
        prior.amax(1, keepdim=True),
        prior.sum(1, keepdim=True),
        strength.amax(1, keepdim=True),
        strength / (strength.amax(1, keepdim=True) + 1e-4),
        strength / (strength.sum(1, keepdim=True) + 1e-4),
        sums[..., e.TOTAL] / (sums[..., e.TOTAL].amax(1, keepdim=True) + 1e-4),
        sums[..., e.TOTAL + 3] / (sums[..., e.TOTAL + 3].amax(1, keepdim=True) + 1e-4),
        sums[..., e.SUPPORT].log1p() / 3,
    ]
    groups = chances.clamp(max=2), (chances * 1000).log1p() / 4, sums[..., e.TOTAL : e.TIMES + 4].log1p()
    return torch.cat([torch.stack(torch.broadcast_tensors(*columns), -1), *groups], -1)


class Combiner(nn.Sequential):
    """It adds to the plain combination, and starts by adding nothing."""

    def __init__(self) -> None:
        last = nn.Linear(HIDDEN, 1, bias=False)
        nn.init.zeros_(last.weight)
        super().__init__(nn.Linear(FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), last)

    def scores(self, start: Tensor, features: Tensor) -> Tensor:
        return start + self(features)[..., 0]

    def fit(self, start: Tensor, features: Tensor, is_answer: Tensor) -> None:
        """Each row has an answer. A fifth of the rows decides when to stop, which may be before the first step."""
        stopping, fitting = torch.randperm(len(start)).tensor_split([len(start) // 5])

        def loss(rows: Tensor) -> Tensor:
            scores = self.scores(start[rows], features[rows])
            rivals = scores.masked_fill(is_answer[rows], -1e4).logsumexp(1, keepdim=True)
            weights = is_answer[rows] / is_answer[rows].sum(1, keepdim=True).sqrt().clamp(min=1)
            return (nn.functional.softplus(rivals - scores) * weights).sum()

        @torch.no_grad()
        def held_out_loss() -> float:
            return sum(loss(rows).item() for rows in stopping.split(BATCH_SIZE))

        optimizer = torch.optim.AdamW(self.parameters(), LR, weight_decay=0.05, fused=True)
        best, lowest, stalled = copy.deepcopy(self.state_dict()), held_out_loss(), 0
        for _ in range(EPOCHS):
            for rows in fitting[torch.randperm(len(fitting))].split(BATCH_SIZE):
                optimizer.zero_grad()
                loss(rows).backward()
                optimizer.step()
            if (latest := held_out_loss()) < lowest:
                best, lowest = copy.deepcopy(self.state_dict()), latest
            elif (stalled := stalled + 1) == PATIENCE:
                break
            else:
                optimizer.param_groups[0]["lr"] /= 2
        self.load_state_dict(best)
