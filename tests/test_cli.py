import io
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers import labelled, write_facts

from reale import embeddings, load
from reale.data.loading import load_dataset
from reale.data.split import training_data

QUICK = ["--model", "reale", "--dim", 40, "--epochs", 30]


@pytest.fixture
def run(reale, toy_folder, tmp_path):
    assert reale("train", toy_folder, "--out", tmp_path / "run", *QUICK, "--set", "window=2")[0] == 0
    return tmp_path / "run"


def test_synthesize_then_inspect(reale, tmp_path):
    command = "synthesize", "--out", tmp_path, "--entities", 50, "--relations", "2:0.05", "3:1e-3", "--derived", 4
    assert reale(*command)[0] == reale(*command)[0] == 0
    assert list(pd.read_csv(tmp_path / "relations.csv")) == ["relation", "arity", "operation", "depth", "definition"]
    lines = {split: len((tmp_path / f"{split}.txt").read_text().splitlines()) for split in ("train", "valid", "test")}
    assert json.loads(reale("inspect", tmp_path, "--json")[1])["facts"] == lines
    assert json.loads(reale("inspect", tmp_path / "test.txt", "--json")[1])["facts"] == {"all": lines["test"]}
    before = (tmp_path / "train.txt").read_bytes()
    assert "already holds other data" in reale(*command, "--seed", 1)[2]
    assert (tmp_path / "train.txt").read_bytes() == before


def test_train_writes_its_history(run):
    history = pd.read_csv(run / "history.csv")
    assert list(history) == ["epoch", "loss", "seconds", "valid_mrr"]
    assert history.dropna()["epoch"].tolist() == [25, 30] and history["loss"].iloc[-1] < history["loss"].iloc[0]


@pytest.mark.parametrize("by", ["arity", "relation", "position", "operation", "depth"])
def test_a_breakdown_is_a_group_by_of_the_saved_ranks(reale, run, toy_folder, tmp_path, by):
    result = json.loads(reale("evaluate", run, toy_folder, "--by", by, "--json", "--ranks", tmp_path / "ranks.csv")[1])
    ranks = pd.read_csv(tmp_path / "ranks.csv")
    assert result["queries"] == len(ranks) == (toy_folder / "test.txt").read_text().count("\t")
    assert result["mrr"] == pytest.approx((1 / ranks["rank"]).mean())
    expected = (1 / ranks["rank"]).groupby(ranks[by].astype(str)).mean().to_dict()
    assert {group: values["mrr"] for group, values in result["groups"].items()} == pytest.approx(expected)


def test_a_copied_run_matches_other_files_by_label(reale, run, toy_folder, tmp_path):
    toy, expected = load_dataset(toy_folder), json.loads(reale("evaluate", run, toy_folder, "--json")[1])
    moved = shutil.move(run, tmp_path / "elsewhere")
    for split in toy.splits:
        write_facts(tmp_path / f"other/{split}.tsv", [*labelled(toy, split)[::-1], ("r0", "a stranger", "e1")])
    result = json.loads(reale("evaluate", moved, tmp_path / "other", "--json")[1])
    assert result["queries"] == expected["queries"] + 2
    assert result["mrr"] * result["queries"] == pytest.approx(expected["mrr"] * expected["queries"])


def test_one_file_is_never_split_so_that_training_facts_are_tested(reale, toy_folder, tmp_path):
    file = toy_folder / "train.txt"
    reale("train", file, "--out", tmp_path / "split", "--seed", 5, *QUICK)
    valid = json.loads(reale("evaluate", tmp_path / "split", file, "--split", "valid", "--json")[1])
    assert valid == json.loads((tmp_path / "split/record.json").read_text())["valid"]
    reale("train", file, "--out", tmp_path / "whole", "--no-holdout", *QUICK)
    assert "--no-holdout" in reale("evaluate", tmp_path / "whole", file)[2]
    whole = json.loads(reale("evaluate", tmp_path / "whole", toy_folder / "test.txt", "--no-holdout", "--json")[1])
    assert whole["queries"] == (toy_folder / "test.txt").read_text().count("\t")


def test_a_label_is_not_saved_as_a_formula(reale, tmp_path):
    for split, entities in {"train": "ab", "test": "ba"}.items():
        write_facts(tmp_path / f"{split}.txt", [("=1+1", *entities)])
    reale("train", tmp_path, "--out", tmp_path / "run", *QUICK)
    output = reale("evaluate", tmp_path / "run", tmp_path, "--by", "relation", "--json", "--ranks", tmp_path / "r.csv")[
        1
    ]
    assert list(json.loads(output)["groups"]) == ["=1+1"]
    assert set(pd.read_csv(tmp_path / "r.csv")["relation"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "windw=2"], "unknown setting 'windw'"),
        (["--set", "window=500"], "window=500 is larger than dim=200"),
        (["--lr", "nan"], "setting lr=nan"),
        (["--dim", "100000", "--negatives", "100000"], "GB"),
        (["--set", "loss=full_softmax"], "dot product"),
        (["--epochs", "0"], "setting epochs=0"),
        (["--model", "realy"], "unknown model 'realy'"),
        (["--device", "cuda:99"], "cannot use device 'cuda:99'"),
    ],
)
def test_bad_options_are_named_and_leave_nothing_behind(reale, toy_folder, tmp_path, options, message):
    status, output, errors = reale("train", toy_folder, "--out", tmp_path / "run", "--model", "reale", *options)
    assert (status, output) == (1, "") and message in errors and not (tmp_path / "run").exists()


