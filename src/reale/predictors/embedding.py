import math
from dataclasses import replace

import numpy as np
import torch

from reale.backends.choice import backend_for
from reale.backends.counting import Scorer
from reale.data.facts import Dataset, Facts
from reale.engine.progress import Progress
from reale.engine.training import Session, Training
from reale.errors import NonFiniteError
from reale.models.base import Model
from reale.predictors.base import Predictor

FACTS_AT_ONCE = 4096
MORE_EPOCHS = 0.15  # to learn the held-out facts too, training goes on for this share of its epochs


class Embedding(Predictor):
    """One model, trained by gradient steps."""

    model: Model

    def __init__(self, model: Model) -> None:
        self.model = self.module = model

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        training = Training(self.model, dataset, session)
        progress = training.fit()
        self.dataset, self.epochs, self.step_state = dataset, progress.best_epoch, training.step.state()
        return progress

    def relearned(self, facts: Facts, session: Session) -> Predictor:
        more, epochs = replace(self.dataset, splits={"train": facts}), math.ceil(self.epochs * MORE_EPOCHS)
        progress = Training(self.model, more, session.for_stage("more"), self.step_state, epochs).fit()
        if progress.failure:
            raise NonFiniteError(progress.failure)
        return self

    def scorer(self) -> Scorer:
        return backend_for(self.model).scorer()

    @torch.no_grad()
    def score_facts(self, facts: Facts) -> np.ndarray:
        model, arrays = self.model.eval(), (facts.relation, facts.entities)
        parts = (torch.tensor(array, device=model.device).long().split(FACTS_AT_ONCE) for array in arrays)
        return torch.cat([model(*part) for part in zip(*parts, strict=True)]).cpu().numpy()
