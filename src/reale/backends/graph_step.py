"""On a GPU, launching a step's small kernels takes longer than running them. A CUDA graph launches them as one."""

import warnings

import numpy as np
import torch
from torch import Tensor

from reale.backends.plain import Backend
from reale.backends.traced_step import TracedStep
from reale.data.facts import Facts
from reale.models.base import Batch

MOST_BATCHES, MOST_DRAWS = 32, 2**21  # in a graph. Its negatives are drawn at once


class GraphStep(TracedStep):
    def __init__(self, backend: Backend, facts: Facts) -> None:
        super().__init__(backend, facts)
        self.stream, self.memory = torch.cuda.Stream(self.model.device), torch.cuda.graph_pool_handle()
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}  # by their number of facts

    def train_epoch(self, random: np.random.Generator) -> float:
        self.stream.wait_stream(torch.cuda.current_stream(self.model.device))
        with torch.cuda.device(self.model.device), torch.cuda.stream(self.stream):
            return super().train_epoch(random)

    def try_out(self, batch: Batch) -> None:
        """This also lets CUDA's libraries set themselves up, which a graph cannot record."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                super().try_out(batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        if waits := [warning for warning in caught if "called a synchronizing" in str(warning.message)]:
            self.give_up_fixing(f"it waits for the card at {waits[0].filename}:{waits[0].lineno}")

    @property
    def facts_at_once(self) -> int:
        if self.compiled is None:
            return self.batch_size
        draws = self.batch_size * self.model.shape.arity * (1 + self.sampler.negatives)
        return self.batch_size * int(np.clip(MOST_DRAWS // draws, 1, MOST_BATCHES))

    def train_rows(self, rows: Tensor) -> None:
        if not self.is_fixed:
            return super().train_rows(rows)
        if len(rows) not in self.graphs:
            graph, recorded = torch.cuda.CUDAGraph(), rows.clone()
            with torch.cuda.graph(graph, self.memory, self.stream, capture_error_mode="thread_local"):
                facts = self.relation[recorded], self.entities[recorded]
                for batch in self.sampler.draw_several(*facts, self.batch_size):
                    self.train_batch(batch)
            self.graphs[len(rows)] = graph, recorded
        graph, recorded = self.graphs[len(rows)]
        recorded.copy_(rows)
        graph.replay()
