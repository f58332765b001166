from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale import settings as shared
from reale.data.facts import ABSENT, Dataset, Facts
from reale.errors import RealeError
from reale.models.base import CandidateScorer, Model, Shape
from reale.rules import mining
from reale.rules.evidence import RuleSet
from reale.rules.graph import Graph, spans

QUERIES_AT_ONCE = 64
TRAINING_FACT = 2.0  # more than any rule gives


class Rules(Model):
    """Weighted rules of relational algebra, mined from the training facts. It has no gradient steps.

        score(x at position i) = the best confidence + a tenth of the second best + a tenth of x's share of that role

    The score depends on which position is open. A whole fact's is the mean over its positions.
    """

    class Settings(shared.Settings):
        paths: bool = True  # joins that pass through an entity outside the query

    settings: Any
    scores_queries = True
    facts: Tensor
    rules: Tensor

    def __init__(self, shape: Shape, settings: shared.Settings) -> None:
        super().__init__(shape, settings)
        self.register_buffer("facts", torch.zeros(0, 1 + shape.arity, dtype=torch.int32))
        self.register_buffer("rules", torch.zeros(0, mining.COLUMNS, dtype=torch.int64))
        self.register_load_state_dict_pre_hook(_make_room)

    def gradient_part(self) -> Model | None:
        return None

    def complete(self, dataset: Dataset) -> Facts | None:
        train = dataset.splits["train"]
        graph = Graph(train, self.shape.entities)
        rules = mining.mine(graph, self.settings.paths)
        self.facts, self.rules = (
            torch.tensor(array, device=self.device) for array in (np.c_[train.relation, train.entities], rules)
        )
        self.rule_set = RuleSet(graph, rules, self.settings.paths)
        return dataset.splits.get("valid")

    @cached_property
    def rule_set(self) -> RuleSet:
        facts = self.facts.cpu().numpy()
        if not len(facts) or facts.min() < ABSENT or facts[:, 1:].max() >= self.shape.entities:  # kernels trust them
            raise RealeError("the model's facts are missing or damaged")
        return RuleSet(
            Graph(Facts(facts[:, 0], facts[:, 1:]), self.shape.entities), self.rules.cpu().numpy(), self.settings.paths
        )

    def as_queries(
        self, relation: Tensor, entities: Tensor, position: Tensor
    ) -> tuple[Facts, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The queries as arrays, and the places in their scores of the answers that are training facts."""
        graph, queries, opened = (
            self.rule_set.graph,
            Facts(relation.cpu().numpy(), entities.cpu().numpy()),
            position.cpu().numpy(),
        )
        index, query = spans(*graph.answer_spans(queries, opened))
        return queries, opened, (query, graph.answers[index])

    def candidate_scorer(self) -> CandidateScorer:
        rule_set, graph = self.rule_set, self.rule_set.graph
        last_resort = (1e-9 * (1 + graph.degree)).astype(np.float32)

        def score(*tensors: Tensor) -> Tensor:
            queries, position, known = self.as_queries(*tensors)
            roles, role = np.unique(graph.roles(queries.relation, position), return_inverse=True)
            fillers = graph.filler_table(roles)
            scores = (fillers / (10 * fillers.sum(1, keepdims=True).clip(1)) + last_resort)[role]
            rule_set.apply(queries, position, scores)
            scores[known] = TRAINING_FACT
            return torch.from_numpy(scores).to(self.device)

        return score

    @torch.no_grad()
    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        relation, rows, scorer = (
            relation.expand(entities.shape[:-1]).flatten(),
            entities.flatten(0, -2),
            self.candidate_scorer(),
        )
        scores = torch.zeros(rows.shape, device=self.device)
        for fact, position in (part.T for part in (rows != ABSENT).nonzero().split(QUERIES_AT_ONCE)):
            scores[fact, position] = scorer(relation[fact], rows[fact], position).gather(1, rows[fact, position, None])[
                :, 0
            ]
        return (scores.sum(1) / (rows != ABSENT).sum(1)).view(entities.shape[:-1])


def _make_room(model: Rules, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """The number of facts and rules is known only from the saved ones."""
    for name in ("facts", "rules"):
        if prefix + name in state:
            setattr(
                model, name, getattr(model, name).new_empty(len(state[prefix + name]), getattr(model, name).shape[1])
            )
    vars(model).pop("rule_set", None)
