"""One round of messages. Each entity of a fact hears all the others:

message(j) = sum over the facts of j, and their other slots i, of state(i) ⊙ leaving(role i) ⊙ arriving(role j)
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled
from reale.kernels.lanes import LANES, row, spread
from reale.propagation.neighbourhood import Neighbourhoods


def plain_messages(state: Tensor, leaving: Tensor, arriving: Tensor, graph: Neighbourhoods) -> Tensor:
    sizes, nodes, roles = map(torch.from_numpy, (np.diff(graph.fact_starts), graph.slot_nodes, graph.slot_roles))
    fact, said = torch.repeat_interleave(sizes), state[nodes] * leaving[roles]
    heard = said.new_zeros(len(sizes), said.shape[1]).index_add(0, fact, said)[fact] - said
    return torch.zeros_like(state).index_add(0, nodes, heard * arriving[roles])


@compiled
def _send(state: Array, leaving: Array, arriving: Array, graph: Neighbourhoods, messages: Array) -> None:
    nodes, roles = graph.slot_nodes, graph.slot_roles
    for fact in range(len(graph.fact_starts) - 1):
        slots = range(graph.fact_starts[fact], graph.fact_starts[fact + 1])
        for part in range(state.shape[1] // LANES):
            total = spread(0)
            for slot in slots:
                total += row(state, nodes[slot])[part] * row(leaving, roles[slot])[part]
            for slot in slots:
                heard = total - row(state, nodes[slot])[part] * row(leaving, roles[slot])[part]
                row(messages, nodes[slot])[part] += heard * row(arriving, roles[slot])[part]


@compiled
def _send_back(inputs: tuple[Array, ...], by_messages: Array, graph: Neighbourhoods, by: tuple[Array, ...]) -> None:
    (state, leaving, arriving), (by_state, by_leaving, by_arriving) = inputs, by
    for fact in range(len(graph.fact_starts) - 1):
        slots = range(graph.fact_starts[fact], graph.fact_starts[fact + 1])
        for part in range(state.shape[1] // LANES):
            total, by_total = spread(0), spread(0)
            for slot in slots:
                node, role = graph.slot_nodes[slot], graph.slot_roles[slot]
                total += row(state, node)[part] * row(leaving, role)[part]
                by_total += row(by_messages, node)[part] * row(arriving, role)[part]
            for slot in slots:
                node, role = graph.slot_nodes[slot], graph.slot_roles[slot]
                own, weight, by_message = row(state, node)[part], row(leaving, role)[part], row(by_messages, node)[part]
                by_said = by_total - by_message * row(arriving, role)[part]
                row(by_arriving, role)[part] += by_message * (total - own * weight)
                row(by_state, node)[part] += by_said * weight
                row(by_leaving, role)[part] += by_said * own


class Messages(torch.autograd.Function):
    """`plain_messages` in one pass. PyTorch's tensors start on a vector boundary, and these rows hold whole vectors."""

    @staticmethod
    def forward(context: Any, state: Tensor, leaving: Tensor, arriving: Tensor, graph: Neighbourhoods) -> Tensor:
        context.save_for_backward(state, leaving, arriving)
        context.graph, messages = graph, torch.zeros_like(state)
        _send(*_arrays(state, leaving, arriving), graph, messages.numpy())
        return messages

    @staticmethod
    def backward(context: Any, *by_messages: Tensor) -> tuple[Tensor | None, ...]:
        by_inputs = list(map(torch.zeros_like, inputs := context.saved_tensors))
        _send_back(_arrays(*inputs), *_arrays(*by_messages), context.graph, _arrays(*by_inputs))
        return *by_inputs, None


def _arrays(*tensors: Tensor) -> tuple[Array, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)
