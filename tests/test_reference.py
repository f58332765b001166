"""The committed results: they still open, their tables follow from their records, and tuned.yaml has their winners."""

import json
import shutil

import pytest
import yaml
from helpers import ROOT

from reale.experiment.plan import Plan
from reale.report.jobs import render
from reale.report.outcomes import load_outcomes

REFERENCE = ROOT / "results/reference"


def plan_for(name):
    utils = pytest.importorskip("snakemake.utils")
    config, changes = (yaml.safe_load((ROOT / f"config/{file}.yaml").read_text()) for file in ("config", name))
    utils.update_config(config, changes)
    return Plan(config | {"results": str(REFERENCE)})


def test_the_tables_follow_from_the_records(tmp_path):
    pytest.importorskip("matplotlib")
    for name in ("runs", "searches"):
        (tmp_path / name).symlink_to(REFERENCE / name)
    shutil.copy(REFERENCE / "cells.json", tmp_path)
    render(tmp_path)
    tables = [path.name for path in REFERENCE.iterdir() if path.suffix in (".csv", ".md", ".tex")]
    assert len(tables) > 30
    assert [name for name in tables if (REFERENCE / name).read_bytes() != (tmp_path / name).read_bytes()] == []


def test_the_tuned_config_has_one_trial_for_each_cell_and_it_is_the_recorded_winner():
    plan = plan_for("tuned")
    trials = {cell[:4]: plan.searches[cell.search].trials for cell in plan.cells}
    assert {len(search) for search in trials.values()} == {1}

    outcomes = load_outcomes(REFERENCE, json.loads((REFERENCE / "cells.json").read_text())["cells"])
    measured = [outcome for outcome in outcomes if outcome.tested]
    assert measured
    for outcome in measured:
        assert trials[outcome.cell[:4]] == [outcome.tested[0].folder.parent.name], outcome.cell


def test_the_reference_config_finds_every_run_and_search_whichever_release_named_them():
    plan = plan_for("reference")
    assert {folder.name for folder in REFERENCE.glob("runs/*/*/*")} <= set(plan.trials)
    assert {path.parent.name for path in REFERENCE.glob("searches/*/*/*/result.json")} <= set(plan.searches)
