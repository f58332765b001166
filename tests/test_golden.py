"""Finished runs are reused as long as ENGINE_VERSION stands, so the engine's numbers must stand too.

If a change to shared code is meant to move them, raise ENGINE_VERSION and put the new numbers under the new
version. Edit a version's numbers only when a model's own code has changed, which retrains it anyway.
"""

import pandas as pd
import pytest
from helpers import SMALL

from reale.algebra.generator import synthesize
from reale.data.loading import load_dataset
from reale.data.split import training_data
from reale.ranking.evaluation import evaluate
from reale.ranking.metrics import summarise
from reale.runs import Run
from reale.training.trainer import train
from reale.version import ENGINE_VERSION

GOLDEN = {
    1: {
        "data": ["5f0a1480b01e", "571e9e7deb50", "55b29ccf02a4"],
        "fused": [3.1144, 2.2761, 0.13954, 0.080943],
        "fused with dropout": [4.2378, 3.0869, 0.1262, 0.093422],
        "tensor": [3.1144, 2.86, 0.13116, 0.1148],
        "lookups": [3.1134, 3.1119, 0.12378, 0.09226],
        "shared softmax": [8.044, 7.9639, 0.083514, 0.1508],
        "filtered hinge": [1.3281, 1.2777, 0.11204, 0.084684],
        "role logistic": [1.3911, 1.3697, 0.11567, 0.083861],
        "adversarial": [14.248, 14.167, 0.1445, 0.1636],
    }
}
# Between them, these use every sampler, loss, optimiser and step.
RECIPES = {
    "fused": ("reale", {"epochs": 100}),
    "fused with dropout": ("reale", {"epochs": 100, "input_dropout": 0.25, "hidden_dropout": 0.4}),
    "tensor": ("reale", {"epochs": 30, "fast": False}),
    "lookups": ("hype", {"epochs": 3, "lr": 0.01}),
    "shared softmax": ("m-cp", {"epochs": 3, "loss": "shared_softmax", "shared_negatives": 16}),
    "filtered hinge": ("rae", {"epochs": 3}),
    "role logistic": ("nalp", {"epochs": 3, "sampler": "role"}),
    "adversarial": ("boxe", {"epochs": 3, "temperature": 2}),
}


def test_generated_and_split_data(toy_folder):
    toy = load_dataset(toy_folder)
    datasets = toy, synthesize(like=toy, elementary=5), training_data(load_dataset(toy_folder / "train.txt"), seed=0)
    assert [dataset.digest() for dataset in datasets] == GOLDEN[ENGINE_VERSION]["data"], __doc__


def numbers_of(name, toy, folder):
    key, settings = RECIPES[name]
    record = train(toy, folder, key, SMALL | settings)
    losses = pd.read_csv(folder / "history.csv")["loss"]
    return [losses.iloc[0], losses.iloc[-1], record.valid["mrr"], summarise(evaluate(Run.load(folder), toy))["mrr"]]


@pytest.mark.parametrize("name", RECIPES)
def test_losses_and_metrics(toy_folder, tmp_path, name):
    numbers, golden = numbers_of(name, load_dataset(toy_folder), tmp_path), GOLDEN[ENGINE_VERSION][name]
    # The slack is for processors that round differently, which can swap two close candidates.
    assert numbers[:2] == pytest.approx(golden[:2], rel=2e-4), __doc__
    assert numbers[2:] == pytest.approx(golden[2:], rel=5e-3), __doc__
