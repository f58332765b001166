"""Filling, asking and auditing tables."""

import json

import numpy as np
import pandas as pd
import pytest
from table_helpers import music, with_gaps

import reale as library
from reale import RealeError
from reale.tables.learning.fitting import fit_column
from reale.tables.learning.target import Target


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    tables = music()
    tables["Track"].loc[20, "GenreId"] = tables["Track"].loc[20, "GenreId"] % 3 + 1
    tables["Track"].loc[50, "GenreId"] = None
    library.train(library.read(tables, format="table"), folder := tmp_path_factory.mktemp("run"), progress=False)
    return folder


def genre_of(album):
    return str(music()["Track"].query(f"AlbumId == {album}")["GenreId"].iloc[0])


def test_fill_restores_cells_from_groups_neighbours_and_numbers(reale, tmp_path):
    truth = music(albums=40)["Track"]
    with_gaps(truth, "GenreId", "Price", "AlbumId").to_csv(path := tmp_path / "Track.csv", index=False)
    named = "--column", "genreid", "--column", "Track.Price", "--column", "AlbumId"
    status, report, _ = reale("fill", path, "--out", tmp_path / "out", "--json", *named)
    assert status == 0 and all(row["accuracy"] > row["commonest"] + 0.3 for row in json.loads(report))
    copy, cells = (pd.read_csv(tmp_path / "out" / name) for name in ("Track.csv", "cells.csv"))
    assert list(cells) == ["table", "key", "column", "value", "probability"] and len(cells) == 104
    assert (copy != truth).sum().sum() <= 8
    assert all(copy.loc[row.key - 1, row.column] == row.value for row in cells.itertuples())

    before = path.read_bytes()
    assert "already holds" in reale("fill", path, "--out", tmp_path)[2] and path.read_bytes() == before
    assert "cannot be filled" in reale("fill", path, "--out", tmp_path / "b", "--column", "TrackId")[2]
    assert "Did you mean 'Price'" in reale("fill", path, "--out", tmp_path / "b", "--column", "Prise")[2]


def test_by_default_a_guess_and_a_meant_gap_stay_empty():
    random = np.random.default_rng(0)
    status = random.choice(["sent", "late", "held"], 300)
    table = pd.DataFrame({"status": status, "coin": random.choice(["heads", "tails"], 300), "size": random.random(300)})
    table["reason"] = pd.Series(status).map({"late": "weather", "held": "customs"})
    table["flag"] = np.where(random.random(300) < 0.8, "yes", None)
    gappy = with_gaps(table, "coin", "reason")
    filled = library.fill(gappy)
    assert set(filled.cells["column"]) == {"reason"}
    assert filled.tables["table"]["reason"].fillna("").tolist() == table["reason"].fillna("").tolist()


def test_a_dataframe_keeps_its_index_and_types():
    truth = pd.DataFrame(
        {"size": pd.Categorical(["S", "L"] * 20), "big": pd.array([False, True] * 20), "n": [1, 9] * 20}
    )
    truth = truth.set_axis(pd.Index(range(80, 0, -2), name="id")).astype({"n": "Int8"})
    pd.testing.assert_frame_equal(library.fill(with_gaps(truth, "size", "big")).tables["table"], truth)


