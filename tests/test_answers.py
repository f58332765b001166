"""What a trained run can be asked: probabilities, open queries, new facts, doubtful facts and missing ones."""

import json

import numpy as np
import pytest
import torch
from helpers import quick, shop, vocabulary_of, write_facts

import reale
from reale.backends.counting import Scorer
from reale.data.facts import Facts
from reale.data.index import FactIndex
from reale.engine.calibration import Rivalry, calibrate
from reale.predictors import rules
from reale.runs import completion

FACTS = shop(300)
MISSING = FACTS[:40:4]
_, SELLER, BUYER, ITEM = SALE = MISSING[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    reale.train([fact for fact in FACTS if fact not in MISSING], folder, device="cpu", **quick("hybrid"))
    return folder


@pytest.fixture
def run(folder):
    return reale.load(folder)


@pytest.mark.parametrize("scale", [0.01, 1, 50])
def test_probabilities_are_calibrated_whatever_the_scale_of_the_scores(scale):
    count, entities = 6000, 30
    logits = torch.randn(count, entities) * 3 * torch.rand(count, 1)
    answers = torch.multinomial(logits.softmax(1), 1)[:, 0].numpy()
    facts = Facts(np.arange(count, dtype=np.int32), answers[:, None].astype(np.int32))
    scorer = Scorer(lambda queries, _: scale * logits[queries.relation], entities, torch.device("cpu"), None)
    indexes = (FactIndex(part, vocabulary_of(entities, [1] * count)) for part in (facts[:3000], facts[:0]))
    calibration = calibrate(scorer, facts[:3000], *indexes, stay_held_out=False)
    rivalry, leaders = Rivalry.of(scale * logits[3000:].numpy(), (np.empty(0, int),) * 2)
    chances, true = (
        calibration.probabilities(rivalry, rivalry.leaders),
        logits[3000:].softmax(1).gather(1, torch.tensor(leaders)),
    )
    assert np.abs(chances - true.numpy())[:, :3].mean() < 0.025 and (np.diff(chances) <= 0).all()


def test_a_learned_answer_is_left_out_with_a_notice_or_else_is_certain(run, caplog):
    relation, seller, buyer, item = FACTS[-1]
    assert buyer not in set(reale.predict(run, (relation, seller, "?", item))["entity"])
    assert "known answer" in caplog.text and buyer in caplog.text
    answers = reale.predict(run, (relation, seller, "?", item), exclude="none").set_index("entity")
    assert answers["probability"][buyer] == 1 > answers["probability"].iloc[-1]


def test_answers_are_of_a_kind_that_fills_the_role(run):
    query = "sold", SELLER, BUYER, "?"
    assert {label[0] for label in reale.predict(run, query, top=99)["entity"]} == {"i"}
    assert {label[0] for label in reale.predict(run, query, top=99, any_kind=True)["entity"]} == {"i", "p"}


def test_no_kind_is_assumed_for_a_role_that_draws_on_many():
    facts = [fact for n in range(60) for fact in [("tagged", f"x{n}"), (f"kind{n}", f"x{n}"), (f"other{n}", f"y{n}")]]
    assert len(reale.predict(reale.train({"train": facts}, model="rules"), ("tagged", "?"), top=999)) == 60


def test_candidates_limit_the_answers_and_change_no_score(reale, folder, tmp_path, caplog):
    (tmp_path / "some.txt").write_text(f"\ufeff p7 \r\n{BUYER}\r\n\r\ni3\r\nnobody, really\r\n")
    query = "predict", folder, "sold", SELLER, "?", ITEM, "--json", "--exclude", "none"
    everyone = json.loads(reale(*query, "--top", 99, "--any-kind")[1])
    some = json.loads(reale(*query, "--candidates", tmp_path / "some.txt")[1])
    wanted = [answer for answer in everyone if answer["entity"] in ("p7", BUYER, "i3")]
    assert (
        some == [answer | {"rank": rank} for rank, answer in enumerate(wanted, 1)] and "'nobody, really'" in caplog.text
    )


@pytest.mark.parametrize("most_tried_in_full", [0, 10_000])
def test_several_open_positions(run, monkeypatch, most_tried_in_full):
    monkeypatch.setattr(completion, "MOST_TRIED_IN_FULL", most_tried_in_full)
    answers = reale.predict(run, ("sold", SELLER, "?", "?"), top=3, explain=True)
    facts = [("sold", SELLER, *pair) for pair in answers["entities"]]
    assert facts[0] in MISSING and SALE in facts and answers["reasons"][0][0]["facts"][0][0] == "bought"
    assert answers["score"].tolist() == pytest.approx(reale.score(run, facts)["score"].tolist(), abs=1e-4)


def test_one_file_may_mix_every_kind_of_query(reale, folder, tmp_path):
    lines = [("?", *SALE[1:]), ("sold", SELLER, "", "?"), ("sold", "?", "?", ITEM), (*SALE[:3], "?")]
    status, output, _ = reale("predict", folder, "--file", write_facts(tmp_path / "q.tsv", lines), "--top", 1, "--json")
    [relation], [error], [pair], [entity] = json.loads(output)
    assert (status, error, relation["relation"], entity["entity"]) == (1, {"error": "a cell is empty"}, "sold", ITEM)
    assert list(pair) == ["rank", "entities", "score"] and ("sold", *pair["entities"], ITEM) in MISSING
    assert len(reale("predict", folder, "--file", tmp_path / "q.tsv", "--top", 1, "--explain")[1].splitlines()) == 5


def test_an_unknown_label_loses_no_other_score(reale, folder, tmp_path):
    status, output, _ = reale(
        "score", folder, "--file", write_facts(tmp_path / "f.tsv", [(*SALE[:3], "x"), SALE]), "--json"
    )
    assert status == 1 and [list(row) for row in json.loads(output)] == [["fact", "error"], ["fact", "score"]]


@pytest.mark.parametrize("key", ["rules", "hybrid"])
def test_every_certain_answer_is_found_however_many_share_an_entity(key):
    facts = [(relation, f"a{n}", f"b{n}") for n in range(100) for relation in ("original", "copy")]
    facts += [("original", "hub", f"x{n}") for n in range(400)] + [("noise", f"y{n}", "z") for n in range(400)]
    run = reale.train({"train": facts}, model=key, **quick(key))
    answers = reale.predict(run, ("copy", "hub", "?"), top=400, explain=True)
    assert set(answers["entity"]) == {f"x{n}" for n in range(400)} and set(answers["basis"]) == {"rules"}


@pytest.mark.parametrize(("key", "few_facts"), [("rules", 0), ("hybrid", 0), ("hybrid", 20_000)])
def test_new_facts_entities_and_relations_count_at_once(key, few_facts, tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "FEW_FACTS", few_facts)
    run = reale.train(FACTS, model=key, **quick(key))
    before = reale.predict(run, (*SALE[:3], "?"))
    wider = [(name, f"p{n}", f"p{n + 1}", "i1", "i2", "zoe") for n in range(12) for name in ("wide", "alike")]
    reale.add(run, [("bought", "zoe", "p1", "kite"), *wider[:-1], FACTS[0]], tmp_path)
    larger = reale.load(tmp_path)
    assert larger.record.added_facts == len(wider) and reale.predict(run, (*SALE[:3], "?")).equals(before)
    assert reale.predict(larger, ("sold", "p1", "?", "kite"))["entity"][0] == "zoe"
    assert reale.predict(larger, (*wider[-1][:2], "?", *wider[-1][3:]))["entity"][0] == wider[-1][2]
    assert reale.ranks(larger, FACTS).equals(reale.ranks(run))
    with pytest.raises(reale.RealeError, match="training used them all"):
        reale.evaluate(larger, wider[:4], holdout=False)
    with pytest.raises(reale.RealeError, match="'sold' has arity 3, but was given 2"):
        reale.add(run, [SALE, SALE[:3]])


@pytest.mark.parametrize("embedding", ["rolenet", "reale"])
def test_adding_moves_only_the_vectors_of_new_entities(embedding):
    run = reale.train(FACTS, embedding=embedding, **quick("hybrid"))
    larger = reale.add(run, [("sold", "zoe", "p1", "i1"), ("sold", "yan", "p2", "i2")])
    old, new = reale.embeddings(run), reale.embeddings(larger)
    assert new[:-2].equals(old) and not np.allclose(new.loc["zoe"], new.loc["yan"])
    assert reale.embeddings(larger, "relations").equals(reale.embeddings(run, "relations"))


def test_an_embedding_alone_says_what_it_cannot_do():
    run = reale.train(FACTS, model="m-distmult", **quick("m-distmult"))
    for action in (lambda: reale.add(run, [SALE]), lambda: reale.audit(run), lambda: reale.discover(run)):
        with pytest.raises(reale.RealeError, match="'hybrid'"):
            action()


@pytest.mark.parametrize("key", ["rules", "hybrid"])
def test_a_planted_mistake_is_judged_without_itself_and_corrected(key):
    tracks = [["track", f"t{n}", f"album{n % 20}", f"genre{n % 20 % 6}"] for n in range(200)]
    for fact in tracks[:5]:
        fact[3] = "genre5"
    run = reale.train(tracks, model=key, **quick(key))
    doubts = reale.audit(run, top=5)
    assert sorted(doubts["fact"]) == tracks[:5] and set(doubts["position"]) == {3}
    assert doubts["suggestion"].tolist() == [f"genre{fact[1][1:]}" for fact in doubts["fact"]]
    scores = reale.score(run, tracks)["score"]
    assert scores[:5].max() < scores[5:].min()


def test_the_missing_facts_are_discovered_with_their_reasons(reale, folder):
    found = json.loads(reale("discover", folder, "--top", len(MISSING) + 1, "--json")[1])
    assert {tuple(row["fact"]) for row in found[:-1]} == set(MISSING) and found[-1]["score"] < found[-2]["score"] / 2
    assert all(row["reasons"][0]["operation"] == "renaming" for row in found[:-1])
    assert {row["fact"][0] for row in json.loads(reale("discover", folder, "--relation", "bought", "--json")[1])} == {
        "bought"
    }
    assert "Did you mean 'sold'" in reale("discover", folder, "--relation", "solt")[2]
    assert reale("discover", folder)[0] == reale("audit", folder)[0] == 0


def test_a_run_with_no_rules_to_apply_finds_nothing():
    run = reale.train([("r", "a", "b")], model="rules")
    assert reale.audit(run).empty and reale.discover(run).empty and reale.predict(run, ("?", "a", "b")).empty


def test_adding_only_known_facts_changes_no_answer(run, tmp_path):
    reale.add(run, FACTS[-3:], tmp_path)
    query = "sold", SELLER, "?", "?"
    assert reale.predict(reale.load(tmp_path), query, exclude="none").equals(reale.predict(run, query, exclude="none"))


def test_further_answers_are_likelier_where_validation_facts_may_be_among_them():
    facts = [("likes", f"p{a}", f"i{b}") for a, b in np.argwhere(np.random.default_rng(0).random((60, 30)) < 0.3)]
    run = reale.train({"train": facts[::3] + facts[1::3], "valid": facts[2::3]}, model="rules")
    shown, hidden = (reale.predict(run, ("likes", "p1", "?"), top=30, exclude=kind) for kind in ("train", "all"))
    both = hidden.merge(shown, on="entity")
    assert 1.2 < both["probability_y"].mean() / both["probability_x"].mean() < 2
