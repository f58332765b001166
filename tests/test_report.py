"""The report's statistics and verdicts, on figures whose answers are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from reale import registry
from reale.data.facts import ABSENT, Facts
from reale.experiment.plan import Cell
from reale.experiment.testing import overlaps
from reale.registry import BUILT_IN_MODELS
from reale.report import figures
from reale.report.claims import claims, order_after_retuning
from reale.report.formats import Figure, Table
from reale.report.outcomes import Outcome, StoredRun
from reale.report.significance import COLUMNS, holm, significance


def compared(chosen="reale", **reciprocals):
    """`significance` for models that give both queries of each fact the same reciprocal rank."""
    run = StoredRun(None, None, {"all": {}}, False)
    outcomes = [Outcome(Cell("table2", "data", model, "all", model, "", ""), [run], {}) for model in reciprocals]
    scores = {model: pd.DataFrame({"total": 2 * values, "arity": 2}) for model, values in reciprocals.items()}
    return significance(outcomes, scores, chosen).set_index("model")


def test_an_interval_counts_facts_and_not_queries():
    values = np.random.default_rng(0).random(900)
    row = compared(reale=values).loc["reale"]
    assert row["mrr"] == pytest.approx(values.mean())
    assert row["high"] - row["low"] == pytest.approx(2 * 1.96 * values.std() / 30, rel=0.05)


def test_pairing_finds_a_small_steady_lead_and_none_in_noise():
    values = np.random.default_rng(0).random(900)
    table = compared(reale=values, hype=values - 0.001, boxe=values[::-1], getd=values + 0.001)
    assert table["lead"].tolist()[1:] == pytest.approx([0.001, 0, -0.001])
    assert table["p"][["hype", "getd"]].max() < 0.002 and table["p"]["boxe"] > 0.9 and pd.isna(table["p"]["reale"])


def test_holm_s_correction():
    assert holm(pd.Series([0.04, 0.01, np.nan, 0.03])).tolist() == pytest.approx(
        [0.06, 0.03, np.nan, 0.06], nan_ok=True
    )


def verdict(table, mrrs, p=0.001):
    keys = {"table": table, "dataset": "data", "metric": "mrr"}
    places = [(key, "all") if table == "table4" else ("reale", key) for key in mrrs]
    measured = pd.DataFrame(places, columns=["model", "group"]).assign(**keys, measured=list(mrrs.values()))
    measured["is_cut_short"] = False
    [row] = claims(measured, measured.assign(p=p).reindex(columns=COLUMNS), pd.DataFrame()).rows
    return row["", "Verdict"]


@pytest.mark.parametrize(
    ("table", "mrrs", "p", "expected"),
    [
        ("table4", {"reale": 0.5, "hype": 0.4}, 0.001, "holds"),
        ("table4", {"reale": 0.5, "hype": 0.4}, 0.3, "within noise"),
        ("table4", {"reale": 0.5, "hype": 0.4, "getd": np.nan}, 0.001, "open"),
        ("table4", {"reale": 0.3, "hype": 0.4, "getd": np.nan}, 0.001, "does not hold"),
        ("table4", {"reale": np.nan, "hype": 0.4}, 0.001, "open"),
        ("table5", {"sigmoid": 0.5, "tanh": 0.6}, None, "does not hold"),
        ("figure3", {"1": 0.1, "10": 0.4, "100": 0.5, "200": 0.495}, None, "holds"),
        ("figure3", {"1": 0.1, "10": 0.5, "100": 0.4, "200": 0.4}, None, "does not hold"),
        ("figure3", {"1": 0.1, "10": 0.2, "100": 0.3, "200": 0.4}, None, "does not hold"),
    ],
)
def test_a_claim_s_verdict(table, mrrs, p, expected):
    assert verdict(table, mrrs, p) == expected


def test_a_figure_cut_short_has_a_dagger_and_stays_a_number_in_csv(tmp_path):
    table = Table("Table", "Caption.", [{("", "a"): Figure(0.25, is_cut_short=True), ("", "b"): 0.5}], [[]])
    table.save(tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").to_dict("records") == [{"a": 0.25, "b": 0.5}]
    assert "| †0.250 | 0.500 |" in (tmp_path / "table.md").read_text()
    assert r"\textdagger{}0.250 & 0.500" in (tmp_path / "table.tex").read_text()
    assert "† marks" in table.html() and "†" not in table._replace(rows=[{("", "a"): 0.25}]).html()


def test_the_best_is_bold_with_its_spread_and_a_negative_number_stays_one(tmp_path):
    row = {("", "a"): Figure(0.25, 0.0123, is_best=True), ("", "b"): -0.04, ("", "Model"): "-2+3"}
    (table := Table("Table", "Caption.", [row], remarks=["X: elsewhere"])).save(tmp_path / "name.csv")
    assert pd.read_csv(tmp_path / "name.csv").to_dict("records") == [{"a": 0.25, "b": -0.04, "Model": "'-2+3"}]
    assert "| **0.250** ±.012 |" in (tmp_path / "name.md").read_text() and "<b>0.250</b> ±.012" in table.html()
    latex = (tmp_path / "name.tex").read_text()
    assert all(part in latex for part in (r"\textbf{0.250} \textpm{}.012", r"\label{tab:name}", "X: elsewhere."))


def test_a_table_too_long_for_a_page_goes_on_in_further_floats(tmp_path):
    rows = [{("", "Model"): f"row{number}"} for number in range(90)]
    Table("Table", "Caption.", rows, remarks=["Last"]).save(tmp_path / "long.csv")
    floats = (tmp_path / "long.tex").read_text().split(r"\begin{table}")[1:]
    assert [part.count("\nrow") for part in floats] == [30, 30, 30] and all("\nModel" in part for part in floats)
    assert [(r"\label" in part, "Last." in part) for part in floats] == [(True, False), (False, False), (False, True)]


def test_any_model_can_be_tested_against_the_rest():
    values = np.random.default_rng(0).random(900)
    table = compared("hype", reale=values, hype=values + 0.002, boxe=values + 0.001)
    assert table["lead"].tolist() == pytest.approx([0.002, np.nan, 0.001], nan_ok=True)


@pytest.mark.parametrize(("reale", "words"), [(0.9, "order survives: 3 of 3"), (0.75, "does not survive: 2 of 3")])
def test_the_paper_s_order_is_judged_by_pairs(reale, words):
    measured = pd.DataFrame({"model": ["reale", "hype", "m-cp", "own:Model"], "measured": [reale, 0.8, 0.7, 1]})
    [sentence] = order_after_retuning(measured.assign(dataset="FB-AUTO", metric="mrr"))
    assert words in sentence


def test_a_fact_overlaps_if_it_shares_two_entities_with_one_training_fact():
    def facts(*rows):
        return Facts(np.zeros(len(rows), np.int32), np.array(rows, np.int32))

    train = facts([1, 2, 3], [4, 4, ABSENT], [5, 6, ABSENT])
    test = facts([3, 9, 1], [1, 5, ABSENT], [4, 4, ABSENT], [6, 5, ABSENT], [1, ABSENT, ABSENT])
    assert overlaps(test, train).tolist() == [True, False, False, True, False]


def test_figures_take_any_number_of_models(monkeypatch):
    models = BUILT_IN_MODELS | {f"extra{number}": f"extra:Model{number}" for number in range(30)}
    for module in (figures, registry):
        monkeypatch.setattr(module, "BUILT_IN_MODELS", models)
    run = StoredRun(None, SimpleNamespace(total_seconds=5), {"all": {"mrr": 0.5}}, False)
    outcomes = [Outcome(Cell("table2", "data", model, "all", model, "", ""), [run], {}) for model in models]
    [axes] = figures.draw_tradeoff(outcomes).axes
    assert len({(line.get_color(), line.get_marker()) for line in axes.lines}) == len(models) - 1  # all but commonest
