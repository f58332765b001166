"""What the combiner is told about each candidate of a shortlist."""

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT, Facts
from reale.rules import likeness
from reale.rules.evidence import BEST, BEST_SHARE, RUNNER_UP, STRENGTH, SUPPORT, TIMES, TOTAL, TOTAL_SHARE
from reale.rules.graph import Graph
from reale.rules.table import PATH, PLAIN

FEATURES = 46 + likeness.FEATURES
TINY = 1e-30


def describe(
    graph: Graph,
    queries: Facts,
    position: np.ndarray,
    candidates: np.ndarray,
    evidence: np.ndarray,
    logits: Tensor,
    prior: Tensor,
    answers: np.ndarray,  # how many each query has
    alike: np.ndarray,
) -> Tensor:
    """Features from the training facts alone. `logits` and `prior` are the embedding's scores and their softmax."""
    role = graph.schema.role_at(queries.relation, position)[:, None]
    is_known = (queries.entities != ABSENT) & (np.arange(queries.entities.shape[1]) != position[:, None])
    known_roles = graph.schema.role_at(queries.relation[:, None], np.arange(queries.entities.shape[1]))
    known_filled = np.where(is_known, graph.times_filled(known_roles, queries.entities), 1e4)
    known_degree = np.where(is_known, graph.degree[queries.entities], 1e4)
    seen = role.clip(max=len(graph.role_sizes) - 1)
    filled = graph.times_filled(role, candidates)
    rarest = known_degree.min(1, keepdims=True), known_filled.min(1, keepdims=True)
    counts = filled, graph.degree[candidates], answers[:, None], graph.role_sizes[seen], *rarest
    is_in_query = ((candidates[..., None] == queries.entities[:, None]) & is_known[:, None]).any(2)
    place = np.log1p(np.arange(candidates.shape[1])) / 2
    plain = is_in_query, filled > 0, graph.novelty[seen], np.log(queries.arity[:, None]), place

    sums = torch.from_numpy(evidence)
    chances = sums[..., [*range(BEST, BEST + 4), STRENGTH, RUNNER_UP, BEST_SHARE, TOTAL_SHARE]]
    strength, prior = sums[..., STRENGTH], prior.clamp(min=TINY)
    top, totals = strength.amax(1, keepdim=True), (sums[..., TOTAL + PLAIN], sums[..., TOTAL + PATH])
    columns = [torch.tensor(values, dtype=torch.float32) for values in [*(np.log1p(n) / 3 for n in counts), *plain]]
    columns += [prior, prior.log().clamp(min=-30) / 5, logits.clamp(-30, 30) / 5]
    columns += [prior.amax(1, keepdim=True), prior.sum(1, keepdim=True)]
    columns += [top, strength / (top + 1e-4), strength / (strength.sum(1, keepdim=True) + 1e-4)]
    columns += [total / (total.amax(1, keepdim=True) + 1e-4) for total in totals]
    columns += [sums[..., SUPPORT].log1p() / 3]
    groups = chances.clamp(max=2), (chances * 1000).log1p() / 4, sums[..., TOTAL : TIMES + 4].log1p()
    return torch.cat([torch.stack(torch.broadcast_tensors(*columns), -1), *groups, torch.from_numpy(alike)], -1)
