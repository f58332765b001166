import json

import pytest
import yaml
from helpers import ROOT, code_blocks, write_facts

from reale.errors import RealeError
from reale.experiment import jobs
from reale.experiment.plan import Plan
from reale.registry import model_class


@pytest.fixture
def config():
    return yaml.safe_load((ROOT / "config/config.yaml").read_text()) | {"models": ["reale"]}


def trials(plan, table, dataset="JF17K", group="all"):
    [cell] = [cell for cell in plan.cells if (cell.table, cell.dataset, cell.group) == (table, dataset, group)]
    return {trial: plan.trials[trial] for trial in plan.searches[cell.search].trials}


def test_the_default_config_is_appendix_d(config):
    small = trials(Plan(config), "table4").values()
    assert sorted((t["lr"], t["window"]) for t in small) == [
        (a, w) for a in (0.05, 0.08, 0.1, 0.2) for w in (1, 2, 4, 5, 8)
    ]
    assert {(t["dim"], t["epochs"], t["negatives"], t["batch_size"], t["nonlinearity"]) for t in small} == {
        (200, 1000, 10, 128, "sigmoid")
    }


def test_tables_share_their_trials(config):
    plan = Plan(config)
    small = trials(plan, "table4").keys()
    assert trials(plan, "figure3", group="100").keys() < small == trials(plan, "table5", group="sigmoid").keys()
    assert small < trials(plan, "table2").keys() and not small & trials(plan, "table4", "FB-AUTO").keys()


def test_a_trial_is_identified_by_its_values_not_their_spelling_or_neighbours(config):
    before = Plan(config).trials.keys()
    config["grids"]["reale"] |= {"lr": [0.5, "2e-1", 0.1, 0.08, "0.05"], "hidden_dropout": [0.0], "dim": "200"}
    assert before < Plan(config).trials.keys()


def test_a_model_s_revision_is_part_of_a_trial_s_identity(config, monkeypatch):
    before = Plan(config).trials.keys()
    monkeypatch.setattr(model_class("reale"), "revision", 99)
    assert not before & Plan(config).trials.keys()


def test_a_user_s_model_is_another_once_any_module_that_it_imports_means_something_else(config, tmp_path, monkeypatch):
    model = code_blocks("docs/adding-a-model.md", "python")[0]
    (tmp_path / "helped_models.py").write_text(f"from helping import scales\n{model}")
    (tmp_path / "helping").mkdir()
    (tmp_path / "helping/__init__.py").touch()
    (tmp_path / "helping/scales.py").write_text("from .constants import SCALE\n")
    monkeypatch.syspath_prepend(tmp_path)
    config |= {"models": ["helped_models:Diagonal"], "grids": {"helped_models:Diagonal": {}}, "overrides": []}

    def trial_ids(text):
        (tmp_path / "helping/constants.py").write_text(text)
        return Plan(config, cache=tmp_path / "cache.json").trials.keys()

    assert trial_ids("SCALE = 1") == trial_ids("# of every score\nSCALE  =  1\n") != trial_ids("SCALE = 2")


def test_own_data_is_identified_by_its_content(config, tmp_path):
    def trial_ids(name, entity):
        path = write_facts(tmp_path / name / "train.txt", [("r", entity)]).parent
        return Plan(config | {"datasets": ["mine"], "data": {"mine": {"path": str(path)}}}).trials.keys()

    assert trial_ids("here", "a") == trial_ids("there", "a") != trial_ids("here", "b")


def test_a_table_can_leave_out_a_row(config):
    plan = Plan(
        config | {"models": ["hybrid"], "left_out": {"beyond": ["no paths", "with ReAlE", ["WN18RR", "no messages"]]}}
    )
    assert {cell.group for cell in plan.cells if cell.table == "beyond"} == {
        "hybrid",
        "high effort",
        "high effort with valid",
        "no validation fitting",
        "with valid",
    }


def test_an_override_applies_where_it_matches(config):
    config["overrides"] = [{"dataset": "FB-AUTO", "table": "table2", "grid": {"lr": 0.3, "window": 2, "negatives": 5}}]
    plan = Plan(config)
    assert {(t["lr"], t["negatives"]) for t in trials(plan, "table2", "FB-AUTO").values()} == {(0.3, 5)}
    assert len(trials(plan, "table2")) == 40


def test_an_override_can_change_the_budget_of_several_data_sets(config):
    config["overrides"] = [{"dataset": ["FB-AUTO", "M-FB15K"], "seeds": 1, "max_epochs": 7, "remark": "short"}]
    plan = Plan(config)
    budgets = {
        cell.dataset: (search.seeds, plan.trials[search.trials[0]]["epochs"], cell.remark)
        for cell in plan.cells
        if cell.table == "table4" and (search := plan.searches[cell.search])
    }
    assert budgets == {"JF17K": (3, 1000, ""), "FB-AUTO": (1, 7, "short"), "M-FB15K": (1, 7, "short")}


def test_screening_is_the_default_only_where_it_saves_epochs(config):
    plan = Plan(config | {"models": ["m-distmult", "getd"], "datasets": ["FB-AUTO"], "retune": {"trials": 0}})
    notes = {cell.model: cell.note for cell in plan.cells if cell.table == "table2"}
    assert notes["getd"] == "best of 4 trials" and "only 3 went on after 100 epochs" in notes["m-distmult"]


def test_screening_can_keep_the_best_for_each_value_of_a_setting(config, tmp_path, monkeypatch):
    plan = Plan(config | {"screen_epochs": 5, "screen_keep": 1, "screen_each": "window", "datasets": ["FB-AUTO"]})
    [search] = [plan.searches[cell.search] for cell in plan.cells if cell.table == "table4"]
    settings = [plan.trials[trial] for trial in search.screening]
    order = sorted(range(20), key=lambda index: (-settings[index]["window"], -settings[index]["lr"]))
    monkeypatch.setattr(jobs, "best_first", lambda _: order)
    jobs.screen(tmp_path / "finalists.json", json.dumps(search.heats), search.keep)
    finalists = [settings[index] for index in json.loads((tmp_path / "finalists.json").read_text())]
    assert [(trial["lr"], trial["window"]) for trial in finalists] == [(0.2, window) for window in (1, 2, 4, 5, 8)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datasets": ["JF17k"]}, "unknown data set 'JF17k'"),
        ({"models": ["ReAlE"]}, "unknown model 'ReAlE'"),
        ({"window_counts": [7]}, "does not divide"),
        ({"data": {"REL-ER": {"like": "REL-ER"}}}, "like itself"),
    ],
)
def test_mistakes_are_named(config, change, message):
    with pytest.raises(RealeError, match=message):
        Plan(config | change)


def test_equal_tuning_gives_each_model_the_same_points_and_every_loss_that_it_supports(config):
    config |= {"models": ["reale", "hype", "rolenet", "hybrid"], "datasets": ["FB-AUTO"]}
    plan = Plan(config)
    searches = {cell.model: plan.searches[cell.search] for cell in plan.cells if cell.table == "retuned"}
    tried = {model: [plan.trials[trial] for trial in search.trials] for model, search in searches.items()}
    assert {model: len({trial["loss"] for trial in own}) for model, own in tried.items()} == {
        "reale": 2,
        "hype": 5,
        "rolenet": 2,
    }
    assert [trial["dim"] for trial in tried["reale"]] == [trial["dim"] for trial in tried["hype"]]
    assert [trial["input_dropout"] for trial in tried["reale"]] == [trial["dropout"] for trial in tried["hype"]]
    assert [len(tried["hype"]), *map(searches["hype"].kept_after, range(3))] == [24, 8, 3, 1]
