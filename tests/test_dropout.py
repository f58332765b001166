"""Compiled dropout, against the plain definitions under the same masks."""

import copy

import numba
import numpy as np
import pytest
import torch
from helpers import (
    KEY,
    assert_same_gradients,
    batch_for,
    fused_gradients,
    plain_copy,
    random_facts,
    random_model,
    tensor_gradients,
)

from reale.backends.choice import step_for
from reale.backends.fast import by_position
from reale.backends.fused_step import UNUSED
from reale.kernels.functions import dropout, noise_key
from reale.kernels.lanes import LANES, aligned_zeros, lane_numbers, row
from reale.kernels.lookups import LookupDots
from reale.models.layers import Dropout


@numba.njit
def fill_dropout_factors(factors, key, first, second, period, rate):
    key = noise_key(noise_key(key, 0), first)
    key = key if second < 0 else noise_key(key, second)
    for index in range(len(factors)):
        row(factors, index)[0] = dropout(key, lane_numbers(period) + index * LANES, rate)


def dropout_factors(vectors, *arguments):
    factors = aligned_zeros(vectors, LANES)
    fill_dropout_factors(factors, *arguments)
    return factors.ravel()


class FixedMask(torch.nn.Module):
    def __init__(self, factors):
        super().__init__()
        self.factors = torch.tensor(np.array(factors))

    def forward(self, values):
        return values * self.factors.view(values.shape)


@pytest.mark.parametrize("settings", [{"dim": 40, "window": 2}, {"dim": 15, "window": 5}])
def test_reale_s_fused_dropout_equals_plain_dropout_under_the_same_masks(settings):
    model = random_model(negatives=2, input_dropout=0.25, hidden_dropout=0.4, **settings)
    batch = batch_for(model, random_facts(30))
    form, plain = step_for(model, None).form, plain_copy(model)
    columns, layout = form.entities.columns, form.layout
    lanes = np.argsort(columns)[(columns == UNUSED).sum() :]
    plain.input_dropout = FixedMask(
        [dropout_factors(len(columns) // LANES, KEY, entity, -1, LANES, 0.25)[lanes] for entity in range(83)]
    )
    plain.hidden_dropout = FixedMask(
        [
            dropout_factors(layout.width, KEY, 83 + fact, score, layout.period, 0.4)[: layout.windows]
            for fact in range(30)
            for score in range(1 + 7 * 2)
        ]
    )
    assert_same_gradients(fused_gradients(model, batch), tensor_gradients(plain, batch))


def test_dropout_masks_are_fair_and_independent():
    kept = np.array([dropout_factors(13, 7, entity, -1, LANES, 0.2) for entity in range(4000)]) > 0
    assert np.abs(kept.mean(axis=0) - 0.8).max() < 0.03
    assert np.abs(np.corrcoef(kept.T) - np.eye(13 * LANES)).max() < 0.08
    assert abs(np.corrcoef(kept[:-1].ravel(), kept[1:].ravel())[0, 1]) < 0.01


@pytest.mark.parametrize("key", ["m-distmult", "m-cp", "hsimple", "m-transh"])
def test_fused_dropout_draws_a_mask_for_each_score(key, request, monkeypatch):
    model = random_model(key, negatives=2, dropout=0.2)
    batch, plain = batch_for(model, random_facts(30)), copy.deepcopy(model)
    scores = [(83 * (7 if key == "m-cp" else 1) + fact, score) for fact in range(30) for score in range(1 + 7 * 2)]
    plain.dropout = plain.candidate_dropout = FixedMask(
        [dropout_factors(3, KEY, *score, LANES, 0.2)[:40] for score in scores]
    )
    fused = fused_gradients(model, batch)
    request.getfixturevalue("as_on_a_gpu")  # which, like the fused step, masks HSimplE's candidates before rotating
    monkeypatch.setattr(by_position, "POSITION_SAMPLERS", ())  # for scores in the order of the variants
    assert_same_gradients(fused, tensor_gradients(plain, batch))


def test_tensor_dropout_keeps_the_mean():
    factors = Dropout(0.3)(torch.ones(999, 101))
    assert factors.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert factors.flatten()[:-3].view(-1, 4).mean(0).tolist() == pytest.approx([1] * 4, abs=0.02)


def test_looked_up_dots_use_one_mask_for_a_score_and_its_gradients():
    queries, table = torch.randn(3, 21, requires_grad=True), torch.randn(50, 21, requires_grad=True)
    query, rows = torch.arange(50) % 3, torch.arange(50)
    dots = LookupDots.apply(queries[None], table, query[None], rows[None], 0.25)[0]
    by_queries, by_table = torch.autograd.grad(dots.sum(), (queries, table))
    masks = (by_table != 0) / 0.75
    assert masks.mean().item() == pytest.approx(1, abs=0.06)
    expected = (queries[query] * masks * table).sum(1)
    torch.testing.assert_close(
        [dots, by_queries, by_table], [expected, *torch.autograd.grad(expected.sum(), (queries, table))]
    )
