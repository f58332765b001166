"""The step for any model on any device: a sampler, a loss, autograd and an optimiser."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor

from reale.backends.losses import fact_losses
from reale.backends.plain import Backend
from reale.backends.sampling import Sampler
from reale.data.facts import ABSENT, Facts
from reale.models.base import Batch


class TensorStep:
    def __init__(self, backend: Backend, facts: Facts) -> None:
        self.backend, self.model = backend, (model := backend.model)
        self.relation = torch.tensor(facts.relation, device=model.device).long()
        self.entities = torch.tensor(facts.entities, device=model.device).long()
        self.sampler = Sampler(self.relation, self.entities, model.shape, model.settings, backend.wanted)
        self.optimizer = backend.optimizer(model)
        self.batch_size = min(len(facts), model.settings.batch_size)
        self.loss = torch.zeros((), device=model.device)

    def train_epoch(self, random: np.random.Generator) -> float:
        """The sum of the facts' losses."""
        torch.manual_seed(int(random.integers(2**63)))
        self.start_epoch()
        self.loss.zero_()
        with self.collecting():
            for rows in self.shuffled().split(self.facts_at_once):
                self.train_rows(rows)
        return self.loss.item()

    def shuffled(self) -> Tensor:
        order = torch.randperm(len(self.relation), device=self.model.device)
        if self.model.shape.shared_roles is None:
            return order
        # One statement with many qualifiers would widen a whole batch, so a batch has statements of like length.
        whole, rest = order.tensor_split([len(order) - len(order) % self.batch_size])
        batches = whole[(self.entities != ABSENT).sum(1)[whole].argsort(stable=True)].view(-1, self.batch_size)
        return torch.cat([batches[torch.randperm(len(batches), device=order.device)].flatten(), rest])

    def start_epoch(self) -> None:
        with torch.no_grad():
            self.model.start_epoch(self.relation, self.entities)

    @property
    def facts_at_once(self) -> int:
        return self.batch_size

    def collecting(self) -> AbstractContextManager[None]:
        """The block in which to train on rows or batches."""
        return self.optimizer.collecting()

    def train_rows(self, rows: Tensor) -> None:
        self.train_batch(self.sampler.draw(self.relation[rows], self.backend.trimmed(self.entities[rows])))

    def train_batch(self, batch: Batch) -> None:
        losses = fact_losses(self.backend, batch)
        self.optimizer.descend(losses.mean())
        self.loss += losses.detach().sum()

    def sample_batch(self, seed: int = 0) -> Batch:
        torch.manual_seed(seed)
        rows = torch.randint(len(self.relation), (self.batch_size,), device=self.model.device)
        return self.sampler.draw(self.relation[rows], self.entities[rows])

    def publish(self) -> None:
        """Nothing to do, since this step trains the model's own parameters."""

    def state(self) -> list[Tensor]:
        """What a checkpoint needs besides the model. Writing to these tensors restores it."""
        return self.optimizer.state()
