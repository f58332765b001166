"""Epochs, validation and early stopping, for every model and step."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from tqdm import tqdm

from reale.data.facts import Dataset
from reale.errors import NonFiniteError
from reale.models.base import Model
from reale.ranking.evaluator import rank
from reale.ranking.metrics import summarise
from reale.ranking.queries import pose_queries
from reale.training.fused_step import FusedStep
from reale.training.sampling import Sampler
from reale.training.tensor_step import TensorStep


class Epoch(NamedTuple):
    epoch: int
    loss: float
    seconds: float  # training alone
    valid_mrr: float | None


@dataclass
class Outcome:
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    valid: dict[str, float] | None = None  # the metrics at the best epoch
    failure: str | None = None


def make_step(model: Model) -> FusedStep | TensorStep:
    settings = model.settings
    is_fusable = (settings.sampler, settings.loss, settings.optimizer) == ("position", "softmax", "adagrad")
    form = model.fused_form() if model.runs_compiled and is_fusable else None
    return FusedStep(model, form) if form else TensorStep(model)


def train_epoch(model: Model, step: FusedStep | TensorStep, sampler: Sampler, epoch: int) -> float:
    """The mean loss of the epoch's facts."""
    facts = sampler.facts
    model.train()
    if type(model).start_epoch is not Model.start_epoch:
        with torch.no_grad():
            model.start_epoch(
                *(torch.tensor(array, device=model.device).long() for array in (facts.relation, facts.entities))
            )
    # Squared gradients of easy negatives are subnormal, which slows some processors a hundredfold.
    torch.set_flush_denormal(True)
    try:
        return sum(map(step.train, sampler.epoch(epoch))) / len(facts)
    finally:
        torch.set_flush_denormal(False)


def fit(model: Model, dataset: Dataset, seed: int, progress: bool = False) -> Outcome:
    """Train, and leave the model with its best weights on validation, or its last if there is no validation."""
    settings, step = model.settings, make_step(model)
    sampler = Sampler(dataset.splits["train"], model.shape.entities, settings, seed)
    queries = pose_queries(dataset.splits["valid"], dataset.known("valid")) if "valid" in dataset.splits else None
    outcome, best_weights = Outcome(), None
    epochs = tqdm(range(1, settings.epochs + 1), desc="training", unit="epoch", disable=None if progress else True)
    try:
        for epoch in epochs:
            start = time.perf_counter()
            loss = train_epoch(model, step, sampler, epoch)
            outcome.history.append(Epoch(epoch, loss, time.perf_counter() - start, None))
            if not math.isfinite(loss):
                raise NonFiniteError("the loss is not finite")
            if queries is None or (epoch % settings.validate_every and epoch < settings.epochs):
                continue

            step.publish()
            valid = summarise(rank(model, queries, progress))
            outcome.history[-1] = outcome.history[-1]._replace(valid_mrr=valid["mrr"])
            epochs.set_postfix(loss=loss, valid_mrr=valid["mrr"])
            if outcome.valid is None or valid["mrr"] > outcome.valid["mrr"]:
                outcome.valid, outcome.best_epoch = valid, epoch
                best_weights = {name: weights.clone() for name, weights in model.state_dict().items()}
            elif epoch - outcome.best_epoch >= settings.patience:
                break

        if best_weights:
            model.load_state_dict(best_weights)
        else:
            step.publish()
            outcome.best_epoch = settings.epochs
            if not all(torch.isfinite(parameter).all() for parameter in model.parameters()):
                raise NonFiniteError("a weight is not finite")
    except NonFiniteError as error:
        outcome.valid, outcome.failure = None, f"{error} in epoch {len(outcome.history)}"
    finally:
        epochs.close()
    model.eval()
    return outcome
