import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock
from helpers import SMALL, train

from reale.data.loading import load_dataset
from reale.engine.metrics import summarise
from reale.errors import RealeError
from reale.registry import parse_settings
from reale.runs.evaluation import evaluate
from reale.runs.run import Run


@pytest.fixture
def toy(toy_folder):
    return load_dataset(toy_folder)


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("extra", [{}, {"fast": False}, {"input_dropout": 0.25, "hidden_dropout": 0.4}])
def test_the_seed_alone_decides_the_weights(toy, tmp_path, extra):
    for name, seed, threads in [("a", 1, 1), ("b", 1, 1 if extra.get("fast") is False else 2), ("c", 2, 1)]:
        torch.manual_seed(ord(name))
        torch.set_num_threads(threads)
        train(toy, tmp_path / name, "reale", SMALL | {"epochs": 3} | extra, seed=seed)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


def test_early_stopping_returns_the_best_weights(toy, tmp_path):
    settings = SMALL | {"lr": 1, "validate_every": 2, "patience": 6}
    record = train(toy, tmp_path / "long", "reale", settings)
    history = pd.read_csv(tmp_path / "long/history.csv").set_index("epoch")
    assert record.best_epoch == history["valid_mrr"].idxmax() == record.epochs - 6
    assert summarise(evaluate(Run.load(tmp_path / "long"), toy, "valid")) == record.valid
    train(toy, tmp_path / "short", "reale", settings | {"epochs": record.best_epoch})
    assert weights(tmp_path / "short") == weights(tmp_path / "long")


@pytest.mark.parametrize("splits", [["train"], ["train", "valid"]])
def test_averaging_keeps_a_weighted_mean_of_the_epochs(toy, tmp_path, splits):
    def entities(name, **settings):
        train(replace(toy, splits={key: toy.splits[key] for key in splits}), tmp_path / name, "reale", SMALL | settings)
        return Run.load(tmp_path / name).model.entities

    mean = sum(share / 15 * entities(str(epochs), epochs=epochs) for epochs, share in [(1, 1), (2, 4), (3, 10)])
    torch.testing.assert_close(entities("mean", epochs=3, averaging=True), mean)


def test_test_facts_change_neither_weights_nor_validation(toy, tmp_path):
    # As test facts, the validation queries' rivals would all be filtered, if validation saw them.
    rivals = toy.splits["valid"][np.repeat(np.arange(len(toy.splits["valid"])), 40)]
    rivals.entities[:, 0] = np.arange(len(rivals)) % 40
    other = replace(toy, splits=toy.splits | {"test": rivals})
    a, b = (train(data, tmp_path / name, "reale", SMALL | {"epochs": 5}) for name, data in [("a", toy), ("b", other)])
    assert a.valid == b.valid and weights(tmp_path / "a") == weights(tmp_path / "b")


@pytest.mark.parametrize("fast", [True, False])
def test_a_diverged_run_is_recorded_as_failed_and_can_be_replaced(toy, tmp_path, fast):
    settings = {"dim": 19, "window": 19, "nonlinearity": "exponent", "epochs": 5, "fast": fast}
    record = train(toy, tmp_path, "reale", settings | {"lr": 1000})
    assert "not finite" in record.failure and record.valid is None
    with pytest.raises(RealeError, match="failed"):
        Run.load(tmp_path)
    assert train(toy, tmp_path, "reale", settings | {"lr": 0.01}).failure is None


def test_a_finished_run_is_kept(toy, tmp_path):
    first = train(toy, tmp_path, "reale", SMALL | {"epochs": 2})
    assert train(toy, tmp_path, "reale", SMALL | {"epochs": "2"}) == first
    with pytest.raises(RealeError, match="epochs 2, not 3"):
        train(toy, tmp_path, "reale", SMALL | {"epochs": 3})
    assert Run.load(tmp_path).record == first


def test_two_commands_cannot_share_a_folder(toy, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(RealeError, match="another command"):
        train(toy, tmp_path, "reale", SMALL)


def test_the_record_says_how_the_run_was_made(toy, tmp_path):
    train(toy, tmp_path, "reale", SMALL | {"epochs": 2}, seed=7)
    record = json.loads((tmp_path / "record.json").read_text())
    identity = record["identity"]
    assert (identity["seed"], identity["data_hash"], identity["settings"]["window"]) == (7, toy.digest(), 2)
    assert record["format_version"] == 2 and record["hardware"]["processor"] and record["software"]["torch"]
    assert 0 < record["training_seconds"] < record["total_seconds"]
    assert record["reduced_budget"] == ["epochs 2 of 1000", "dim 40 of 200"]


@pytest.mark.parametrize("name", ["record.json", "labels.json", "weights.safetensors", "facts.safetensors"])
def test_a_cut_file_in_a_run_is_named(toy, tmp_path, name):
    train(toy, tmp_path / "run", "reale", SMALL | {"epochs": 1})
    copy = shutil.copytree(tmp_path / "run", tmp_path / "copy")
    (copy / name).write_bytes((copy / name).read_bytes()[:200])
    with pytest.raises(RealeError, match=name):
        Run.load(copy)


@pytest.mark.parametrize(
    ("old", "new"), [('"reale",', '"os:system",'), ('"format_version": 2', '"format_version": 99')]
)
def test_a_record_cannot_name_code_or_a_future_format(toy, tmp_path, old, new):
    train(toy, tmp_path, "reale", SMALL | {"epochs": 1})
    path = tmp_path / "record.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(RealeError, match=r"if you trust that code|Upgrade"):
        Run.load(tmp_path)


@pytest.mark.parametrize(("budget", "epochs"), [(0, 9), (6, 6), (100, 9), (1, 2)])
def test_a_fact_budget_caps_the_epochs_but_leaves_one_validation(toy, tmp_path, budget, epochs):
    settings = SMALL | {"epochs": 9, "validate_every": 2, "fact_budget": budget * len(toy.splits["train"])}
    assert train(toy, tmp_path, "reale", settings).epochs == epochs


@pytest.mark.parametrize(
    ("key", "settings", "message"),
    [
        ("hybrid", {"negatives": 5}, "'negatives' has no effect with loss=shared_softmax"),
        ("rolenet", {"sampler": "role"}, "'sampler' has no effect"),
        ("reale", {"margin": 1}, "'margin' has no effect with loss=softmax"),
        ("reale", {"shared_negatives": 9}, "'shared_negatives' has no effect"),
        ("rules", {"epochs": 5}, "unknown setting 'epochs'"),
        ("reale", {"patience": 5}, "'patience' has no effect without validation facts"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused_by_name(toy, tmp_path, key, settings, message):
    with pytest.raises(RealeError, match=message):
        train(replace(toy, splits={"train": toy.splits["train"]}), tmp_path, key, settings)


@pytest.mark.parametrize("key", ["rolenet", "hybrid"])
def test_given_epochs_are_not_cut_by_the_default_budget(key):
    budgeted, given = (parse_settings(key, values).training for values in ({}, {"epochs": 100}))
    assert (budgeted.epochs_for(10**6), given.epochs_for(10**6)) == (10, 100)
    assert parse_settings(key, {"epochs": 100, "fact_budget": 5 * 10**7}).training.epochs_for(10**6) == 50