def test_a_quantity_gets_a_near_value_and_dates_are_ordered():
    random = np.random.default_rng(0)
    days = random.permutation(400)
    table = pd.DataFrame(
        {"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "height": days + random.random(400)}
    )
    filled = library.fill(with_gaps(table, "height"), columns="height")
    assert (filled.tables["table"]["height"] - table["height"]).abs().max() < 30
    assert filled.accuracy["error"][0] < filled.accuracy["median_error"][0] / 5


def test_evidence_crosses_a_composite_key_and_no_answer_breaks_it():
    random = np.random.default_rng(0)
    rooms = pd.DataFrame({"site_id": np.arange(200) // 10, "room_no": np.arange(200) % 10 + np.arange(200) // 100 * 10})
    rooms["use"] = random.choice(["lab", "office", "store"], 200)
    keys = rooms.assign(label=rooms.pop("use").str.upper()).rename_axis("id").reset_index()
    rooms["use"] = keys["label"].str.lower()
    filled = library.fill({"rooms": rooms, "keys": with_gaps(keys, "label")}, columns="label").tables["keys"]
    assert filled["label"].tolist() == keys["label"].tolist()  # though no two keys share a room
    filled = library.fill({"rooms": rooms, "keys": with_gaps(keys, "room_no")}, columns="keys.room_no").tables["keys"]
    assert len(filled.astype({"site_id": int, "room_no": int}).merge(rooms, on=["site_id", "room_no"])) == 200


@pytest.mark.parametrize("column", ["AlbumId", "GenreId"])
def test_a_filled_cell_is_judged_as_if_it_were_empty(column):
    database = library.read(music(albums=40), format="table")
    predictor, table = fit_column(Target(database, "Track", column), 0)[0], database.tables["Track"]
    predictor.model.trees = None  # those are held out by fold instead
    for row in np.random.default_rng(0).choice(len(table), 5):
        target = Target(database, "Track", column)
        target.codes = np.where(np.arange(len(table)) == row, -1, target.codes)
        target.known, target.commonest = np.flatnonzero(target.codes >= 0), predictor.target.commonest
        target.counts = np.bincount(target.codes[target.known])
        ours, theirs = (one.answers(np.array([row])) for one in (predictor, type(predictor)(target, predictor.model)))
        assert ours.values[0, 0] == theirs.values[0, 0]
        np.testing.assert_allclose(ours.probabilities[0, :2], theirs.probabilities[0, :2], atol=0.02)


def test_queries_go_by_column_name_and_are_explained_in_the_user_s_words(reale, run_folder, tmp_path):
    [best] = json.loads(
        reale("predict", run_folder, "Track", "AlbumId=2", "GenreId=?", "--top", 1, "--json", "--explain")[1]
    )
    name = music()["Genre"]["Name"][int(genre_of(2)) - 1]
    assert best["entity"] == genre_of(2) and best["probability"] > 0.8
    wanted = f"the other 6 rows of Track with AlbumId 2 (Volume 1 live) have GenreId {genre_of(2)} ({name})"
    assert best["reasons"][0]["text"] == wanted

    run = library.load(run_folder)
    prices = library.predict_many(run, [("Track", {"Seconds": n, "Price": None}) for n in (77.5, 9000)])
    assert prices["entity"].tolist() == ["0.99", "1.99", "1.99", "0.99"]  # neither length was seen

    (tmp_path / "asked.csv").write_text("AlbumId,GenreId\n3,?\nthree,?\n3,1\n")
    status, output, errors = reale("predict", run_folder, "--file", tmp_path / "asked.csv", "--top", 1)
    assert status == 1 and "line 3: 'three' is not a number" in errors
    assert output.splitlines()[1].split(",")[-4] == genre_of(3) and "one open cell" in output
    with pytest.raises(RealeError, match="Did you mean 'AlbumId'"):
        library.predict(run, ("Track", "AlbunId=1", "GenreId=?"))
    assert "needs a run on facts" in reale("score", run_folder, "Track", "AlbumId=2")[2]


def test_audit_discover_rules_and_evaluate(reale, run_folder):
    doubts = json.loads(reale("audit", run_folder, "--json", "--top", 2)[1])
    assert ("21", genre_of(4), 3) in [(doubt["key"], doubt["suggestion"], doubt["position"]) for doubt in doubts]
    [found] = json.loads(reale("discover", run_folder, "--json")[1])
    assert found["fact"][:4] == ["Track", "51", "9", genre_of(9)]
    assert "Track.GenreId follows the other rows with the same AlbumId" in reale("rules", run_folder)[1]
    run, new = library.load(run_folder), music()["Track"].assign(TrackId=lambda rows: rows["TrackId"] + 1000)
    assert library.evaluate(run, by="role").loc["Track.GenreId", "queries"] == 143
    assert library.evaluate(run, new, by="role").loc["Track.GenreId", "hits@1"] > 0.95
    assert library.evaluate(run, new.assign(GenreId=7), by="role").loc["Track.GenreId", "mrr"] == 0


def test_added_rows_count_at_once_and_a_taken_key_is_refused(reale, run_folder, tmp_path):
    (tmp_path / "Track.csv").write_text("TrackId,AlbumId,GenreId\n" + "".join(f"{n},99,3\n" for n in range(900, 905)))
    assert "added 5 rows" in reale("add", run_folder, tmp_path / "Track.csv", "--out", tmp_path / "more")[1]
    assert "added 0 rows" in reale("add", tmp_path / "more", tmp_path / "Track.csv", "--out", tmp_path / "same")[1]
    query = {"TrackId": 905, "AlbumId": 99, "GenreId": "?", "Seconds": 100, "Price": 0.99}
    old, new = (
        library.predict(library.load(path), ("Track", query)).set_index("entity")
        for path in (run_folder, tmp_path / "more")
    )
    assert new.loc["3", "probability"] > 0.8 > old.loc["3", "probability"]
    rows = pd.DataFrame({"TrackId": range(900, 905), "AlbumId": 99, "GenreId": 3, "Seconds": 100, "Price": 5})
    asked = "Track", query | {"GenreId": 3, "Price": "?"}
    assert (
        library.predict(library.add(library.load(run_folder), rows), asked).set_index("entity")["probability"]["5"]
        > 0.05
    )
    with pytest.raises(RealeError, match=r"row 1: its key in Track \(TrackId\) is taken"):
        library.add(library.load(run_folder), pd.DataFrame({"TrackId": [1], "Seconds": [1]}))