def test_the_program_fails_without_a_traceback(tmp_path):
    result = subprocess.run([sys.executable, "-m", "reale", "inspect", "nowhere"], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("error: nowhere is not a file")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cli.parser", "numpy"),
        ("experiment.plan", "numpy"),
        ("cli.commands", "torch"),
        ("runs.trainer", "snakemake"),
    ],
)
def test_light_modules_stay_light(module, unwanted):
    code = f"import sys, reale.{module}; sys.exit('{unwanted}' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_split_is_seeded_and_matches_training_on_the_file(reale, toy_folder, tmp_path):
    assert reale("split", toy_folder / "train.txt", "--out", tmp_path, "--seed", 4)[0] == 0
    assert load_dataset(tmp_path).digest() == training_data(load_dataset(toy_folder / "train.txt"), 4).digest()


def test_predict_one_query_or_a_file_of_them(reale, run, tmp_path):
    one = json.loads(reale("predict", run, "--top", 3, "r0", "e1", "?", "--json")[1])
    assert [list(answer) for answer in one] == [["rank", "entity", "score", "probability"]] * 3
    (tmp_path / "queries.csv").write_text("r2,?,e1,e2\n\nr0,e1,?\nr2,?,e1,e2\n")
    many = json.loads(reale("predict", run, "--file", tmp_path / "queries.csv", "--top", 3, "--json")[1])
    assert many[0] == many[2] != one and [answer["entity"] for answer in many[1]] == [
        answer["entity"] for answer in one
    ]
    table = pd.read_csv(io.StringIO(reale("predict", run, "--file", tmp_path / "queries.csv", "--top", 1)[1]))
    assert table["line"].tolist() == [1, 3, 4] and table["entity"].tolist() == [
        answers[0]["entity"] for answers in many
    ]
    whole = json.loads(reale("score", run, "r0", "e1", one[0]["entity"], "--json")[1])
    assert whole[0]["score"] == pytest.approx(one[0]["score"], rel=1e-5)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("r0 E11 ?", "unknown entity 'E11'. Did you mean 'e11'"),
        ("r00 e1 ?", "unknown relation 'r00'. Did you mean 'r0'"),
        ("r0 e1 ? e2", "'r0' has arity 2, but was given 3"),
        ("? e1 ?", "either its relation or some entities"),
        ("? e1 e2 e3 e4 e5", "no relation has arity 5"),
        ("r0 e1 e2", "needs an open position"),
    ],
)
def test_a_bad_query_is_explained_with_its_line_and_loses_no_other(reale, run, tmp_path, query, message):
    assert message in reale("predict", run, *query.split())[2]
    (tmp_path / "queries.txt").write_text(f"r0 e1 ?\n{query}\nr0 ? e1\n")
    status, output, errors = reale("predict", run, "--file", tmp_path / "queries.txt", "--top", 1)
    assert status == 1 and "queries.txt, line 2" in errors and message in errors
    table = pd.read_csv(io.StringIO(output), index_col="line")
    assert table["entity"].notna().tolist() == table["error"].isna().tolist() == [True, False, True]
    assert message in table["error"][2]


def test_labels_stay_text_in_csv_and_exact_in_json(reale, tmp_path):
    labels = ["=1+1", "007", "NA", "-x", "東京", '"Weird Al']
    write_facts(tmp_path / "facts.txt", [("r", a, b) for a in labels for b in labels])
    reale("train", tmp_path / "facts.txt", "--no-holdout", "--out", tmp_path / "run", *QUICK)
    answers = json.loads(reale("predict", "--json", "--exclude", "none", tmp_path / "run", "--", "r", "-x", "?")[1])
    assert (
        {answer["entity"] for answer in answers}
        == set(json.loads(reale("export", tmp_path / "run", "--json")[1]))
        == set(labels)
    )
    exported = pd.read_csv(io.StringIO(reale("export", tmp_path / "run")[1]), dtype=str, keep_default_na=False)
    assert set(exported["label"]) == {"'=1+1", "007", "NA", "'-x", "東京", '"Weird Al'} and exported.shape == (6, 41)
    assert (
        exported.iloc[:, 1:].astype("float32").to_numpy().tolist()
        == embeddings(load(tmp_path / "run")).to_numpy().tolist()
    )


def test_several_groups_and_the_filter_are_shown(reale, toy_folder, tmp_path):
    reale("train", toy_folder, "--out", tmp_path, "--model", "rules")
    _, output, errors = reale("evaluate", tmp_path, toy_folder, "--split", "valid", "--by", "arity,position", "--json")
    result = json.loads(output)
    assert "2, 1" in result["groups"] and "in train or valid is not a rival" in errors
    assert sum(group["queries"] for group in result["groups"].values()) == result["queries"]
