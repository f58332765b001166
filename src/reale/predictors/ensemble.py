"""Several RoleNets, trained from different seeds, as one wide RoleNet whose score is their mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from reale.data.facts import Dataset, Facts
from reale.engine.progress import Progress
from reale.engine.training import Session, Training
from reale.errors import NonFiniteError
from reale.models.base import Shape
from reale.models.rolenet import RoleNet
from reale.predictors.base import Predictor
from reale.predictors.embedding import Embedding


class Ensemble(Embedding):
    model: RoleNet

    def __init__(self, shape: Shape, settings: Any, members: int) -> None:
        super().__init__(RoleNet(shape, settings.model_copy(update={"dim": members * settings.dim})))
        self.member_settings, self.members = settings, members

    def fit(self, dataset: Dataset, session: Session) -> Progress:
        """The members' epochs follow one another in the history."""
        self.dataset, whole = dataset, Progress()
        parts = self._train(dataset, session, [0] * self.members)
        self.best_epochs = [part.best_epoch for part in parts]
        for part in parts:
            earlier = len(whole.history)
            whole.history += [epoch._replace(epoch=earlier + epoch.epoch) for epoch in part.history]
            whole.best_epoch, whole.failure = earlier + part.best_epoch, part.failure
            whole.earlier_seconds += part.earlier_seconds
        return whole

    def relearned(self, facts: Facts, session: Session) -> Predictor:
        """From the start, which is slower and better than going on."""
        parts = self._train(replace(self.dataset, splits={"train": facts}), session.for_stage("more"), self.best_epochs)
        if parts[-1].failure:
            raise NonFiniteError(parts[-1].failure)
        return self

    def _train(self, dataset: Dataset, session: Session, epochs: Sequence[int]) -> list[Progress]:
        """Epochs of 0 leave their number to the settings. It stops at a member that fails."""
        members, parts = [], []
        for number, own_epochs in enumerate(epochs):
            own = session.for_stage(str(number))._replace(seed=session.seed * self.members + number)
            torch.manual_seed(own.seed)
            members.append(RoleNet(self.model.shape, self.member_settings).to(self.model.device))
            parts.append(Training(members[-1], dataset, own, epochs=own_epochs).fit())
            if parts[-1].failure:
                return parts
        self.model.eval().load_state_dict(side_by_side(members))
        return parts


def side_by_side(members: Sequence[RoleNet]) -> dict[str, torch.Tensor]:
    """RoleNet treats each coordinate apart, so the members' coordinates can be joined, and their queries shrunk."""
    entities = torch.stack([member.entities.weight for member in members], 1)
    roles = torch.cat([member.roles.weight.unflatten(1, (3, -1)) for member in members], 2)
    return {
        "entities.weight": torch.cat([entities[..., :-1].flatten(1), entities[..., -1:].mean(1)], 1),
        "scales.weight": torch.cat([member.scales.weight for member in members], 1),
        "roles.weight": roles.flatten(1) / len(members),
        "is_seen": members[0].is_seen,
    }
