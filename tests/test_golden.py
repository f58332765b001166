"""Finished runs are reused as long as ENGINE_VERSION stands, so the engine's numbers must stand too.

If a change to shared code is meant to move them, raise ENGINE_VERSION and put the new numbers under the new
version. Never edit the numbers of a version that exists.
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
        "fused": [3.11441, 2.2761, 0.13954, 0.08094],
        "fused with dropout": [4.23777, 3.08694, 0.1262, 0.09342],
        "tensor": [3.11441, 2.2761, 0.13954, 0.08094],
    }
}
SETTINGS = {
    "fused": {},
    "fused with dropout": {"input_dropout": 0.25, "hidden_dropout": 0.4},
    "tensor": {"fast": False},
}


def test_generated_and_split_data(toy_folder):
    toy = load_dataset(toy_folder)
    datasets = toy, synthesize(like=toy, elementary=5), training_data(load_dataset(toy_folder / "train.txt"), seed=0)
    assert [dataset.digest() for dataset in datasets] == GOLDEN[ENGINE_VERSION]["data"], __doc__


@pytest.mark.parametrize("name", SETTINGS)
def test_losses_and_metrics(toy_folder, tmp_path, name):
    toy = load_dataset(toy_folder)
    record = train(toy, tmp_path, "reale", SMALL | {"epochs": 100, "lr": 0.2} | SETTINGS[name])
    losses = pd.read_csv(tmp_path / "history.csv")["loss"]
    numbers = [
        losses.iloc[0],
        losses.iloc[-1],
        record.valid["mrr"],
        summarise(evaluate(Run.load(tmp_path), toy))["mrr"],
    ]
    # The slack is for processors that round differently.
    assert numbers == pytest.approx(GOLDEN[ENGINE_VERSION][name], rel=2e-4), __doc__
