"""The step for any model on any device: its plain definition, autograd and PyTorch's Adagrad."""

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.models.base import Model
from reale.training.sampling import Sample


def softmax_losses(model: Model, relation: Tensor, choices: Tensor) -> Tensor:
    """The paper's loss: one softmax over each fact and all its corruptions.

    relation [facts], choices [facts, positions, 1 + negatives] padded with ABSENT -> [facts]
    """
    entities, replacements = choices[:, None, :, 0], choices[:, :, 1:]
    positions = torch.arange(choices.shape[1], device=choices.device)
    is_replaced = positions.repeat_interleave(replacements.shape[2])[:, None] == positions
    corruptions = torch.where(is_replaced, replacements.flatten(1)[:, :, None], entities)
    scores = model(relation[:, None], torch.cat([entities, corruptions], dim=1))
    rivals = scores[:, 1:].masked_fill(replacements.flatten(1) == ABSENT, -torch.inf)
    return torch.logaddexp(scores[:, 0], rivals.logsumexp(1)) - scores[:, 0]


def padded(sample: Sample) -> tuple[Tensor, Tensor]:
    """A sample's relations, and its choices as [facts, positions, 1 + negatives]."""
    arity = np.diff(sample.starts)
    choices = np.full((len(arity), arity.max(), sample.choices.shape[1]), ABSENT)
    choices[np.arange(arity.max()) < arity[:, None]] = sample.choices
    return torch.from_numpy(sample.relation).long(), torch.from_numpy(choices)


class TensorStep:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.optimizer = torch.optim.Adagrad(model.parameters(), lr=model.settings.lr)

    def train(self, sample: Sample) -> float:
        torch.manual_seed(sample.key)
        size, device = self.model.settings.batch_size, self.model.device
        relation, choices = (tensor.to(device).split(size) for tensor in padded(sample))
        loss = torch.zeros((), dtype=torch.float32, device=device)
        for batch in zip(relation, choices, strict=True):
            self.optimizer.zero_grad()
            losses = softmax_losses(self.model, *batch)
            losses.mean().backward()
            self.optimizer.step()
            loss += losses.detach().sum()
        return loss.item()

    def publish(self) -> None:
        """Nothing to do, since this step trains the model's own parameters."""
