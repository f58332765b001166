"""The step for any model on any device: a loss, autograd and an optimiser."""

from collections.abc import Iterator

import torch

from reale.data.facts import ABSENT
from reale.models.base import Batch, Model
from reale.training.losses import fact_losses
from reale.training.optimizer import CompiledOptimizer, TorchOptimizer
from reale.training.sampling import Sample


def batches(sample: Sample, size: int, device: torch.device | str = "cpu") -> Iterator[Batch]:
    """The sample's batches, each no wider than its largest fact needs."""
    position, replacement = sample.variants()
    for first in range(0, len(position), size):
        rows = slice(first, first + size)
        facts, variants = sample.facts[rows], (replacement[rows] != ABSENT).any(axis=0).sum()
        arrays = (
            facts.relation,
            facts.entities[:, : facts.arity.max()],
            position[rows, :variants],
            replacement[rows, :variants],
        )
        yield Batch(*(torch.tensor(array, dtype=torch.long, device=device) for array in arrays))


class TensorStep:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.optimizer = CompiledOptimizer(model) if model.runs_compiled else TorchOptimizer(model)

    def train(self, sample: Sample) -> float:
        model = self.model
        torch.manual_seed(sample.key)
        loss = torch.zeros((), device=model.device)
        with self.optimizer.collecting():
            for batch in batches(sample, model.settings.batch_size, model.device):
                losses = fact_losses(model, batch)
                losses.mean().backward()
                self.optimizer.step()
                loss += losses.detach().sum()
        return loss.item()

    def publish(self) -> None:
        """Nothing to do, since this step trains the model's own parameters."""
