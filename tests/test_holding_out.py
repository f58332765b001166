"""By default a run is measured on held-out facts and then learns them. What it learned never passes as held out."""

import json

import pytest
from helpers import labelled, quick, shop, write_facts

import reale
from reale.data import overlaps
from reale.data.split import training_data
from reale.files import digest

FACTS = shop()


@pytest.fixture(scope="module")
def splits():
    dataset = training_data(reale.read(FACTS), seed=0)
    return {name: labelled(dataset, name) for name in dataset.splits}


@pytest.mark.parametrize("holdout", [True, False])
def test_every_answer_that_the_file_makes_certain_is_found_and_trusted(holdout):
    facts = shop(300)
    missing = facts[:200:4]
    run = reale.train([fact for fact in facts if fact not in missing], holdout=holdout, **quick("hybrid"))
    answers = reale.predict_many(run, [(*fact[:2], "?", fact[3]) for fact in missing], top=1)
    is_right = [(*fact[:2], entity, fact[3]) in facts for fact, entity in zip(missing, answers["entity"], strict=True)]
    assert all(is_right) and answers["probability"].mean() > 0.8


@pytest.mark.parametrize("key", ["hybrid", "rules", "m-transh"])
def test_one_file_reports_the_measurement_from_before_it_was_all_learned(key, splits, tmp_path):
    reale.train(FACTS, tmp_path, model=key, **quick(key))
    whole, apart = reale.load(tmp_path), reale.train(splits, model=key, **quick(key))
    assert (len(whole.learned), len(apart.learned)) == (len(FACTS), len(splits["train"]))
    for split in ("valid", "test"):
        assert reale.ranks(whole, FACTS, split).equals(reale.ranks(apart, splits, split))


def test_an_embedding_goes_on_to_learn_the_held_out_facts(splits):
    whole, apart = (
        reale.train(data, model="m-transh", **quick("m-transh", epochs=100, lr=0.2)) for data in (FACTS, splits)
    )
    gains = reale.score(whole, FACTS)["score"] - reale.score(apart, FACTS)["score"]
    was_held_out = [fact not in splits["train"] for fact in FACTS]
    assert gains[was_held_out].mean() > gains.mean() + 0.01


def test_with_valid_learns_the_validation_facts_and_never_the_test_facts(splits):
    run = reale.train(splits, model="rules", with_valid=True)
    assert set(map(tuple, run.dataset.vocabulary.labels_of(run.learned))) == {*splits["train"], *splits["valid"]}
    assert reale.evaluate(run, split="valid")["mrr"]["all"] == run.record.valid["mrr"] < 1
    assert reale.evaluate(run)["mrr"]["all"] > reale.evaluate(reale.train(splits, model="rules"))["mrr"]["all"]
    with pytest.raises(reale.RealeError, match="no validation facts"):
        reale.train({"train": FACTS}, model="rules", with_valid=True)


def test_a_table_with_a_key_and_a_tiny_file_need_no_option():
    keyed = reale.train([("track", f"t{n}", f"album{n % 9}", f"genre{n % 3}") for n in range(90)], model="rules")
    assert reale.evaluate(keyed, by="position")["mrr"]["3"] == 1
    tiny = reale.train(FACTS[:1], model="rules")
    assert len(tiny.learned) == 1 and tiny.record.valid is None


def test_another_split_of_the_training_file_is_not_scored(reale, tmp_path):
    file = write_facts(tmp_path / "facts.txt", FACTS)
    reale("train", file, "--out", tmp_path / "run", "--model", "rules")
    reale("split", file, "--out", tmp_path / "other", "--seed", 1)
    for arguments in ([tmp_path / "other"], [tmp_path / "other", "--split", "valid"], [file, "--no-holdout"]):
        status, output, errors = reale("evaluate", tmp_path / "run", *arguments)
        assert (status, output) == (1, "") and "training used them all" in errors
    assert json.loads(reale("evaluate", tmp_path / "run", file, "--json")[1])["mrr"] < 1


@pytest.mark.parametrize("key", ["rules", "m-distmult"])
def test_held_out_facts_that_are_also_training_facts_count_nowhere(key, splits, caplog):
    leaky = {name: facts + splits["train"][:60] * (name != "train") for name, facts in splits.items()}
    ours, clean = (reale.train(data, model=key, **quick(key)) for data in (leaky, splits))
    assert ours.record.valid == clean.record.valid and "60 validation facts are also training facts" in caplog.text
    for split in ("valid", "test"):
        assert reale.ranks(ours, split=split).equals(reale.ranks(clean, split=split))


def test_validation_facts_that_are_all_training_facts_are_not_used(splits):
    run = reale.train({"train": FACTS, "valid": FACTS[:30]}, model="m-distmult", **quick("m-distmult"))
    assert run.record.valid is None


def test_a_published_data_set_keeps_its_overlaps(splits, monkeypatch):
    leaky = splits | {"test": splits["test"] + splits["train"][:2]}
    monkeypatch.setattr(overlaps, "PUBLISHED", {digest([len(splits["train"]), sorted(splits["valid"])])})
    assert reale.evaluate(reale.train(leaky, model="rules"))["facts"]["all"] == len(leaky["test"])


def test_the_facts_that_the_combiner_was_fitted_on_are_not_held_out():
    facts = shop(400)
    valid = facts[::5]
    data = {"train": [fact for fact in facts if fact not in valid], "valid": valid}
    run = reale.train(data, **quick("hybrid"))
    metrics = reale.evaluate(run, split="valid").loc["all"]
    assert metrics["facts"] == len(valid) - len(valid) * 4 // 5 and metrics["mrr"] == pytest.approx(
        run.record.valid["mrr"]
    )
    assert reale.evaluate(run, valid, holdout=False)["facts"]["all"] == metrics["facts"]


def test_a_run_remembers_how_its_data_was_read(reale, tmp_path, caplog):
    sales = [fact[1:] for fact in FACTS if fact[0] == "sold"]
    lines = ["seller:buyer:item", *(":".join(row) for row in sales), "p1:p2:café"]
    (file := tmp_path / "sales.txt").write_text("\n".join(lines), encoding="latin-1")
    options = "--relation", "sold", "--header", "--separator", ":", "--encoding", "latin-1"
    run = tmp_path / "run"
    assert reale("train", file, "--out", run, "--model", "rules", *options)[0] == 0
    assert reale("evaluate", run, file)[0] == 0
    expected = json.loads(reale("predict", run, "sold", "p1", "?", "café", "--json")[1])
    forms = ["p1:?:café", "item:seller:buyer\ncafé:p1:?", "sold,p1,?,café"]
    for text, encoding in [*((text, "utf-8") for text in forms), (forms[0], "latin-1")]:
        (tmp_path / "queries.txt").write_text(text, encoding=encoding)
        assert json.loads(reale("predict", run, "--file", tmp_path / "queries.txt", "--json")[1]) == [expected], text
    (tmp_path / "new.txt").write_text("buyer:seller:item\nzoe:p1:i1\n")
    assert reale("add", run, tmp_path / "new.txt", "--out", tmp_path / "more")[0] == 0
    assert "left out 1" in reale("predict", tmp_path / "more", "sold", "?", "zoe", "i1")[2] + caplog.text
