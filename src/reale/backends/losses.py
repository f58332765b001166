"""Each fact's loss. Those over a fact's own corruptions suit any model; the other two need a dot product."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from reale.backends.fast_paths import is_up_to_date
from reale.backends.plain import Backend
from reale.data.facts import ABSENT
from reale.errors import RealeError
from reale.models.base import Batch, Model, positions
from reale.models.dot_product import DotProductModel
from reale.settings import POOLED_LOSSES, Settings


def loss_fault(model: type[Model], settings: Settings) -> str | None:
    """Why this model cannot be trained with its settings' loss, if it cannot."""
    name, loss, is_pooled = model.__name__, settings.loss, settings.loss in POOLED_LOSSES
    if loss == "logistic" and not settings.scores_can_be_negative:
        return f"loss=logistic wants false facts to score under zero, which {name}'s cannot. Use softmax or hinge"
    if is_pooled and not (issubclass(model, DotProductModel) and is_up_to_date(model, "fold")):
        return f"loss={loss} needs a dot product, but {name} has no fold to match its score"
    if getattr(model, "scores_queries", False) and not is_pooled:
        return f"{name} scores queries, so its loss must be {' or '.join(POOLED_LOSSES)}"
    return None


def check_loss(model: type[Model], settings: Settings) -> None:
    if fault := loss_fault(model, settings):
        raise RealeError(fault)


def fact_losses(backend: Backend, batch: Batch) -> Tensor:
    """[facts]"""
    settings, penalty = backend.model.settings, backend.model.penalty(batch.relation, batch.entities)
    if settings.loss in POOLED_LOSSES:
        return _pooled_softmax(backend, batch) + penalty

    scores = backend.score_variants(batch)
    true, rivals = scores[:, 0], scores[:, 1:].masked_fill(batch.replacement[:, 1:] == ABSENT, -torch.inf)
    if settings.loss == "softmax":
        return torch.logaddexp(true, rivals.logsumexp(1)) - true + penalty
    if settings.loss == "hinge":
        return torch.relu(settings.margin + rivals - true[:, None]).sum(1) + penalty
    logits = (settings.temperature * scores[:, 1:].detach()).masked_fill(rivals == -torch.inf, -torch.inf)
    return softplus(-settings.margin - true) + (logits.softmax(1) * softplus(settings.margin + rivals)).sum(1) + penalty


def _pooled_softmax(backend: Backend, batch: Batch) -> Tensor:
    """A softmax for each position, against all entities or against draws that the batch shares."""
    model = backend.model
    assert isinstance(model, DotProductModel) and batch.pool is not None
    pool, log_weights = batch.pool
    queries = backend.fold(batch.relation, batch.entities)[0]
    answers = model.candidates(batch.entities, positions(batch.entities))
    true = (queries * answers).sum(-1)

    present, losses = batch.entities != ABSENT, torch.zeros_like(true)
    columns = range(present.shape[1]) if model.candidates_depend_on_position else [None]
    for position in columns:
        part = slice(None) if position is None else slice(position, position + 1)
        rows = backend.wanted(present[:, part])
        asked, answer = queries[:, part][rows], batch.entities[:, part][rows]
        rivals = backend.rival_log_sums(asked, answer, pool, model.candidates(pool, position or 0), log_weights)
        losses[:, part][rows] = softplus(rivals - true[:, part][rows])
    if penalty := model.settings.norm_penalty:
        losses = losses + penalty * (queries * queries + answers * answers).sum(-1)
    return (losses * present).sum(1)
