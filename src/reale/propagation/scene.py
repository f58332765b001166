"""Some queries with their neighbourhoods, as the network is given them."""

import numpy as np

from reale.data.facts import ABSENT, Facts
from reale.propagation.neighbourhood import explore
from reale.rules.graph import Graph
from reale.rules.table import NONE

NODE_FEATURES = 5


class Scene:
    def __init__(
        self,
        graph: Graph,
        roles: np.ndarray,
        queries: Facts,
        position: np.ndarray,
        room: int,
        own: np.ndarray | None = None,
    ) -> None:
        """For training queries, `own` gives their facts' numbers in the graph, and those are left out."""
        self.graph, self.queries, self.position, self.is_training = graph, queries, position, own is not None
        self.numbers, known = np.arange(len(queries)), queries.entities.astype(np.int64)
        known[self.numbers, position] = ABSENT
        self.found = explore(graph, roles, known, np.full(len(queries), NONE) if own is None else own, room)
        self.query, self.entity = self.found.queries(), self.found.nodes["entity"].copy()
        keys = self.query * graph.entity_count + self.entity
        self.order = np.r_[np.argsort(keys), NONE]
        self.keys = np.r_[keys[self.order[:-1]], np.iinfo(np.int64).max]

        query, place = np.nonzero(known != ABSENT)
        self.role, self.known_roles = roles[queries.relation, position], roles[queries.relation[query], place]
        self.known_nodes = self.node_of(query, known[query, place])

    def node_of(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """NONE for an entity outside the query's neighbourhood."""
        places = np.searchsorted(self.keys, wanted := query * self.graph.entity_count + entity)
        return np.where(self.keys[places] == wanted, self.order[places], NONE)

    def own_answers(self) -> np.ndarray:
        return self.node_of(self.numbers, self.queries.entities[self.numbers, self.position])

    def other_answers(self) -> np.ndarray:
        """The nodes that are known to answer their query, but for a training query's own."""
        query, entity = self.graph.answers(self.queries, self.position)
        nodes = self.node_of(query, entity)
        return nodes[(nodes != NONE) & (nodes != (self.own_answers()[query] if self.is_training else NONE))]

    def features(self) -> np.ndarray:
        """[nodes, NODE_FEATURES], each of about unit size."""
        nodes, role = self.found.nodes, self.graph.schema.role_at(self.queries.relation, self.position)
        filled = self.graph.times_filled(role[self.query], self.entity)
        if self.is_training:
            answers = self.own_answers()
            filled[answers[answers != NONE]] -= 1
        closeness = np.log(nodes["mass"] + 1e-7) / 3 + 2
        columns = np.log1p(nodes["degree"]) - 1.5, np.log1p(filled), filled > 0, closeness, nodes["is_open"]
        return np.stack(columns, 1, dtype=np.float32)
