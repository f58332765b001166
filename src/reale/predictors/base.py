"""What every predictor does. It is given facts, and stores only what it learns from them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from reale.backends.counting import Scorer
from reale.data.facts import ABSENT, Dataset, Facts, Vocabulary, first_rows, row_ids
from reale.data.index import query_keys
from reale.data.queries import pose_queries
from reale.engine.metrics import summarise
from reale.engine.progress import Progress
from reale.engine.ranking import rank
from reale.engine.training import Session
from reale.errors import RealeError
from reale.models.base import Model
from reale.rules.evidence import RuleSet
from reale.settings import BaseSettings


class Predictor:
    Settings: ClassVar[type[BaseSettings]]
    revision: ClassVar[int]  # as a model's
    needs_validation: ClassVar[bool] = False  # if so, it holds some facts out for itself where none are
    takes_qualifiers: ClassVar[bool] = True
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

    def fit_on_validation(self, valid: Facts) -> Facts:
        """Fit any part that learns from validation facts. Returns those that are left to judge the result on."""
        return valid

    def fitted_on(self, valid: Facts) -> Facts:
        """The validation facts that such a part learns from."""
        return valid[:0]

    def relearned(self, facts: Facts, session: Session) -> "Predictor":
        """After `fit`, go on to learn from these facts, which include the training facts."""
        return self.extended(facts, self.vocabulary)

    def extended(self, facts: Facts, vocabulary: Vocabulary) -> "Predictor":
        """A predictor that knows these facts, which include its own, with no training. New labels come last."""
        raise RealeError(
            "an embedding alone learns new facts only by training. Train again, or use 'hybrid' or 'rules'"
        )

    def scorer(self) -> Scorer:
        raise NotImplementedError

    def score_facts(self, facts: Facts) -> np.ndarray:
        """Where a score depends on which position is open, a whole fact's is the mean over its positions."""
        fact, position = np.nonzero(facts.entities != ABSENT)
        return (np.bincount(fact, self.score_answers(facts[fact], position)) / facts.arity).astype(np.float32)

    def score_answers(self, facts: Facts, position: np.ndarray) -> np.ndarray:
        """Each fact's score, as an answer to the query that opens this position of it."""
        query, scorer = row_ids(query_keys(facts, position, self.vocabulary.schema)), self.scorer()
        first, order = first_rows(query), np.argsort(query, kind="stable")
        entity, starts = facts.entities[np.arange(len(facts)), position], np.r_[0, np.bincount(query).cumsum()]
        scores = np.zeros(len(facts), np.float32)

        def fill(rows: slice) -> None:
            own, chunk = (
                order[starts[rows.start] : starts[rows.stop]],
                scorer.score(facts[first[rows]], position[first[rows]]),
            )
            scores[own] = chunk[query[own] - rows.start, entity[own]].cpu().numpy()

        list(scorer.map(fill, len(first)))
        return scores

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
