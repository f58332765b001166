"""The committed results: they still open, their tables follow from their records, and tuned.yaml has their winners."""

import json
import shutil

import pandas as pd
import pytest
import yaml
from helpers import ROOT

import reale
from reale.data import public
from reale.experiment.plan import Plan
from reale.experiment.trials import without_protocol
from reale.files import write_json
from reale.registry import PAPER_MODELS, model_class, model_title
from reale.report.jobs import render
from reale.report.outcomes import load_outcomes
from reale.runs import tuned

REFERENCE = ROOT / "results/reference"


def plan_for(*names):
    utils = pytest.importorskip("snakemake.utils")
    config, *others = (yaml.safe_load((ROOT / f"config/{file}.yaml").read_text()) for file in ("config", *names))
    for changes in others:
        utils.update_config(config, changes)
    return Plan(config | {"results": str(REFERENCE)})


def recorded_outcomes():
    return load_outcomes(REFERENCE, json.loads((REFERENCE / "cells.json").read_text())["cells"])


def test_the_tables_follow_from_the_records(tmp_path):
    pytest.importorskip("matplotlib")
    for name in ("runs", "searches"):
        (tmp_path / name).symlink_to(REFERENCE / name)
    shutil.copy(REFERENCE / "cells.json", tmp_path)
    render(tmp_path)
    tables = [path.name for path in REFERENCE.iterdir() if path.suffix in (".csv", ".md", ".tex")]
    assert len(tables) > 30
    assert [name for name in tables if (REFERENCE / name).read_bytes() != (tmp_path / name).read_bytes()] == []


def test_the_readme_s_table_has_the_recorded_and_the_published_figures():
    figures = pd.read_csv(REFERENCE / "reproduction.csv").query("table == 'table2' and metric == 'mrr'")
    figures, readme = figures.set_index(["model", "dataset"]), (ROOT / "README.md").read_text()
    cut_short = {
        (outcome.cell.model, outcome.cell.dataset)
        for outcome in recorded_outcomes()
        if outcome.cell.table == "table2" and any(run.record.is_cut_short for run in outcome.tested)
    }
    for model in PAPER_MODELS:
        cells = [model_title(model)]
        for key in [(model, "JF17K"), (model, "FB-AUTO")]:
            values = figures.loc[key, ["published", "measured"]]
            published, measured = ("" if pd.isna(value) else f"{value:.3f}"[1:] for value in values)
            cells += [published, "†" * (key in cut_short) + measured]
        assert f"| {' | '.join(cells)} |" in readme


def test_the_tuned_config_has_one_trial_for_each_cell_and_it_is_the_recorded_winner():
    plan = plan_for("tuned")
    trials = {cell[:4]: plan.searches[cell.search].trials for cell in plan.cells}
    assert {len(search) for search in trials.values()} == {1}

    measured = [outcome for outcome in recorded_outcomes() if outcome.tested and outcome.cell.table != "retuned"]
    assert measured
    for outcome in measured:
        assert trials[outcome.cell[:4]] == [outcome.tested[0].folder.parent.name], outcome.cell


def test_the_reference_config_finds_every_run_and_search_whichever_release_named_them():
    plan, uncapped = plan_for("reference"), plan_for("reference", "uncapped")
    assert {folder.name for folder in REFERENCE.glob("runs/*/*/*")} <= set(plan.trials | uncapped.trials)
    searches = {path.parent.name for path in REFERENCE.glob("searches/*/*/*/result.json")}
    assert searches <= set(plan.searches | uncapped.searches)


def test_the_uncapped_config_cuts_no_run_short():
    plan = plan_for("reference", "uncapped")
    for cell in (cell for cell in plan.cells if cell.table != "retuned"):
        search, settings = plan.searches[cell.search], model_class(cell.model).Settings
        steps = [settings.restore(without_protocol(plan.trials[trial])[0]).training for trial in search.trials]
        assert search.seeds == 3 and not any(one.is_cut_short(one.epochs) for one in steps if one), cell


def recorded_winners():
    """For each public data set and model, the winner of its main table, without the settings that are defaults."""
    winners = {}
    for outcome in recorded_outcomes():
        table, dataset, model, group = outcome.cell[:4]
        if (
            outcome.tested
            and dataset in public.FILES
            and table not in ("table4", "retuned")
            and group in ("all", model)
        ):
            identity, settings = outcome.tested[0].record.identity, model_class(model).Settings
            defaults, won = settings().resolved(), settings.restore(identity.settings).resolved()
            models = winners.setdefault(identity.data_hash, {"name": dataset, "models": {}})["models"]
            models[model] = {key: value for key, value in won.items() if defaults.get(key, value) != value}
    return winners


def test_the_packaged_settings_are_the_recorded_winners():
    assert json.loads(tuned.TUNED_FILE.read_text()) == recorded_winners(), "run python tests/test_reference.py"


def test_tuned_settings_are_found_by_the_facts_and_yield_to_given_ones(toy_folder, tmp_path, monkeypatch):
    with pytest.raises(reale.RealeError, match=r"only for .*FB-AUTO"):
        reale.train(toy_folder, tuned=True)
    entry = {"name": "toy", "models": {"m-distmult": {"lr": 0.3, "dim": 40, "epochs": 99}}}
    (tmp_path / "tuned.json").write_text(json.dumps({reale.read(toy_folder).digest(): entry}))
    monkeypatch.setattr(tuned, "TUNED_FILE", tmp_path / "tuned.json")
    settings = reale.train(toy_folder, model="m-distmult", tuned=True, epochs=2).record.identity.settings
    assert (settings["lr"], settings["epochs"]) == (0.3, 2)


if __name__ == "__main__":
    write_json(tuned.TUNED_FILE, recorded_winners())
