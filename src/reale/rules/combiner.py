"""A small network that ranks a shortlist again, from the embedding's and the rules' evidence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from reale.kernels.dot import linear
from reale.rules.features import FEATURES

HIDDEN, EPOCHS, BATCH_SIZE, LR, WEIGHT_DECAY = 64, 6, 128, 0.005, 0.05
ROLE_SCALE = 0.3  # of a role's own output weights
HALF_TRUST = 300  # in queries. A role with few would learn their noise
EXCLUDED = -1e4


class Shortlists(NamedTuple):
    role: Tensor  # [queries]
    start: Tensor  # [queries, size]: the score without the network
    features: Tensor  # [queries, size, FEATURES]

    def select(self, rows: Tensor) -> "Shortlists":
        return Shortlists(*(tensor[rows] for tensor in self))


class Combiner(nn.Module):
    """It adds to the plain combination, and starts by adding nothing. Each role adjusts its first and last layer."""

    mean: Tensor
    deviation: Tensor
    trust: Tensor

    def __init__(self, roles: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.last, self.roles = nn.Parameter(torch.zeros(HIDDEN)), nn.Parameter(torch.zeros(roles, 2 * HIDDEN))
        self.register_buffer("mean", torch.zeros(FEATURES))
        self.register_buffer("deviation", torch.ones(FEATURES))
        self.register_buffer("trust", torch.zeros(roles, 1))

    def forward(self, lists: Shortlists) -> Tensor:
        shift, last = (self.roles.index_select(0, lists.role) * self.trust[lists.role])[:, None].chunk(2, -1)
        standard = (lists.features - self.mean).div_(self.deviation)
        hidden = (linear(standard, self.first.weight) + (self.first.bias + shift)).relu_()
        hidden = (linear(hidden, self.second.weight) + self.second.bias).relu_()
        return lists.start + (hidden * (self.last + ROLE_SCALE * last)).sum(-1)

    def fit(self, lists: Shortlists, is_answer: Tensor) -> None:
        """Each row has an answer."""
        sample = lists.features[:: 1 + len(is_answer) // 2000].flatten(0, 1).float()
        self.mean, self.deviation = sample.mean(0), sample.std(0, correction=0) + 0.01
        counts = torch.bincount(lists.role, minlength=len(self.trust))[:, None]
        self.trust = counts / (counts + HALF_TRUST)
        batches = -(-len(is_answer) // BATCH_SIZE)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LR, EPOCHS * batches)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(is_answer)).tensor_split(batches):
                optimizer.zero_grad()
                _loss(self(lists.select(rows)), is_answer[rows]).backward()
                optimizer.step()
                schedule.step()

    @torch.no_grad()
    def withdraw_unless_better(self, lists: Shortlists, is_answer: Tensor) -> None:
        """Add nothing again, if these other queries have a lower loss without it."""
        gain = sum(
            (_loss(lists.start[rows], is_answer[rows]) - _loss(self(lists.select(rows)), is_answer[rows])).item()
            for rows in torch.arange(len(is_answer)).split(BATCH_SIZE)
        )
        if not gain >= 0:
            self.last.zero_()
            self.roles.zero_()


def _loss(scores: Tensor, is_answer: Tensor) -> Tensor:
    rivals = scores.masked_fill(is_answer, EXCLUDED).logsumexp(1, keepdim=True)
    weights = is_answer / is_answer.sum(1, keepdim=True).sqrt()
    return (nn.functional.softplus(rivals - scores) * weights).sum()
