import numpy as np
import torch

from reale.backends.choice import backend_for
from reale.backends.counting import Scorer
from reale.data.facts import Dataset, Facts
from reale.engine.progress import Progress
from reale.engine.training import Session, fit
from reale.models.base import Model
from reale.predictors.base import Predictor

FACTS_AT_ONCE = 4096


class Embedding(Predictor):
    """One model, trained by gradient steps."""

    model: Model

    def __init__(self, model: Model) -> None:
        self.model = self.module = model

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        return fit(self.model, dataset, session)

    def scorer(self) -> Scorer:
        return backend_for(self.model).scorer()

    @torch.no_grad()
    def score_facts(self, facts: Facts) -> np.ndarray:
        model, arrays = self.model.eval(), (facts.relation, facts.entities)
        parts = (torch.tensor(array, device=model.device).long().split(FACTS_AT_ONCE) for array in arrays)
        return torch.cat([model(*part) for part in zip(*parts, strict=True)]).cpu().numpy()
