"""The step for any model on any device: a sampler, a loss, autograd and an optimiser."""

import numpy as np
import torch
from torch import Tensor

from reale.backends.losses import fact_losses
from reale.backends.plain import Backend
from reale.backends.sampling import Sampler
from reale.data.facts import Facts
from reale.models.base import Batch

WARM_UP_BATCHES = 3  # CUDA's libraries set themselves up on first use, which a graph cannot record


class TensorStep:
    def __init__(self, backend: Backend, facts: Facts) -> None:
        self.backend, self.model = backend, (model := backend.model)
        self.relation = torch.tensor(facts.relation, device=model.device).long()
        self.entities = torch.tensor(facts.entities, device=model.device).long()
        self.sampler = Sampler(self.relation, self.entities, model.shape, model.settings)
        self.optimizer = backend.optimizer(model)
        self.loss = torch.zeros((), device=model.device)

    def train_epoch(self, random: np.random.Generator) -> float:
        """The sum of the facts' losses."""
        torch.manual_seed(int(random.integers(2**63)))
        with torch.no_grad():
            self.model.start_epoch(self.relation, self.entities)
        self.loss.zero_()
        order = torch.randperm(len(self.relation), device=self.model.device)
        with self.optimizer.collecting():
            for rows in order.split(self.model.settings.batch_size):
                self.train_rows(rows)
        return self.loss.item()

    def train_rows(self, rows: Tensor) -> None:
        self.train_batch(self.sampler.draw(self.relation[rows], self.backend.trimmed(self.entities[rows])))

    def train_batch(self, batch: Batch) -> None:
        losses = fact_losses(self.backend, batch)
        losses.mean().backward()
        self.optimizer.step()
        self.loss += losses.detach().sum()

    def publish(self) -> None:
        """Nothing to do, since this step trains the model's own parameters."""

    def state(self) -> list[Tensor]:
        """What a checkpoint needs besides the model. Writing to these tensors restores it."""
        return self.optimizer.state()


class GraphStep(TensorStep):
    """On a GPU, launching a step's small kernels takes longer than running them. A CUDA graph launches them as one."""

    def __init__(self, backend: Backend, facts: Facts) -> None:
        super().__init__(backend, facts)
        model = self.model
        self.rows = torch.zeros(min(len(facts), model.settings.batch_size), dtype=torch.long, device=model.device)
        self.stream = torch.cuda.Stream(model.device)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.warm_ups = 0

    def train_epoch(self, random: np.random.Generator) -> float:
        self.stream.wait_stream(torch.cuda.current_stream(self.model.device))
        with torch.cuda.device(self.model.device), torch.cuda.stream(self.stream):
            return super().train_epoch(random)

    def train_rows(self, rows: Tensor) -> None:
        if len(rows) < len(self.rows) or self.warm_ups < WARM_UP_BATCHES:
            self.warm_ups += 1
            return super().train_rows(rows)
        self.rows.copy_(rows)
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                super().train_rows(self.rows)
        self.graph.replay()
