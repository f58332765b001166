"""The bytes that a GPU's step moves and the operations that it launches, as the entities grow. It needs no card.

    python benchmarks/step_cost.py

It counts the step before it is compiled, which then fuses most operations. `gpu.py` counts launches on a card.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from reale.backends.cuda import CudaBackend
from reale.backends.tensor_step import TensorStep
from reale.models.base import Shape
from reale.registry import PAPER_MODELS, model_class, model_title
from reale.runs.doctor import made_up_facts

aten = torch.ops.aten
ENTITIES = 30_000, 300_000
# These touch only the indexed rows of their first argument, and as many bytes as in their other tensors.
BY_ROWS = aten.index_select, aten.index, aten.index_add_, aten.index_put_, aten.searchsorted


class Counter(TorchDispatchMode):
    launches = bytes = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        if not function.is_view and function.overloadpacket not in (aten.new_empty, aten._unsafe_view):
            tensors = list(filter(torch.is_tensor, tree_leaves((arguments, result))))
            if function.overloadpacket in BY_ROWS:
                tensors = 2 * [tensor for tensor in tensors if tensor is not arguments[0]]
            self.launches, self.bytes = self.launches + 1, self.bytes + sum(tensor.nbytes for tensor in tensors)
        return result


def cost(key, entities):
    (facts, vocabulary), kind = made_up_facts(2048, entities), model_class(key)
    step = TensorStep(CudaBackend(kind(Shape.of(vocabulary), kind.Settings())), facts)
    batch = step.sample_batch()
    with step.collecting(), Counter() as counter:
        step.train_batch(batch)
    return f"{counter.launches} | {counter.bytes / 1e6:,.0f}"


if __name__ == "__main__":
    print("| Model | Optimiser |", *(f"Operations, {count:,} entities | MB |" for count in ENTITIES))
    print("| --- " * (2 + 2 * len(ENTITIES)) + "|")
    for key in [*PAPER_MODELS, "rolenet"]:
        costs = (cost(key, count) for count in ENTITIES)
        print("|", " | ".join([model_title(key), model_class(key).Settings().optimizer, *costs]), "|", flush=True)
