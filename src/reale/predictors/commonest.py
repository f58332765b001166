import numpy as np
import torch
from torch import Tensor

from reale.backends.counting import Scorer, count_compiled
from reale.data.facts import Dataset, Facts, Vocabulary
from reale.data.index import FactIndex
from reale.engine.progress import Progress
from reale.engine.training import Session
from reale.predictors.base import AsModule, Predictor
from reale.settings import BaseSettings


def role_shares(index: FactIndex, queries: Facts, position: np.ndarray) -> np.ndarray:
    """[queries, entities]: a tenth of each entity's share of the open role. Its number of facts breaks ties."""
    roles, role = np.unique(index.schema.role_at(queries.relation, position), return_inverse=True)
    fillers, last_resort = index.filler_table(roles), (1e-9 * (1 + index.degree)).astype(np.float32)
    return (fillers / (10 * fillers.sum(1, keepdims=True).clip(1)) + last_resort)[role]


class Commonest(Predictor):
    """The trivial baseline: whatever the query's entities, answer with those that fill its open role most often."""

    revision = 1
    Settings = BaseSettings

    def __init__(self, facts: Facts, vocabulary: Vocabulary, settings: BaseSettings) -> None:
        super().__init__(facts, vocabulary, settings)
        self.module, self.index = AsModule(self), FactIndex(facts, vocabulary)

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        return Progress(valid=self.validate(dataset.splits.get("valid"), dataset, session))

    def extended(self, facts: Facts, vocabulary: Vocabulary) -> Predictor:
        return Commonest(facts, vocabulary, self.settings)

    def scorer(self) -> Scorer:
        def score(queries: Facts, position: np.ndarray) -> Tensor:
            return torch.from_numpy(role_shares(self.index, queries, position))

        return Scorer(score, self.index.entity_count, torch.device("cpu"), count_compiled)
