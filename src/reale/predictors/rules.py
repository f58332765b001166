from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from reale.backends.counting import Scorer, count_compiled
from reale.data.facts import Dataset, Facts, Vocabulary
from reale.data.index import standard_queries
from reale.data.queries import pose_queries
from reale.engine.progress import Progress
from reale.engine.training import Session
from reale.predictors.base import AsModule, Predictor
from reale.predictors.commonest import role_shares
from reale.rules.evidence import Reach, RuleSet
from reale.rules.graph import Graph
from reale.rules.mining import mine
from reale.rules.table import RULE, Rule
from reale.rules.votes import count_votes
from reale.settings import BaseSettings

FEW_FACTS, FEW_RULES = 20_000, 10_000  # up to both, mining takes seconds
TRAINING_FACT = 2.0  # more than any rule gives


class Rules(Predictor):
    """Weighted rules of relational algebra, mined from the training facts. It has no gradient steps.

    score(x in a role) = the best confidence + a tenth of the second best + a tenth of x's share of that role
    """

    revision = 1
    needs_validation = True

    class Settings(BaseSettings):
        paths: bool = True  # joins that pass through an entity outside the query
        hub_confidence: Annotated[float, Field(ge=0, le=1)] = 0.1  # a rule above it follows all of a hub's facts

    def __init__(self, facts: Facts, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__(facts, vocabulary, settings)
        self.module, self.mined = AsModule(self), np.zeros(0, RULE)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.facts, self.vocabulary)

    @cached_property
    def rule_set(self) -> RuleSet:
        return RuleSet(self.graph, self.mined, Reach(self.settings.paths, self.settings.hub_confidence))

    def mine(self, shows_progress: bool = False) -> None:
        self.mined = mine(self.graph, self.settings.paths, shows_progress=shows_progress)

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        self.mine(session.shows_progress)
        return Progress(valid=self.validate(dataset.splits.get("valid"), dataset, session))

    def extended(self, facts: Facts, vocabulary: Vocabulary) -> "Rules":
        """Rules hold for new facts too, so unless mining is quick, it is done only for relations that had no facts."""
        rules = Rules(facts, vocabulary, self.settings)
        if len(self.facts) < len(facts) <= FEW_FACTS and len(self.mined) <= FEW_RULES:
            rules.mine()
            return rules
        rules.mined = self.mined.copy()
        rules.mined["role"] = vocabulary.schema.role_at(*self.vocabulary.schema.place_of(self.mined["role"]))
        if len(new := np.setdiff1d(facts.relation, self.facts.relation)):
            rules.mined = np.concatenate([rules.mined, mine(rules.graph, self.settings.paths, new)])
        return rules

    def scorer(self) -> Scorer:
        rule_set, graph = self.rule_set, self.graph

        def score(queries: Facts, position: np.ndarray) -> Tensor:
            queries, position = standard_queries(queries, position, graph.schema)
            scores = role_shares(graph, queries, position)
            evidence = rule_set.evidence(queries, position)
            scores[evidence.cells] += evidence.strength
            scores[graph.answers(queries, position)] = TRAINING_FACT
            return torch.from_numpy(scores)

        return Scorer(score, graph.entity_count, torch.device("cpu"), count_compiled)

    def score_facts(self, facts: Facts) -> np.ndarray:
        return self.with_known_facts_judged(facts, super().score_facts, lambda chances: chances)

    def with_known_facts_judged(
        self, facts: Facts, score: Callable[[Facts], np.ndarray], scale: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`score` for new facts. A known one gets the mean of `scale` of its share of the other facts' votes."""
        is_known, scores = self.graph.contains(facts), np.zeros(len(facts), np.float32)
        if not is_known.all():
            scores[~is_known] = score(facts[~is_known])
        if known := facts[is_known]:
            queries = pose_queries(known, self.facts, self.vocabulary)
            votes, query = count_votes(self.rule_set, queries), queries.target_queries
            role = self.graph.schema.role_at(queries.facts.relation, queries.position)[query]
            frequency = (self.graph.times_filled(role, queries.targets) - 0.99) / self.graph.role_sizes[role]
            shares = (votes.own + frequency / 10) / (votes.own + votes.all_rivals[query] + 1 / 10)
            scores[is_known] = np.bincount(queries.target_facts, scale(shares)) / known.arity
        return scores

    def weights(self) -> dict[str, Tensor]:
        return {"rules": torch.from_numpy(self.mined.view(np.int64).reshape(-1, len(Rule._fields)))}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.mined = weights["rules"].numpy().view(RULE)[:, 0]
