"""Epochs, validation, early stopping and checkpoints, for every model and step."""

import copy
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from reale.backends.choice import Step, backend_for, step_for
from reale.data.facts import Dataset
from reale.data.queries import pose_queries
from reale.engine.metrics import summarise
from reale.engine.progress import Checkpoint, Epoch, Progress
from reale.engine.ranking import rank
from reale.engine.signals import Stopped, StopRequests
from reale.errors import NonFiniteError
from reale.models.base import Model

log = logging.getLogger(__name__)


class Session(NamedTuple):
    """How a fit is carried out, whatever its settings."""

    seed: int = 0
    checkpoint: Checkpoint | None = None
    shows_progress: bool = False

    def for_stage(self, name: str) -> "Session":
        """With a checkpoint of its own."""
        return self._replace(checkpoint=self.checkpoint and self.checkpoint.for_stage(name))


def train_epoch(model: Model, step: Step, seed: int, epoch: int) -> float:
    """The sum of the facts' losses. Draws depend on the seed and epoch alone, so a short run starts a longer one."""
    model.train()
    # Squared gradients of easy negatives are subnormal, which slows some processors a hundredfold.
    torch.set_flush_denormal(True)
    try:
        return step.train_epoch(np.random.default_rng([seed, epoch]))
    finally:
        torch.set_flush_denormal(False)


class Training:
    """`earlier` is the `step.state()` of a training that this one goes on from, for so many `epochs`."""

    def __init__(
        self, model: Model, dataset: Dataset, session: Session, earlier: Sequence[Tensor] = (), epochs: int = 0
    ) -> None:
        self.model, self.facts, (self.seed, self.checkpoint, self.bars) = model, dataset.splits["train"], session
        self.progress, saved = (self.checkpoint and self.checkpoint.load()) or (Progress(), {})
        self.began = time.perf_counter() - self.progress.earlier_seconds
        self.best: dict[str, Tensor] = saved.get("best", {})
        self.judged = copy.deepcopy(model) if model.settings.averaging else model
        if saved:
            model.load_state_dict(saved["model"])
            self.judged.load_state_dict(saved.get("average", saved["model"]))
        self.step = step_for(model, self.facts)
        for index, tensor in enumerate(self.step.state() if saved or earlier else []):
            tensor.copy_(saved["step"][str(index)] if saved else earlier[index])
        valid = dataset.splits.get("valid")
        self.queries = pose_queries(valid, dataset.known("valid"), dataset.vocabulary) if valid else None
        self.epochs = epochs or model.settings.epochs_for(len(self.facts))
        self.stop, done, is_hidden = StopRequests(), len(self.progress.history), None if self.bars else True
        self.bar = tqdm(desc="training", total=self.epochs, initial=done, unit="epoch", disable=is_hidden)

    def fit(self) -> Progress:
        """Train, and leave the model with its best weights on validation, or its last if there is no validation."""
        with self.stop, self.bar:
            try:
                self.run()
            except NonFiniteError as error:
                self.progress.fail(f"{error} in epoch {len(self.progress.history)}")
            except Stopped:
                self.save()
                raise
        self.model.eval()
        return self.progress

    def run(self) -> None:
        self.validate_if_due()  # it may have been interrupted
        while not self.is_finished():
            self.stop.check()
            if self.checkpoint and self.checkpoint.is_due:
                self.save()
            self.train_next_epoch()
            self.validate_if_due()
        self.stop.check()
        if self.checkpoint and self.checkpoint.is_due_at_the_end:
            self.save()  # other stages may follow
        if self.best:
            self.model.load_state_dict(self.best)
            return
        self.step.publish()
        self.model.load_state_dict(self.judged.state_dict())
        self.progress.best_epoch = len(self.progress.history)
        if not all(torch.isfinite(parameter).all() for parameter in self.model.parameters()):
            raise NonFiniteError("a weight is not finite")

    def is_finished(self) -> bool:
        history, settings = self.progress.history, self.model.settings
        is_validated = bool(history) and history[-1].valid_mrr is not None
        is_stalled = is_validated and len(history) - self.progress.best_epoch >= settings.patience
        return is_stalled or len(history) >= self.epochs

    def train_next_epoch(self) -> None:
        start, epoch = time.perf_counter(), len(self.progress.history) + 1
        loss = train_epoch(self.model, self.step, self.seed, epoch) / len(self.facts)
        if self.judged is not self.model:
            self.update_average(epoch)
        self.progress.history.append(Epoch(epoch, loss, time.perf_counter() - start, None))
        self.bar.update()
        if not math.isfinite(loss):
            raise NonFiniteError("the loss is not finite")

    def update_average(self, epoch: int) -> None:
        """An epoch counts by about the cube of its number, so that no length of run has to be known."""
        self.step.publish()
        for mean, latest in zip(self.judged.state_dict().values(), self.model.state_dict().values(), strict=True):
            mean.copy_(mean.lerp(latest, 4 / (epoch + 3)) if mean.is_floating_point() else latest)

    def validate_if_due(self) -> None:
        progress, settings, epoch = self.progress, self.model.settings, len(self.progress.history)
        is_due = epoch and (epoch % settings.validate_every == 0 or epoch == self.epochs)
        if self.queries is None or not is_due or progress.history[-1].valid_mrr is not None:
            return
        self.step.publish()
        with self.stop.interruptible():
            valid = summarise(rank(backend_for(self.judged).scorer(), self.queries, self.bars))
        progress.history[-1] = progress.history[-1]._replace(valid_mrr=valid["mrr"])
        self.bar.set_postfix(loss=progress.history[-1].loss, valid_mrr=valid["mrr"])
        left = (time.perf_counter() - self.began) * (self.epochs / epoch - 1)
        line = "epoch %d of %d: loss %.4g, validation MRR %.4f, at most %.0f s left"
        log.debug(line, epoch, self.epochs, progress.history[-1].loss, valid["mrr"], left)
        if progress.valid is None or valid["mrr"] > progress.valid["mrr"]:
            progress.valid, progress.best_epoch = valid, epoch
            self.best = {name: weights.clone() for name, weights in self.judged.state_dict().items()}

    def save(self) -> None:
        if self.checkpoint:
            self.step.publish()
            step = {str(index): tensor for index, tensor in enumerate(self.step.state())}
            average = {} if self.judged is self.model else self.judged.state_dict()
            groups = {"model": self.model.state_dict(), "average": average, "step": step, "best": self.best}
            self.checkpoint.save(replace(self.progress, earlier_seconds=time.perf_counter() - self.began), groups)
