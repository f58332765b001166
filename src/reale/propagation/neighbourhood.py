"""The facts near a query, up to a fixed amount. They are found by letting mass flow from the query's entities.

A training query's own fact is left out, and then nothing here, not even a degree, shows that it was ever there.
"""

from typing import NamedTuple

import numpy as np

from reale.data.facts import ABSENT
from reale.kernels.compiler import Array, compiled, inner
from reale.rules.atoms import WIDEST
from reale.rules.graph import GROUP_LIMIT, Graph, Links
from reale.rules.table import NONE

DAMPING = 0.5
SLOTS_FOR_A_GROUP_S_FACT = 40  # so that one entity's facts in one role take only a small part of the room
FIELDS = [("entity", np.int64), ("degree", np.int64), ("steps", np.int64), ("mass", float), ("is_open", bool)]
NODE = np.dtype(FIELDS, align=True)


class Neighbourhoods(NamedTuple):
    """Those of several queries, as one graph. Fact f has the slots from `fact_starts[f]` to `fact_starts[f + 1]`."""

    nodes: Array  # of NODE
    node_starts: Array  # [queries + 1]
    slot_nodes: Array
    slot_roles: Array
    fact_starts: Array

    def queries(self) -> Array:
        """Each node's."""
        return np.repeat(np.arange(len(self.node_starts) - 1), np.diff(self.node_starts))


class Search(NamedTuple):
    links: Links
    roles: Array  # by relation and position
    found: Neighbourhoods
    priority: Array  # by node: its mass for each fact that opening it would cost, or 0 once it is open
    node_of: Array  # by entity
    last_query: Array  # by fact: the last query whose neighbourhood has it
    used: Array  # how many nodes, slots and facts


@inner
def node_for(search: Search, entity: int, steps: int, left_out: int) -> int:
    if search.node_of[entity] == NONE:
        search.node_of[entity], search.priority[search.used[0]] = search.used[0], 0
        node = search.found.nodes[search.used[0]]
        node.entity, node.degree, node.steps, node.mass, node.is_open = (
            entity,
            search.links.degree[entity],
            steps,
            0,
            False,
        )
        for place in range(0 if left_out == NONE else search.links.arity[left_out]):
            node.degree -= search.links.entities[left_out, place] == entity
        search.used[0] += 1
    return search.node_of[entity]


@inner
def take_fact(search: Search, fact: int, query: int, left_out: int, steps: int, mass: float) -> None:
    links, found, used = search.links, search.found, search.used
    is_new, search.last_query[fact] = search.last_query[fact] != query, query
    for place in range(links.arity[fact]):
        index = node_for(search, links.entities[fact, place], steps, left_out)
        if is_new:
            found.slot_nodes[used[1]], found.slot_roles[used[1]] = index, search.roles[links.relation[fact], place]
            used[1] += 1
        node = found.nodes[index]
        if not node.is_open:
            node.mass += mass / max(1, links.arity[fact] - 1)
            node.steps = min(node.steps, steps)
            search.priority[index] = node.mass / node.degree
    used[2] += is_new
    found.fact_starts[used[2]] = used[1]


@inner
def open_node(search: Search, index: int, query: int, left_out: int, most_in_a_group: int, last_slot: int) -> None:
    """Take in an entity's facts. Its mass is divided among its roles, and then among each role's facts."""
    links, node = search.links, search.found.nodes[index]
    node.is_open, search.priority[index] = True, 0
    start, end, groups = links.starts[node.entity], links.starts[node.entity + 1], 0
    first = start
    while first < end:
        groups += links.group_sizes[first] > 1 or links.facts[first] != left_out
        first += min(links.group_sizes[first], GROUP_LIMIT)
    while start < end:
        size, taken = links.group_sizes[start], 0
        facts = links.facts[start : start + min(size, GROUP_LIMIT)]
        for fact in facts:
            size -= fact == left_out
        for fact in facts:
            if fact != left_out and taken < most_in_a_group and search.used[1] + links.arity[fact] <= last_slot:
                take_fact(search, fact, query, left_out, node.steps + 1, node.mass * DAMPING / (groups * size))
                taken += 1
        start += len(facts)


@compiled
def _explore(search: Search, known: Array, left_out: Array, room: int) -> None:
    nodes, used = search.found.nodes, search.used
    for query in range(len(known)):
        first, last_slot = used[0], used[1] + room
        for entity in known[query]:
            if entity != ABSENT:  # these come before all others, and the rarest first
                index = node_for(search, entity, 0, left_out[query])
                nodes[index].mass, search.priority[index] = 1, room + 1 / (1 + nodes[index].degree)
        while used[1] + WIDEST <= last_slot:
            best, highest = NONE, 0.0
            for index in range(first, used[0]):
                if search.priority[index] > highest:
                    best, highest = index, search.priority[index]
            if best == NONE:
                break
            open_node(search, best, query, left_out[query], room // SLOTS_FOR_A_GROUP_S_FACT, last_slot)
        for index in range(first, used[0]):
            search.node_of[nodes[index].entity] = NONE
        search.found.node_starts[query + 1] = used[0]


def explore(graph: Graph, roles: Array, known: Array, left_out: Array, room: int) -> Neighbourhoods:
    """`known` is [queries, positions], with the open one ABSENT. Each query gets `room` slots: entities in facts."""
    slots = len(known) * room
    starts, fact_starts = np.zeros(len(known) + 1, np.int64), np.zeros(slots + 1, np.int64)
    nodes, slot_nodes, slot_roles = np.empty(slots + known.size, NODE), *np.empty((2, slots), np.int64)
    node_of, last_query = (np.full(size, NONE, np.int32) for size in (graph.entity_count, len(graph)))
    found, used = Neighbourhoods(nodes, starts, slot_nodes, slot_roles, fact_starts), np.zeros(3, np.int64)
    _explore(Search(graph.links, roles, found, np.empty(len(nodes)), node_of, last_query, used), known, left_out, room)
    return Neighbourhoods(
        nodes[: used[0]], starts, slot_nodes[: used[1]], slot_roles[: used[1]], fact_starts[: used[2] + 1]
    )
