"""Each fact's loss. Those over a fact's own corruptions suit any model; the other two need a dot product."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from reale.data.facts import ABSENT
from reale.kernels.softmax import EXCLUDED, RivalLogSumExp
from reale.models.base import Batch, Model, positions
from reale.models.dot_product import DotProductModel
from reale.settings import POOLED_LOSSES


def fact_losses(model: Model, batch: Batch) -> Tensor:
    """[facts]"""
    penalty = model.penalty(batch.relation, batch.entities)
    if model.settings.loss in POOLED_LOSSES:
        assert isinstance(model, DotProductModel)
        return _pooled_softmax(model, batch) + penalty

    settings = model.settings
    scores = model.score_variants(batch) if settings.fast else Model.score_variants(model, batch)
    true, rivals = scores[:, 0], scores[:, 1:].masked_fill(batch.replacement[:, 1:] == ABSENT, -torch.inf)
    if settings.loss == "softmax":
        return torch.logaddexp(true, rivals.logsumexp(1)) - true + penalty
    if settings.loss == "hinge":
        return torch.relu(settings.margin + rivals - true[:, None]).sum(1) + penalty
    logits = (settings.temperature * scores[:, 1:].detach()).masked_fill(rivals == -torch.inf, -torch.inf)
    return softplus(-settings.margin - true) + (logits.softmax(1) * softplus(settings.margin + rivals)).sum(1) + penalty


def _pooled_softmax(model: DotProductModel, batch: Batch) -> Tensor:
    """A softmax for each position, against all entities or against draws that the batch shares."""
    assert batch.pool is not None
    pool, log_weights = batch.pool
    queries = model.fold(batch.relation, batch.entities)[0]
    answers = model.candidates(batch.entities, positions(batch.entities))
    true = (queries * answers).sum(-1)

    present, losses = batch.entities != ABSENT, torch.zeros_like(true)
    columns = range(present.shape[1]) if model.candidates_depend_on_position else [None]
    for position in columns:
        part = slice(None) if position is None else slice(position, position + 1)
        rows = present[:, part] if model.runs_compiled else ...  # elsewhere, shapes stay fixed
        asked, answer = queries[:, part][rows], batch.entities[:, part][rows]
        candidates = model.candidates(pool, position or 0)
        # The answer is not its own rival.
        if model.runs_compiled:
            own = torch.searchsorted(pool, torch.stack([answer, answer + 1]))
            rivals = RivalLogSumExp.apply(asked, candidates, log_weights, own)
        else:
            rivals = (
                (asked @ candidates.T + log_weights).masked_fill_(pool == answer[..., None], EXCLUDED).logsumexp(-1)
            )
        losses[:, part][rows] = softplus(rivals - true[:, part][rows])
    if penalty := model.settings.norm_penalty:
        losses = losses + penalty * (queries * queries + answers * answers).sum(-1)
    return (losses * present).sum(1)
