from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from reale.backends.counting import Scorer, count_compiled
from reale.data.facts import Dataset, Facts, Vocabulary
from reale.engine.progress import Progress
from reale.engine.training import Session
from reale.predictors.base import AsModule, Predictor
from reale.rules.evidence import RuleSet
from reale.rules.graph import Graph
from reale.rules.mining import mine
from reale.rules.table import RULE, Rule
from reale.settings import BaseSettings

TRAINING_FACT = 2.0  # more than any rule gives


class Rules(Predictor):
    """Weighted rules of relational algebra, mined from the training facts. It has no gradient steps.

    score(x in a role) = the best confidence + a tenth of the second best + a tenth of x's share of that role
    """

    revision = 1

    class Settings(BaseSettings):
        paths: bool = True  # joins that pass through an entity outside the query

    def __init__(self, facts: Facts, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__(facts, vocabulary, settings)
        self.module, self.mined = AsModule(self), np.zeros(0, RULE)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.facts, self.vocabulary)

    @cached_property
    def rule_set(self) -> RuleSet:
        return RuleSet(self.graph, self.mined, self.settings.paths)

    def mine(self) -> None:
        self.mined = mine(self.graph, self.settings.paths)

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        self.mine()
        return Progress(valid=self.validate(dataset.splits.get("valid"), dataset, session))

    def scorer(self) -> Scorer:
        rule_set, graph = self.rule_set, self.graph
        last_resort = (1e-9 * (1 + graph.degree)).astype(np.float32)

        def score(queries: Facts, position: np.ndarray) -> Tensor:
            roles, role = np.unique(graph.schema.role_at(queries.relation, position), return_inverse=True)
            fillers = graph.filler_table(roles)
            scores = (fillers / (10 * fillers.sum(1, keepdims=True).clip(1)) + last_resort)[role]
            rule_set.apply(queries, position, scores)
            scores[graph.answers(queries, position)] = TRAINING_FACT
            return torch.from_numpy(scores)

        return Scorer(score, graph.entity_count, torch.device("cpu"), count_compiled)

    def weights(self) -> dict[str, Tensor]:
        return {"rules": torch.from_numpy(self.mined.view(np.int64).reshape(-1, len(Rule._fields)))}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.mined = weights["rules"].numpy().view(RULE)[:, 0]
