"""Statements with qualifiers, and RDF."""

import hashlib
import json
import tarfile

import numpy as np
import pandas as pd
import pytest
import torch

import reale as library
from reale import RealeError
from reale.data import public
from reale.data.facts import Facts


def awards(seed=0):
    """A prize goes with its field, and its sharers come in any number."""
    random, rows = np.random.default_rng(seed), []
    for person in range(150):
        field = random.integers(5)
        pairs = [("field", f"f{field}"), *(("with", f"p{other}") for other in random.choice(150, person % 3, False))]
        rows += [[f"p{person}", "won", f"prize{field}", *np.ravel(pairs).tolist()], [f"p{person}", "in", f"f{field}"]]
    return rows


def reordered(row, random):
    return [*row[:3], *random.permutation(np.reshape(row[3:], (-1, 2))).ravel().tolist()]


@pytest.fixture(scope="module")
def run():
    return library.train(library.read(awards(), format="statements"), dim=16, epochs=10, progress=False)


def test_the_order_of_qualifiers_changes_nothing(run):
    random = np.random.default_rng(0)
    shuffled = [reordered(row, random) for row in awards()]
    assert library.read(shuffled, format="statements").digest() == library.read(awards(), format="statements").digest()
    query = ["p1", "won", "prize1", "with", "?", "with", "p70", "field", "f1", "with", "p9"]  # a form that is new
    first, *others = (library.predict(run, reordered(query, random), top=150) for _ in range(4))
    for other in others:
        pd.testing.assert_frame_equal(other, first)


def test_the_place_of_the_open_value_does_not_hint_at_it(run):
    schema, scorer = run.dataset.vocabulary.schema, run.predictor.scorer()
    facts = run.learned[run.learned.relation == schema.relations.index("won {field, with, with}")]
    swapped = Facts(facts.relation, facts.entities[:, [0, 1, 2, 4, 3]])
    scores = scorer.score(facts, np.full(len(facts), 3)), scorer.score(swapped, np.full(len(facts), 4))
    torch.testing.assert_close(*scores, rtol=0, atol=0)


def test_statements_are_ranked_by_role_saved_and_added_to(reale, run, tmp_path):
    metrics = library.evaluate(run, by="role")
    assert list(metrics.index) == ["all", "object", "qualifier", "subject"] and metrics.loc["object", "mrr"] > 0.7
    run.save(tmp_path / "run")
    (tmp_path / "new.txt").write_text("ann,won,prize2,year,1999,field,f2\n")
    assert reale("add", tmp_path / "run", tmp_path / "new.txt", "--out", tmp_path / "more")[0] == 0
    (tmp_path / "asked.txt").write_text("ann,in,?\nann,won,?,feld,f2\nann,won,?,field\n")
    answers = json.loads(reale("predict", tmp_path / "more", "--file", tmp_path / "asked.txt", "--json")[1])
    assert answers[0][0]["entity"] == "f2"
    assert "Did you mean 'field'" in answers[1][0]["error"] and "a label is missing" in answers[2][0]["error"]


def test_split_writes_statements_again(reale, tmp_path):
    longest = ["a", "r", "b", *["q", "c"] * 100]
    (tmp_path / "all.txt").write_text("".join(",".join(row) + "\n" for row in [*awards(), longest]))
    assert reale("split", tmp_path / "all.txt", "--format", "statements", "--out", tmp_path / "parts")[0] == 0
    whole, parts = (library.read(tmp_path / name, format="statements") for name in ("all.txt", "parts"))
    assert parts.vocabulary == whole.vocabulary and len(parts.known("all")) == 301


def test_what_does_not_fit_is_refused():
    with pytest.raises(RealeError, match="'reale' is positional"):
        library.train(library.read(awards(), format="statements"), model="reale")
    with pytest.raises(RealeError, match="line 2: a cell is empty or missing"):
        library.read([["a", "r", "b"], ["a", "r", "b", "q"]], format="statements")


def test_turtle_and_n_triples_give_the_same_facts(tmp_path):
    (tmp_path / "a.ttl").write_text('\ufeff@prefix : <x:> .\n:ann :knows :bo, _:c ; :name "Ann\\tLee"@en ; :age 7 .')
    lines = "<x:knows> <x:bo>", "<x:knows> _:c", '<x:name> "Ann Lee"@en', '<x:age> "7"'
    (tmp_path / "a.txt").write_text("".join(f"<x:ann> {line} .\n" for line in lines))
    turtle, triples = library.read(tmp_path / "a.ttl"), library.read(tmp_path / "a.txt", format="rdf")
    assert turtle.digest() == triples.digest()
    assert turtle.vocabulary.entities == ["7", "Ann Lee@en", "_:c", "x:ann", "x:bo"]
    (tmp_path / "b.ttl").write_text("<x:a> <x:b> [ <x:c> 1 ] .")
    assert library.read(tmp_path / "b.ttl").digest() == library.read(tmp_path / "b.ttl").digest()
    (tmp_path / "b.ttl").write_text("<x:a> <x:b> 1 .\n<x:a> <x:b> .")
    with pytest.raises(RealeError, match=r"b\.ttl .*line 2"):
        library.read(tmp_path / "b.ttl")


def test_a_public_archive_is_unpacked_and_read_in_its_own_format(tmp_path, monkeypatch):
    (tmp_path / "mirror/tiny").mkdir(parents=True)
    (tmp_path / "train.txt").write_text("ann\tknows\tbo\n")
    with tarfile.open(path := tmp_path / "mirror/tiny/tiny.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "train.txt", "train.txt")
    checksum = "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(
        public.FILES, "tiny", [public.PinnedFile("tiny", path.name, "a/b", "c", "d", checksum, "triples")]
    )
    assert library.read("tiny").vocabulary.relations == ["knows"]
