"""The hours and disk that a dry run prints, and the time left that each finished run prints."""

import json

import pytest
from helpers import ROOT

from reale.experiment import rates
from reale.experiment.estimate import Estimate, Work
from reale.files import read_json, write_json
from reale.registry import PAPER_MODELS
from reale.runs.migration import read_record

REFERENCE = ROOT / "results/reference"
SETTINGS = {"dim": 200, "loss": "softmax", "negatives": 10, "epochs": 200, "patience": 250, "validate_every": 25}
TRIALS = dict.fromkeys("abcdef", SETTINGS) | dict.fromkeys("ABCDEF", SETTINGS | {"epochs": 25})


def estimate(results, *searches, dataset="JF17K", model="reale", jobs_at_once=1):
    chosen = [(dataset, model, search) for search in searches]
    work = Work(chosen, TRIALS, {dataset: "statistics.json"}, 0, jobs_at_once)
    return Estimate(results, Work(*json.loads(json.dumps(work))))


def grid(trials, seeds=1):
    return [list(trials), [], [], 0, seeds, []]


def finish(results, trial, seconds=1):
    write_json(results / f"runs/JF17K/reale/{trial}/seed0/record.json", {"total_seconds": seconds})


@pytest.mark.parametrize(
    ("searches", "runs"),
    [
        ([grid("abcdef", seeds=3)], 8),
        ([grid("abcdef"), grid("ab")], 6),
        ([[list("abcdef"), list("ABCDEF"), [[0, 1, 2], [3, 4, 5]], 1, 2, []]], 6 + 2 + 1),
        ([[list("abcdef"), [], [], 0, 1, [list("ABCDEF")]]], 6 + 2),
    ],
)
def test_seeds_finalists_and_rungs_are_counted_and_a_shared_run_only_once(tmp_path, searches, runs):
    assert f"Estimate: {runs} more runs" in estimate(tmp_path, *searches).summary()


def test_the_time_left_follows_this_machine_s_speed_and_cores(tmp_path):
    expected = rates.run_seconds("reale", SETTINGS, rates.expected_size("JF17K"))
    finish(tmp_path, "a", seconds=3 * expected)
    remaining = estimate(tmp_path, grid("abcde"), jobs_at_once=2)
    assert remaining.seconds()["JF17K"] == pytest.approx(4 * expected, rel=0.05)
    assert remaining.seconds_left() == pytest.approx(3 * 4 * expected / 2, rel=0.05)


def test_guesses_are_named(tmp_path):
    assert "Guessed" not in estimate(tmp_path, grid("a")).summary()
    guessed = estimate(tmp_path, grid("a"), dataset="mine", model="own:Model")
    assert "own:Model trains as fast as hype; that data not yet read (mine)" in guessed.summary()
    write_json(tmp_path / "statistics.json", {"entities": 50, "queries": {"train": 99, "valid": 9, "test": 9}})
    known = estimate(tmp_path, grid("a"), dataset="mine", model="own:Model")
    assert "not yet read" not in known.summary() and known.seconds()["mine"] < guessed.seconds()["mine"] / 100


def test_the_stored_rates_give_the_time_of_the_reference_runs():
    assert set(PAPER_MODELS) <= set(rates.stored()["models"])
    expected = observed = 0
    for path in REFERENCE.glob("searches/*/*/*/result.json"):
        result, (dataset, model) = read_json(path), path.parts[-4:-2]
        for run in result["runs"]:
            record = read_record(REFERENCE / "runs" / dataset / model / run / "record.json")
            expected += rates.run_seconds(model, record["identity"]["settings"], rates.size_of(result["statistics"]))
            observed += record["total_seconds"]
    assert expected == pytest.approx(observed, rel=0.4), (
        "run python -m reale.experiment measure_rates results/reference"
    )
