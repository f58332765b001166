"""ReAlE's plain definition against Equation 2, and its compiled paths against the plain definition."""

import copy
import math

import numba
import numpy as np
import pytest
import torch
from helpers import SHAPE, random_facts, random_model, tensors

from reale.data.facts import ABSENT
from reale.kernels.functions import dropout, exp, noise_key
from reale.kernels.lanes import LANES, aligned_zeros, lane_numbers, row
from reale.models.base import Model
from reale.training.fused_step import UNUSED, FusedStep
from reale.training.sampling import epoch_samples
from reale.training.tensor_step import TensorStep, padded, softmax_losses

SIGMA = {"sigmoid": lambda z: 1 / (1 + math.exp(-z)), "tanh": math.tanh, "exponent": math.exp}
SHAPES = [
    {"dim": 40, "window": 2, "nonlinearity": "sigmoid"},
    {"dim": 23, "window": 7, "nonlinearity": "tanh"},
    {"dim": 19, "window": 19, "nonlinearity": "exponent"},
]


@pytest.mark.parametrize("settings", SHAPES)
def test_plain_scores_are_equation_2(settings):
    model, facts = random_model(scale=0.3, **settings), random_facts(20)
    w = settings["window"]
    x = torch.sigmoid(model.entities).flatten(1).tolist()
    r, b = model.relations.flatten(2).tolist(), model.biases.tolist()

    def equation_2(relation, entities):
        return sum(
            SIGMA[settings["nonlinearity"]](
                b[relation][j]
                + sum(x[e][j * w + k] * r[relation][i][j * w + k] for i, e in enumerate(entities) for k in range(w))
            )
            for j in range(settings["dim"] // w)
        )

    expected = [
        equation_2(label, row[row != ABSENT]) for label, row in zip(facts.relation, facts.entities, strict=True)
    ]
    np.testing.assert_allclose(model(*tensors(facts)).detach(), expected, rtol=1e-4, atol=1e-5)


def test_plain_definition_makes_no_tensor_on_another_device():
    model = random_model(input_dropout=0.2, hidden_dropout=0.2).to("meta").train()
    sample = next(epoch_samples(random_facts(9), SHAPE.entities, model.settings, 0, 1))
    softmax_losses(model, *(tensor.to("meta") for tensor in padded(sample))).mean().backward()
    assert {parameter.grad.device.type for parameter in model.parameters()} == {"meta"}


@pytest.mark.parametrize("scale", [0.3, 4, 60])
@pytest.mark.parametrize("settings", [*SHAPES, {"dim": 35, "window": 1, "nonlinearity": "tanh"}, {"dim": 200}])
@torch.no_grad()
def test_compiled_candidate_scores_equal_plain_ones(settings, scale):
    model, facts = random_model(scale=scale, **settings), random_facts(40)
    query = *tensors(facts), torch.tensor(np.random.default_rng(0).integers(facts.arity))
    plain, fast = Model.candidate_scorer(model)(*query), model.candidate_scorer()(*query)
    fast, plain = fast.clamp(max=1e38), plain.clamp(max=1e38)  # the two overflow a hair apart
    torch.testing.assert_close(fast, plain, rtol=2e-5 * max(1, scale), atol=2e-5 * max(1, scale))


@numba.njit
def exponentials(values):
    for index in range(len(values)):
        row(values, index)[0] = exp(row(values, index)[0])


def test_compiled_exponential_has_float32_accuracy_and_limits():
    values = aligned_zeros(1001, LANES)
    values[:-1] = np.linspace(-10, 10, 1000 * LANES).reshape(-1, LANES)
    values[-1, :5] = np.nan, np.inf, -np.inf, 200, -200
    expected = np.exp(values[:-1].astype(float))
    exponentials(values)
    np.testing.assert_allclose(values[:-1], expected, rtol=1e-6)
    np.testing.assert_array_equal(values[-1, :5], [np.nan, np.inf, 0, np.inf, 0])


def fused_gradients(model, sample):
    """After one step, Adagrad's sums are the squared gradients, and each parameter has moved against its own."""
    trained, squared = copy.deepcopy(model), copy.deepcopy(model)
    step = FusedStep(trained, trained.fused_form())
    loss = step.train(sample)
    step.publish()
    form = squared.fused_form()
    for packing, table in [(form.entities, step.tables.entities), (form.relations, step.tables.relations)]:
        packing.unpack(table[:, len(packing.columns) :])
    triples = zip(model.parameters(), trained.parameters(), squared.parameters(), strict=True)
    return loss, [torch.sign(before - after) * square.sqrt() for before, after, square in triples]


def assert_same_gradients(model, plain, sample):
    losses = softmax_losses(plain, *padded(sample))
    losses.mean().backward()
    loss, gradients = fused_gradients(model, sample)
    assert loss == pytest.approx(losses.sum().item(), rel=1e-5)
    for gradient, parameter in zip(gradients, plain.parameters(), strict=True):
        torch.testing.assert_close(gradient, parameter.grad, rtol=1e-3, atol=1e-7 + 1e-5 * parameter.grad.abs().max().item())


@pytest.mark.parametrize("settings", SHAPES)
def test_fused_loss_and_gradients_equal_autograd(settings):
    model = random_model(scale=0.2, negatives=3, **settings)
    assert_same_gradients(model, copy.deepcopy(model), next(epoch_samples(random_facts(50), 83, model.settings, 0, 1)))


@pytest.mark.parametrize("settings", SHAPES)
def test_fused_updates_equal_adagrad(settings):
    model = random_model(scale=0.2, negatives=3, batch_size=16, lr=0.02, **settings)
    plain = copy.deepcopy(model)
    fused, tensor = FusedStep(model, model.fused_form()), TensorStep(plain)
    for epoch in range(3):
        for sample in epoch_samples(random_facts(70), SHAPE.entities, model.settings, 0, epoch):
            assert fused.train(sample) == pytest.approx(tensor.train(sample), rel=1e-4)
    fused.publish()
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        # Adagrad blows rounding errors up to whole steps where a gradient is almost zero.
        assert (ours - theirs).abs().quantile(0.9) < 1e-4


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
def test_fused_dropout_equals_plain_dropout_under_the_same_masks(settings):
    model = random_model(negatives=2, input_dropout=0.25, hidden_dropout=0.4, **settings)
    sample = next(epoch_samples(random_facts(30), SHAPE.entities, model.settings, 0, 1))
    form, plain = model.fused_form(), copy.deepcopy(model)
    columns, layout = form.entities.columns, form.layout
    lanes = np.argsort(columns)[(columns == UNUSED).sum() :]
    plain.input_dropout = FixedMask(
        [dropout_factors(len(columns) // LANES, sample.key, entity, -1, LANES, 0.25)[lanes] for entity in range(83)]
    )
    plain.hidden_dropout = FixedMask(
        [
            dropout_factors(layout.width, sample.key, 83 + fact, score, layout.period, 0.4)[: layout.windows]
            for fact in range(30)
            for score in range(1 + 7 * 2)
        ]
    )
    assert_same_gradients(model, plain, sample)


def test_dropout_masks_are_fair_and_independent():
    kept = np.array([dropout_factors(13, 7, entity, -1, LANES, 0.2) for entity in range(4000)]) > 0
    assert np.abs(kept.mean(axis=0) - 0.8).max() < 0.03
    assert np.abs(np.corrcoef(kept.T) - np.eye(13 * LANES)).max() < 0.08
    assert abs(np.corrcoef(kept[:-1].ravel(), kept[1:].ravel())[0, 1]) < 0.01
