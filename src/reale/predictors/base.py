"""What every predictor does. It is given facts, and stores only what it learns from them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from reale.backends.counting import Scorer
from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary
from reale.data.queries import pose_queries
from reale.engine.metrics import summarise
from reale.engine.progress import Progress
from reale.engine.ranking import rank
from reale.engine.training import Session
from reale.models.base import Model
from reale.rules.evidence import RuleSet
from reale.settings import BaseSettings


class Predictor:
    Settings: ClassVar[type[BaseSettings]]
    revision: ClassVar[int]  # as a model's
    module: nn.Module  # holds the parameters, and scores facts as a model does
    model: Model | None = None  # its embedding, if it has one

    def __init__(self, facts: Facts, vocabulary: Vocabulary, settings: Any) -> None:
        self.facts, self.vocabulary, self.settings = facts, vocabulary, settings

    @property
    def rule_set(self) -> RuleSet | None:
        return None

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        """Learn from the training facts, and choose on the validation facts, if there are any."""
        raise NotImplementedError

    def scorer(self) -> Scorer:
        raise NotImplementedError

    def score_facts(self, facts: Facts) -> np.ndarray:
        """Where a score depends on which position is open, a whole fact's is the mean over its positions."""
        scorer, (fact, position) = self.scorer(), np.nonzero(facts.entities != ABSENT)
        entity, scores = facts.entities[fact, position], np.zeros(len(fact), np.float32)
        for rows in scorer.chunks(len(fact)):
            scores[rows] = scorer.score(facts[fact[rows]], position[rows])[range(len(fact[rows])), entity[rows]]
        return (np.bincount(fact, scores) / facts.arity).astype(np.float32)

    def weights(self) -> dict[str, Tensor]:
        return self.module.state_dict()

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        self.module.load_state_dict(weights)

    def validate(self, facts: Facts | None, dataset: Dataset, session: Session) -> dict[str, float] | None:
        queries = pose_queries(facts, dataset.known("valid"), self.vocabulary) if facts else None
        return summarise(rank(self.scorer(), queries, session.shows_progress)) if queries else None


class AsModule(nn.Module):
    """A predictor that is not one model, called as a model is."""

    def __init__(self, predictor: Predictor, **parts: nn.Module) -> None:
        super().__init__()
        self.predictor = predictor
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, relation: Tensor, entities: Tensor) -> Tensor:
        shape = entities.shape[:-1]
        facts = Facts(relation.expand(shape).flatten().cpu().numpy(), entities.flatten(0, -2).cpu().numpy())
        return torch.from_numpy(self.predictor.score_facts(facts)).view(shape).to(entities.device)
