"""ReAlE's plain definition against Equation 2, and its compiled paths against the plain definition."""

import math

import numpy as np
import pytest
import torch
from helpers import (
    assert_same_gradients,
    batch_for,
    candidate_scores,
    fused_gradients,
    random_facts,
    random_model,
    tensor_gradients,
    tensors,
)

from reale.data.facts import ABSENT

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


@pytest.mark.parametrize("scale", [0.3, 4, 60])
@pytest.mark.parametrize("settings", [*SHAPES, {"dim": 35, "window": 1, "nonlinearity": "tanh"}, {"dim": 200}])
@torch.no_grad()
def test_compiled_candidate_scores_equal_plain_ones(settings, scale):
    plain, fast = candidate_scores(random_model(scale=scale, **settings), random_facts(40))
    fast, plain = fast.clamp(max=1e38), plain.clamp(max=1e38)  # the two overflow a hair apart
    torch.testing.assert_close(fast, plain, rtol=2e-5 * max(1, scale), atol=2e-5 * max(1, scale))


@pytest.mark.parametrize("settings", SHAPES)
def test_fused_loss_and_gradients_equal_autograd(settings):
    model = random_model(scale=0.2, negatives=3, **settings)
    batch = batch_for(model, random_facts(50))
    assert_same_gradients(fused_gradients(model, batch), tensor_gradients(model, batch))
