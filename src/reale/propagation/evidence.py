"""Training the network on the training facts, each without itself, and telling the hybrid what it finds."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from reale.data.facts import Facts
from reale.models.base import Shape
from reale.propagation.network import Network
from reale.propagation.scene import Scene
from reale.rules.graph import Graph
from reale.rules.table import NONE

FEATURES = 6
BATCH_SIZE, LR, ROLE_LR, WARM_UP, MOST_PASSES = 32, 0.005, 0.015, 0.1, 3
FEWEST_FACTS, SAMPLED_QUERIES, FAR_STEPS, LEAST_FAR_SHARE = 2000, 1000, 4, 0.04


class Budget(NamedTuple):
    room: int  # slots in a neighbourhood
    rounds: int
    queries: int  # to train on


BUDGETS = {"normal": Budget(1200, 5, 30_000), "high": Budget(2400, 6, 120_000)}


def training_scene(graph: Graph, roles: np.ndarray, slots: np.ndarray, room: int) -> Scene:
    """`slots` is [queries, 2]: a fact and a position."""
    return Scene(graph, roles, graph.facts[slots[:, 0]].trimmed(), slots[:, 1], room, slots[:, 0].copy())


def far_share(graph: Graph, shape: Shape) -> float:
    """Of training queries, the share whose answer is found only several steps away.

    Rules reach two steps, and the embedding and likeness cover three. Where few answers lie further out, messages add
    nothing, and so are not worth their time.
    """
    if len(graph) < FEWEST_FACTS:
        return 0
    slots = np.random.default_rng(0).permutation(np.c_[graph.slots()[:2]])[:SAMPLED_QUERIES]
    scene = training_scene(graph, shape.role_rows().numpy(), slots, BUDGETS["normal"].room)
    answers = scene.own_answers()
    return np.count_nonzero(scene.found.nodes["steps"][answers[answers != NONE]] >= FAR_STEPS) / len(slots)


class Reached(NamedTuple):
    """What the messages say about some queries."""

    scene: Scene
    chances: Tensor  # by node
    beyond: Tensor  # by query

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scene.query, self.scene.entity

    def describe(self, candidates: np.ndarray) -> Tensor:
        """[queries, size] -> [queries, size, FEATURES]"""
        node = torch.from_numpy(self.scene.node_of(self.scene.numbers[:, None], candidates))
        mass = torch.from_numpy(np.r_[self.scene.found.nodes["mass"], 0]).float()[node]
        chance, beyond = torch.cat([self.chances, torch.zeros(1)])[node], self.beyond[:, None].expand_as(node)
        logs = [(value + 1e-6).log() / 4 for value in (chance, mass)]
        return torch.stack([(node != NONE).float(), chance, chance / (chance.amax(1, True) + 1e-6), beyond, *logs], -1)


class Propagation:
    """It runs on the CPU, as the rules do."""

    def __init__(self, shape: Shape, effort: str) -> None:
        self.roles, self.budget = shape.role_rows().numpy(), BUDGETS[effort]
        self.network = Network(shape.role_count, self.budget.rounds)

    def fit(self, graph: Graph, seed: int, shows_progress: bool = False) -> None:
        network, random = self.network, np.random.default_rng(seed)
        slots = np.c_[graph.slots()[:2]]
        slots = np.concatenate([random.permutation(slots)[: self.budget.queries] for _ in range(MOST_PASSES)])
        batches = np.array_split(slots := slots[: self.budget.queries], len(slots) // BATCH_SIZE)
        shared = [weights for weights in network.parameters() if weights is not network.roles]
        optimizer = torch.optim.Adam([{"params": [network.roles]}, {"params": shared}], fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, [ROLE_LR, LR], len(batches), pct_start=WARM_UP, anneal_strategy="linear"
        )
        for batch in tqdm(batches, "passing messages", leave=False, disable=None if shows_progress else True):
            scene = training_scene(graph, self.roles, batch, self.budget.room)
            (inside, beyond), answers = network(scene), torch.from_numpy(scene.own_answers())
            optimizer.zero_grad()
            (-(inside[answers[answers != NONE]].sum() + beyond[answers == NONE].sum()) / len(batch)).backward()
            torch.nn.utils.clip_grad_norm_(shared, 1)
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def reach(self, graph: Graph, queries: Facts, position: np.ndarray) -> Reached:
        scene = Scene(graph, self.roles, queries, position, self.budget.room)
        return Reached(scene, *(logs.exp() for logs in self.network(scene)))
