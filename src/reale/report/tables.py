"""The paper's tables, as views of the measurements."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd

from reale.experiment.tables import TABLES
from reale.registry import PAPER_MODELS, model_title
from reale.report.formats import Figure, Table, under
from reale.report.measurements import published_figures

METRIC_TITLES = {"mrr": "MRR", "hits@1": "Hit@1", "hits@3": "Hit@3", "hits@10": "Hit@10"}
LATER_TITLES = {"hyconve": "HyConvE", "hje": "HJE", "hmte": "HMTE", "nbfnet": "NBFNet"}
OPERATION_TITLES = {name: name for name in ("elementary", "renaming", "projection", "selection")}
OPERATION_TITLES |= {"union": "set union", "difference": "set difference", "product": "product", "join": "join"}


def dataset_table(statistics: Sequence[dict[str, Any]]) -> Table:
    arities = sorted({int(arity) for entry in statistics for arity in entry["facts_by_arity"]})
    rows = [
        under("", {"Dataset": entry["name"], "Entities": entry["entities"], "Relations": entry["relations"]})
        | under("Facts", entry["facts"])
        | under("Arity", {arity: entry["facts_by_arity"].get(arity, 0) for arity in map(str, arities)})
        for entry in statistics
    ]
    return Table("Table 1", "The data sets.", rows)


def row_title(table: str, model: str, group: str) -> str:
    if (table, model) == ("table4", "reale"):
        return "ReAlE (Small)"
    return model_title(model) + ("" if group in ("all", model) else f" ({group})")


def lay_out(name: str, measured: pd.DataFrame) -> Table:
    layouts = {"metrics": _metrics, "metrics and published": _metrics_and_published, "breakdown": _breakdown}
    rivals = ["dataset", "learned_from", "metric", *["group"] * (TABLES[name].layout == "breakdown")]
    shown = measured["measured"].round(3)
    by_rivals = shown.groupby([measured[key] for key in rivals])
    is_best = (shown == by_rivals.transform("max")) & (by_rivals.transform("count") > 1)
    return layouts[TABLES[name].layout](name, measured.assign(is_best=is_best))


def _metrics(name: str, measured: pd.DataFrame) -> Table:
    rows, notes = [], []
    for (model, group), part in in_paper_order(measured).groupby(["model", "group"], sort=False):
        values = {(row.dataset, METRIC_TITLES[row.metric]): figure_of(row) for row in part.itertuples()}
        rows.append({("", "Model"): row_title(name, model, group), **values})
        notes.append([f"{row.dataset}: {describe_runs(row)}" for row in part.drop_duplicates("dataset").itertuples()])
    return Table(TABLES[name].title, TABLES[name].caption, rows, notes)


def _metrics_and_published(name: str, measured: pd.DataFrame) -> Table:
    """A block for each data set and protocol. Published figures get rows of their own, which say so."""
    published = published_figures()
    is_reale = (published["model"] == "reale") & published["table"].isin(["table2", "table3"])
    later = published[is_reale | (published["table"] == "later")].query("group == 'all'")
    rows, notes, unmeasured = [], [], dict[str, list[str]]()
    for (dataset, learned_from), block in measured.groupby(["dataset", "learned_from"], sort=False):
        place = {"Dataset": dataset, "Learned from": learned_from}
        for (model, group), part in block.groupby(["model", "group"], sort=False):
            title, note = row_title(name, model, group), describe_runs(part.iloc[0])
            if part["measured"].count():
                figures = {METRIC_TITLES[row.metric]: figure_of(row) for row in part.itertuples()}
                seconds = round(part["seconds"].iloc[0])
                rows.append(under("", {**place, "Model": title, **figures, "Training, s": seconds}))
                notes.append([note])
            else:
                unmeasured.setdefault(f"on {dataset}: {note}", []).append(title)
        for model, part in later[later["dataset"] == dataset].groupby("model", sort=False):
            if block["measured"].count() and learned_from == "train":
                title = f"{LATER_TITLES.get(model) or model_title(model)} (published)"
                values = {METRIC_TITLES[row.metric]: row.published for row in part.itertuples()}
                rows.append(under("", {**place, "Model": title, **values}))
                notes.append([])
    remarks = [f"{', '.join(titles)} {note}" for note, titles in unmeasured.items()]
    return Table(TABLES[name].title, TABLES[name].caption, rows, notes, remarks)


def _breakdown(name: str, measured: pd.DataFrame) -> Table:
    groups = set(measured["group"])
    depths = sorted(int(group.removeprefix("depth")) for group in groups if group.startswith("depth"))
    operations = [*OPERATION_TITLES, *sorted(group for group in groups - {"all"} if not group.startswith("depth"))]
    columns = {key: ("Operation", OPERATION_TITLES.get(key, key)) for key in operations if key in groups}
    columns = {"all": ("", "All")} | columns | {f"depth{depth}": ("Depth", str(depth)) for depth in depths}
    rows, notes = [], []
    for dataset, block in measured.groupby("dataset", sort=False):
        for model, part in in_paper_order(block).groupby("model", sort=False):
            mrr = {row.group: figure_of(row) for row in part.itertuples()}
            values = {title: mrr.get(group) for group, title in columns.items()}
            rows.append({("", "Dataset"): dataset, ("", "Model"): model_title(model), **values})
            notes.append([describe_runs(part.iloc[0])])
        facts = block.dropna(subset="facts").groupby("group")["facts"].first()
        counts = {title: int(facts.get(group, 0)) if len(facts) else None for group, title in columns.items()}
        ceiling = block.groupby("group")["ceiling"].first()
        ceilings = {title: ceiling.get(group) for group, title in columns.items()}
        for model, values in {"ceiling": ceilings, "#test tuples": counts}.items():
            rows.append({("", "Dataset"): dataset, ("", "Model"): model, **values})
            notes.append([])
    return Table(TABLES[name].title, TABLES[name].caption, rows, notes)


def appendix_c3(renamings: pd.DataFrame, operations: pd.DataFrame, notes: dict[str, str]) -> Table:
    rows = []
    means = operations.groupby(["dataset", "operation"], sort=False).mean()
    for dataset, operation in product(notes, OPERATION_TITLES):
        if (dataset, operation) in means.index:
            mean, ranks = means.loc[dataset, operation], renamings.loc[renamings["dataset"] == dataset, "rank"]
            nearest = (ranks == 1).mean() if operation == "renaming" else None
            row = under("", {"Dataset": dataset, "Operation": OPERATION_TITLES[operation]})
            row |= under("Test MRR", mean[["learned", "derived"]])
            rows.append(row | under("", {"#test tuples": int(mean["facts"]), "Nearest": nearest}))
    caption = (
        "ReAlE's learned relations, beside those that Theorems 3-8 derive from their learned operands. Nearest is "
        "the share of renamings whose learned parameters are the nearest of their arity to Theorem 3's."
    )
    return Table("Appendix C.3", caption, rows, [[notes[row["", "Dataset"]]] for row in rows])


def in_paper_order(measured: pd.DataFrame) -> pd.DataFrame:
    """Other models come last."""
    places = {key: place for place, key in enumerate(PAPER_MODELS)}
    return measured.sort_values("model", key=lambda keys: keys.map(places), kind="stable")


def figure_of(row: Any, has_spread: bool = True) -> Figure:
    return Figure(row.measured, row.std if has_spread else math.nan, row.is_cut_short, getattr(row, "is_best", False))


def describe_runs(row: Any) -> str:
    return (f"{row.seeds} seed{'' if row.seeds == 1 else 's'}; " if row.seeds else "") + row.note
