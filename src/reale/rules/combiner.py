"""A small network that ranks a shortlist again, from the embedding's and the rules' evidence."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from reale.kernels.dot import linear
from reale.rules.features import FEATURES

HIDDEN, EPOCHS, BATCH_SIZE, LR = 64, 6, 128, 0.005
ADAMW: dict[str, Any] = {
    "beta2": 0.999,
    "weight_decay": 0.05,
    "eps": 1e-8,
    "fused": True,
    "amsgrad": False,
    "maximize": False,
}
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

    def __init__(self, roles: int, features: int = FEATURES) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(features, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.last, self.roles = nn.Parameter(torch.zeros(HIDDEN)), nn.Parameter(torch.zeros(roles, 2 * HIDDEN))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.register_buffer("trust", torch.zeros(roles, 1))

    def forward(self, lists: Shortlists) -> Tensor:
        shift, last = (nn.functional.embedding(lists.role, self.roles) * self.trust[lists.role])[:, None].chunk(2, -1)
        standard = (lists.features - self.mean).div_(self.deviation)
        hidden = (linear(standard, self.first.weight) + (self.first.bias + shift)).relu_()
        hidden = (linear(hidden, self.second.weight) + self.second.bias).relu_()
        return lists.start + (hidden * (self.last + ROLE_SCALE * last)).sum(-1)

    def fit(self, lists: Shortlists, is_answer: Tensor) -> None:
        """Each row has an answer."""
        self.withdraw()
        sample = lists.features[:: 1 + len(is_answer) // 2000].flatten(0, 1).float()
        self.mean, self.deviation = sample.mean(0), sample.std(0, correction=0) + 0.01
        counts = torch.bincount(lists.role, minlength=len(self.trust))[:, None]
        self.trust = counts / (counts + HALF_TRUST)
        batches = -(-len(is_answer) // BATCH_SIZE)
        # PyTorch's optimiser classes take longer to import than small data takes to fit, so this calls its function.
        weights = list[Tensor](self.parameters())
        rounds = (torch.randperm(len(is_answer)).to(is_answer.device) for _ in range(EPOCHS))
        means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        steps = [weight.new_zeros(()) for weight in weights]
        for step, rows in enumerate(rows for order in rounds for rows in order.tensor_split(batches)):
            gradients = list(torch.autograd.grad(_loss(self(lists.select(rows)), is_answer[rows]), weights))
            lr, beta1 = _one_cycle(step, EPOCHS * batches)
            with torch.no_grad():
                adamw(
                    weights,
                    [part.contiguous() for part in gradients],
                    means,
                    squares,
                    [],
                    steps,
                    lr=lr,
                    beta1=beta1,
                    **ADAMW,
                )

    @torch.no_grad()
    def withdraw_unless_better(self, lists: Shortlists, is_answer: Tensor) -> None:
        """Add nothing again, if these other queries have a lower loss without it."""
        gain = sum(
            (_loss(lists.start[rows], is_answer[rows]) - _loss(self(lists.select(rows)), is_answer[rows])).item()
            for rows in torch.arange(len(is_answer)).split(BATCH_SIZE)
        )
        if not gain >= 0:
            self.withdraw()

    @torch.no_grad()
    def withdraw(self) -> None:
        self.last.zero_()
        self.roles.zero_()


def _one_cycle(step: int, steps: int) -> tuple[float, float]:
    """The rate rises for three tenths of the steps and then falls, along cosines. The momentum does the opposite."""
    peak = 0.3 * steps - 1
    share = step / peak if step <= peak else (step - peak) / (steps - 1 - peak)
    ends = [(LR / 25, LR), (0.95, 0.85)] if step <= peak else [(LR, LR / 25 / 1e4), (0.85, 0.95)]
    lr, momentum = (end + (start - end) / 2 * (math.cos(math.pi * share) + 1) for start, end in ends)
    return lr, momentum


def _loss(scores: Tensor, is_answer: Tensor) -> Tensor:
    rivals = scores.masked_fill(is_answer, EXCLUDED).logsumexp(1, keepdim=True)
    weights = is_answer / is_answer.sum(1, keepdim=True).sqrt()
    return (nn.functional.softplus(rivals - scores) * weights).sum()
