"""What the combiner is told about each candidate of a shortlist."""

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT, Facts
from reale.rules import evidence as e
from reale.rules import likeness
from reale.rules.graph import Graph

FEATURES = 46 + likeness.FEATURES
TINY = 1e-30


def describe(
    graph: Graph,
    queries: Facts,
    position: np.ndarray,
    candidates: np.ndarray,
    evidence: np.ndarray,
    logits: Tensor,
    answers: np.ndarray,
    alike: np.ndarray,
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
    return torch.cat([torch.stack(torch.broadcast_tensors(*columns), -1), *groups, torch.from_numpy(alike)], -1)
