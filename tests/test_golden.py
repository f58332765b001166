"""Finished runs are reused for as long as their model's revision stands, so its numbers must stand too.

If a change is meant to move them, raise `revision` in each model that fails here (or DATA_REVISION), and run
`python tests/test_golden.py`. It adds the numbers of new revisions and new models, and never replaces any.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import ROOT, code_blocks, quick, train

from reale.algebra.generator import synthesize
from reale.data.facts import Dataset
from reale.data.split import training_data
from reale.engine.metrics import summarise
from reale.experiment.sources import DATA_REVISION
from reale.predictors import rules
from reale.registry import BUILT_IN_MODELS
from reale.rules.mining import mine
from reale.runs.evaluation import evaluate
from reale.runs.revisions import revision_of
from reale.runs.run import Run

GOLDEN_FILE = ROOT / "tests/golden.json"
# Every model with its defaults, and then every other sampler, loss, step and part.
RECIPES = {key: (key, {}) for key in BUILT_IN_MODELS} | {
    "hsimple": ("hsimple", {"lr": 0.01, "dropout": 0.2}),
    "fused, at length": ("reale", {"epochs": 100}),
    "fused with dropout": ("reale", {"epochs": 100, "input_dropout": 0.25, "hidden_dropout": 0.4}),
    "plain": ("reale", {"epochs": 30, "fast": False}),
    "shared softmax": ("m-cp", {"loss": "shared_softmax", "shared_negatives": 16}),
    "role logistic": ("nalp", {"sampler": "role"}),
    "adversarial": ("boxe", {"temperature": 2}),
    "hybrid with ReAlE": ("hybrid", {"embedding": "reale"}),
    "a user's model": ("golden_models:Diagonal", {}),
}
MINED = {}


def toy():
    return synthesize(entities=40, relations=[(2, 0.04), (2, 0.04), (3, 0.001)], derived=9, seed=3)


def hard():
    """It has every kind of rule, and enough validation facts to fit a combiner on."""
    return synthesize(hard=True, entities=300, relations=[(2, 0.004)] * 3 + [(3, 1.5e-5)] * 3, derived=16)


def data_hashes():
    one_file = Dataset(toy().vocabulary, {"all": toy().splits["train"]})
    return [data.digest() for data in (toy(), hard(), synthesize(like=toy(), elementary=5), training_data(one_file, 0))]


def measure(name, folder):
    """The revision, and the first and last loss with the validation and test MRR."""
    key, settings = RECIPES[name]
    data = hard() if key in ("rules", "hybrid") else toy()
    (folder / "golden_models.py").write_text(code_blocks("docs/adding-a-model.md", "python")[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.delitem(sys.modules, "golden_models", raising=False)
        record = train(data, folder / "run", key, quick(key, **settings), device="cpu")
        test, revision = summarise(evaluate(Run.load(folder / "run", key), data)), revision_of(key).partition("+")[0]
    losses = pd.read_csv(folder / "run/history.csv")["loss"].tolist()
    return revision, {"losses": losses[:1] + losses[-1:], "mrr": [record.valid["mrr"], test["mrr"]]}


def mine_once(graph, paths, shows_progress):
    """Mining is most of the time of each recipe with rules, and they all have the same facts."""
    key = graph.facts.table().tobytes(), paths
    if key not in MINED:
        MINED[key] = mine(graph, paths)
    return MINED[key].copy()


def golden(name, revision):
    numbers = json.loads(GOLDEN_FILE.read_text()).get(name, {})
    assert revision in numbers, __doc__
    return numbers[revision]


def test_generated_and_split_data():
    assert data_hashes() == golden("data", str(DATA_REVISION)), __doc__


@pytest.mark.xdist_group("golden")
@pytest.mark.parametrize("name", RECIPES)
def test_losses_and_metrics(name, tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "mine", mine_once)
    revision, numbers = measure(name, tmp_path)
    # The slack is for processors that round differently, which can swap two close candidates.
    assert numbers["losses"] == pytest.approx(golden(name, revision)["losses"], rel=2e-4), __doc__
    assert numbers["mrr"] == pytest.approx(golden(name, revision)["mrr"], rel=5e-3), __doc__


if __name__ == "__main__":
    torch.set_num_threads(1)
    stored = json.loads(GOLDEN_FILE.read_text())
    stored.setdefault("data", {}).setdefault(str(DATA_REVISION), data_hashes())
    for name in RECIPES:
        with tempfile.TemporaryDirectory() as scratch:
            revision, numbers = measure(name, Path(scratch))
        rounded = {kind: [float(f"{value:.6g}") for value in values] for kind, values in numbers.items()}
        stored.setdefault(name, {}).setdefault(revision, rounded)
    lines = (f" {json.dumps(name)}: {json.dumps(revisions)}" for name, revisions in stored.items())
    GOLDEN_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
