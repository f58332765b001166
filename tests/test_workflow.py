"""The real workflow, in a copy of the project, on tiny data."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from helpers import ROOT, code_blocks

pytest.importorskip("snakemake")
pytestmark = pytest.mark.xdist_group("workflow")

TINY = {"entities": 40, "relations": [[2, 0.04], [2, 0.04], [3, 0.001]], "derived": 9}
CONFIG = {
    "datasets": ["real", "algebra"],
    "hard_datasets": [],
    "models": ["reale"],
    "seeds": 2,
    "retune": {"trials": 0},
    "data": {"real": TINY | {"seed": 3}, "algebra": {"like": "real", "elementary": 4, "derived": 14}},
    "grids": {"reale": {"lr": [0.01, 0.2], "window": 2, "sampling": [{}], "input_dropout": 0, "dim": 40, "epochs": 20}},
    "overrides": [{"table": "table2", "grid": {"negatives": 10, "batch_size": 128}}],
    "algebra_datasets": ["algebra"],
    "ablation_dataset": "real",
    "nonlinearities": ["sigmoid"],
    "window_counts": [20],
}


class Project:
    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"

    def snakemake(self, *arguments, fails=False, **changes):
        (self.folder / "tiny.yaml").write_text(yaml.safe_dump(CONFIG | changes))
        command = [sys.executable, "-m", "snakemake", *arguments, "--configfile", "tiny.yaml"]
        environment = os.environ | {"REALE_DATA_MIRROR": "nowhere", "REALE_DATA_CACHE": str(self.folder / "cache")}
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=400)
        assert bool(result.returncode) == fails, result.stderr
        return result.stdout + result.stderr

    def pending(self, *arguments, **changes):
        """How many jobs of each rule a dry run lists."""
        output = self.snakemake(*arguments, "--dry-run", **changes)
        return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", output, re.M)}

    def append(self, path):
        with (self.folder / path).open("a") as file:
            file.write("# edited\n")


def grid(**changes):
    return {"reale": CONFIG["grids"]["reale"] | changes}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project") / "with space")
    for name in ("src", "workflow", "config", "profiles", "envs"):
        shutil.copytree(ROOT / name, project.folder / name)
    shutil.copy(ROOT / "Snakefile", project.folder)
    project.snakemake("all")
    return project


@pytest.fixture
def project(finished, tmp_path):
    return Project(shutil.copytree(finished.folder, tmp_path / "copy"))


def test_every_artifact_is_rendered(finished):
    names = [f"table{n}.{kind}" for n in [*range(1, 6), "3_hard"] for kind in ("csv", "md", "tex")]
    for name in [
        *names,
        "figure3.csv",
        "figure3.png",
        "figure3.pdf",
        "runs.csv",
        "reproduction.csv",
        "appendix_c3.tex",
        "significance.csv",
        "claims.md",
        "tradeoff.png",
        "report.html",
    ]:
        assert (finished.results / name).stat().st_size > 0
    finished.snakemake("--report", "report.html")
    assert (finished.folder / "report.html").exists()


def test_a_cell_is_the_mean_test_score_of_the_best_trial_on_validation(finished):
    runs = pd.read_csv(finished.results / "runs.csv")
    assert len(runs) == len(list(finished.results.glob("runs/*/*/*/*/record.json"))) == 6
    runs = runs[runs["dataset"] == "real"]
    winner = runs.loc[runs[runs["seed"] == 0]["valid.mrr"].idxmax(), "trial"]
    assert runs.dropna(subset="test.mrr")["trial"].tolist() == [winner, winner]
    ranks = [
        pd.read_csv(path)["rank"] for path in finished.results.glob(f"runs/real/reale/{winner}/*/test-ranks.csv.gz")
    ]
    [row] = pd.read_csv(finished.results / "table4.csv").to_dict("records")
    assert row["real MRR"] == round(sum((1 / rank).mean() for rank in ranks) / 2, 3)
    assert row["Model"] == "ReAlE (Small)" and "reduced budget: epochs 20 of 1000" in row["note"]


def test_table_3_counts_every_test_fact_once_by_operation(finished):
    counts = pd.read_csv(finished.results / "table3.csv").set_index("Model").loc["#test tuples"]
    [test] = finished.results.glob("data/algebra/*/test.txt")
    assert counts["All"] == counts.filter(like="Operation").sum() == len(test.read_text().splitlines())


def test_appendix_c3_has_each_renaming_for_each_seed(finished):
    renamings, table = (pd.read_csv(finished.results / f"appendix_c3{name}.csv") for name in ("_renamings", ""))
    assert set(renamings["seed"]) == {0, 1} and renamings["rank"].between(1, renamings["relations"]).all()
    learned = pd.read_csv(finished.results / "table3.csv").filter(like="Operation").iloc[0]
    assert table["Test MRR learned"].tolist() == [learned[f"Operation {name}"] for name in table["Operation"]] != []


def test_only_selected_trials_keep_their_weights_and_a_new_winner_is_trained_again(project):
    def runs_with(name):
        return {path.parent for path in project.results.glob(f"runs/real/**/{name}")}

    assert runs_with("weights.safetensors") == runs_with("test.json") < runs_with("record.json")
    [loser] = runs_with("record.json") - runs_with("test.json")
    changes = {
        "grids": grid(lr=json.loads((loser / "record.json").read_text())["identity"]["settings"]["lr"]),
        "seeds": 1,
    }
    project.snakemake("results/table4.csv", **changes)
    assert loser in runs_with("weights.safetensors") and project.pending("results/table4.csv", **changes) == {}


def test_a_user_s_model_and_data_join_by_config_entries(project, toy_folder):
    (project.folder / "src/my_models.py").write_text(code_blocks("docs/adding-a-model.md", "python")[0])
    changes = {"models": ["my_models:Diagonal"], "grids": {"my_models:Diagonal": {"dim": 16, "epochs": 3}}, "seeds": 1}
    data = {"datasets": ["mine"], "data": {"mine": {"path": str(toy_folder / "train.txt")}}}
    project.snakemake("results/table2.csv", "results/reproduction.csv", **changes, **data)
    [row] = pd.read_csv(project.results / "table2.csv").to_dict("records")
    assert row["Model"] == "Diagonal" and row["mine MRR"] > 0 and "reduced" not in row["note"]
    assert "†" not in (project.results / "table2.md").read_text()
    assert set(pd.read_csv(project.results / "reproduction.csv").dropna(subset="measured")["table"]) == {"beyond"}


def test_a_new_folder_runs_the_installed_workflow_on_a_user_s_model_and_data(tmp_path, toy_folder, reale):
    project = Project(tmp_path / "my folder")
    assert reale("init", project.folder)[0] == reale("init", project.folder)[0] == 0
    (project.folder / "my_models.py").write_text(code_blocks("docs/adding-a-model.md", "python")[0])
    models = {"models": ["my_models:Diagonal", "rules"], "grids": {"my_models:Diagonal": {"dim": 16, "epochs": 3}}}
    data = {"datasets": ["mine"], "data": {"mine": {"path": str(toy_folder)}}}
    output = project.snakemake("results/table2.tex", seeds=1, **models, **data)
    assert re.search(r"validation MRR [.\d]+ in \d+ s; no training left", output)
    assert "Rules: in the table beyond the paper" in (project.results / "table2.tex").read_text()
    [log] = project.results.glob("runs/mine/*/*/seed0/train.log")
    assert "epoch 3 of 3" in log.read_text()

    project.append("config/config.yaml")
    status, _, errors = reale("init", project.folder)
    assert status and "config.yaml already exists" in errors


def test_equal_tuning_halves_on_validation_and_needs_no_grid(project):
    (project.folder / "my_models.py").write_text(code_blocks("docs/adding-a-model.md", "python")[0])
    retune = {"trials": 6, "epochs": [1, 2, 4], "space": {"dim": [16]}}
    project.snakemake("results/retuned.csv", models=["my_models:Diagonal"], retune=retune, seeds=1)
    records = [json.loads(path.read_text()) for path in project.results.glob("runs/real/my_models*/*/*/record.json")]
    runs = pd.DataFrame([record["identity"]["settings"] | record["valid"] for record in records])
    first, second, last = (rung.sort_values("mrr")["lr"].tolist() for _, rung in runs.groupby("epochs"))
    assert (len(first), set(second), last) == (6, set(first[-2:]), second[-1:])
    assert len(list(project.results.glob("runs/real/my_models*/*/*/weights.safetensors"))) == 1
    [row] = pd.read_csv(project.results / "retuned.csv").to_dict("records")
    assert row["real MRR"] > 0 and "best of 6 trials, at 1, 2, 4 epochs" in row["note"]


def test_no_published_figure_stands_in_a_measured_cell(finished):
    table = pd.read_csv(finished.results / "reproduction.csv")
    assert ",".join(table) == "table,dataset,model,group,metric,published,measured,std,seeds,note"
    published = table.dropna(subset="published")
    assert len(published) > 200 and published["measured"].isna().all() and published["note"].notna().all()


def test_only_what_an_edit_changes_is_repeated(project):
    assert project.pending() == {}
    assert project.pending(grids=grid(lr=[0.01, 0.1, 0.2]))["train"] == 2
    project.append("src/reale/report/figures.py")
    jobs = project.pending()
    assert "figure3" in jobs and not {"train", "test"} & set(jobs)
    model = project.folder / "src/reale/models/reale.py"
    model.write_text(re.sub(r"revision = \d+", "revision = 99", model.read_text()))
    assert project.pending()["train"] == 4


def test_a_comment_in_every_source_file_retrains_nothing(project):
    for path in project.folder.glob("src/**/*.py"):
        project.append(path)
    assert not {"data", "train", "test", "select", "conclude"} & set(project.pending())


def test_lost_data_and_lost_bookkeeping_retrain_nothing_and_leave_no_stale_table(project):
    shutil.rmtree(project.results / "data")
    shutil.rmtree(project.folder / ".snakemake")
    before = {path: path.read_bytes() for path in project.results.glob("runs/**/record.json")}
    project.snakemake("results/table4.csv", seeds=1)
    assert {path: path.read_bytes() for path in project.results.glob("runs/**/record.json")} == before
    assert "1 seed;" in (project.results / "table4.csv").read_text()


def test_screening_continues_only_the_best_and_a_failed_trial_is_passed_over(project):
    changes = {"grids": grid(lr=[1000, 0.1, 1e-6], dim=19, window=19, nonlinearity="exponent"), "seeds": 1}
    project.snakemake("results/table4.csv", screen_epochs=5, screen_keep=1, ablation_dataset="none", **changes)
    records = [json.loads(path.read_text()) for path in project.results.glob("runs/real/*/*/*/record.json")]
    runs = [(record["identity"]["settings"], record["valid"]) for record in records]
    mrr = {
        (settings["lr"], settings["epochs"]): valid and valid["mrr"]
        for settings, valid in runs
        if settings["dim"] == 19
    }
    best = max([0.1, 1e-6], key=lambda lr: mrr[lr, 5])
    assert set(mrr) == {(1000, 5), (0.1, 5), (1e-6, 5), (best, 20)} and mrr[1000, 5] is None
    [note] = pd.read_csv(project.results / "table4.csv")["note"]
    assert "only 1 went on after 5 epochs" in note and "1 of 4 runs gave non-finite scores" in note


def test_a_failed_download_stops_only_what_needs_it(project):
    (project.results / "table3.csv").unlink()
    output = project.snakemake("all", fails=True, datasets=["real", "algebra", "M-FB15K"])
    assert "could not get train.txt of M-FB15K" in output and "--config datasets=" in output
    assert (project.results / "table3.csv").exists()


@pytest.mark.parametrize(("change", "message"), [({"seed": 3}, "'seed' was unexpected"), ({"seeds": 0}, "minimum")])
def test_the_schema_rejects_mistakes(finished, change, message):
    assert message in finished.snakemake("--dry-run", fails=True, **change)


def keep_only_records(results):
    kept = {
        "record.json",
        "history.csv",
        "test.json",
        "test-ranks.csv.gz",
        "theorems.json",
        "result.json",
        "cells.json",
    }
    for path in list(results.rglob("*")):
        if path.is_file() and path.name not in kept:
            path.unlink()


def test_a_snapshot_has_gaps_with_reasons_and_is_not_mistaken_for_the_finished_tables(project):
    changes = {"overrides": [{"table": "table2", "grid": {"lr": 0.07}, "remark": "<b>later</b>"}]}
    assert "rule train" not in project.snakemake("snapshot", **changes)
    [missing], [measured] = (pd.read_csv(project.results / f"table{n}.csv").to_dict("records") for n in (2, 4))
    assert pd.isna(missing["real MRR"])
    assert missing["note"] == "real: not measured: its runs have not finished; <b>later</b>"
    assert measured["real MRR"] > 0 and "&lt;b&gt;later" in (project.results / "report.html").read_text()
    output = project.snakemake("results/table2.csv", "--dry-run", **changes)
    assert re.search(r"^train +1$", output, re.M) and "Estimate: 2 more runs" in output


def test_the_records_alone_give_the_same_artifacts_and_are_never_measured_again(project):
    def contents(pattern):
        return {path: path.read_bytes() for path in project.results.glob(pattern) if path.is_file()}

    artifacts = contents("*")
    project.snakemake("snapshot")
    keep_only_records(project.results)
    subprocess.run([sys.executable, "-m", "reale.report", "render", project.results], check=True)
    assert artifacts.items() < contents("*").items()
    records = contents("runs/*/*/*/*/*.json")
    project.snakemake("results/table4.csv")
    assert contents("runs/*/*/*/*/*.json") == records and not contents("**/weights.safetensors")


def test_deleting_a_run_its_searches_and_a_table_trains_that_run_again(project):
    [test] = project.results.glob("runs/real/reale/*/seed1/test.json")
    before = test.read_bytes()
    shutil.rmtree(test.parent)
    shutil.rmtree(project.results / "searches/real/reale")
    (project.results / "table4.csv").unlink()
    assert project.snakemake("results/table4.csv").count("rule train:") == 1
    assert test.read_bytes() == before
