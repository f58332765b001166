"""Carrying weights over to a model with more entities, relations or positions, and placing its new entities."""

import numpy as np
import torch
from torch import nn

from reale.backends.choice import backend_for
from reale.backends.tensor_step import TensorStep
from reale.data.facts import Facts
from reale.models.base import Model, Shape

BY_ROLE = ("embedding.scales.weight", "embedding.roles.weight", "combiner.roles", "combiner.trust", "roles")
PASSES, MOST_BATCHES = 10, 10


@torch.no_grad()
def copy_into_larger(small: nn.Module, large: nn.Module, before: Shape, after: Shape) -> None:
    """All that is new is zero, and so has no opinion."""
    for (name, old), new in zip(small.state_dict().items(), large.state_dict().values(), strict=True):
        if name in BY_ROLE:
            new.zero_()[after.role_rows()[: before.relations, : before.arity]] = old[before.role_rows()]
        else:
            new.zero_()[tuple(map(slice, old.shape))] = old


def place_entities(model: Model, facts: Facts, is_new: np.ndarray) -> None:
    """Fit these entities' vectors to their facts in a few steps. No other weight moves."""
    own = torch.from_numpy(np.flatnonzero(np.r_[is_new, False][facts.entities].any(1)))
    step, mask = TensorStep(backend_for(model), facts), torch.tensor(is_new, device=model.device)
    [table] = [value for name, value in model.named_parameters() if name.partition(".")[0] in model.entity_tables]
    with torch.no_grad():
        model.requires_grad_(False).train().start_epoch(step.relation, step.entities)
        table.requires_grad_()[mask] = 0
        fixed, mask = table.clone(), mask.view(-1, *[1] * (table.dim() - 1))
    for _ in range(PASSES):
        for rows in own[torch.randperm(len(own))].split(max(model.settings.batch_size, len(own) // MOST_BATCHES)):
            # Among other facts too, or the new entities would never be seen as wrong answers.
            with step.collecting():
                step.train_rows(torch.cat([rows, torch.randint_like(rows, len(facts))]).to(model.device))
            with torch.no_grad():
                torch.where(mask, table, fixed, out=table)
    model.requires_grad_().eval()
