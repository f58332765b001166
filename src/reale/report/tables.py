"""The paper's tables, as views of the measurements."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd

from reale.models import PAPER_MODELS, model_title
from reale.report.formats import CutShort, Table
from reale.report.measurements import published_figures

TABLE_TITLES = {
    "table2": "Table 2",
    "table3": "Table 3",
    "table3_hard": "Table 3, hard",
    "table4": "Table 4",
    "table5": "Table 5",
    "figure3": "Figure 3",
    "beyond": "Beyond the paper",
}
METRIC_TITLES = {"mrr": "MRR", "hits@1": "Hit@1", "hits@3": "Hit@3", "hits@10": "Hit@10"}
LATER_TITLES = {"ram": "RAM", "hyconve": "HyConvE", "hje": "HJE", "hysae": "HySAE", "hmte": "HMTE"}
OPERATION_TITLES = {
    "elementary": "elementary",
    "renaming": "renaming",
    "projection": "projection",
    "selection": "selection",
    "union": "set union",
    "difference": "set difference",
    "product": "product",
    "join": "join",
}


def dataset_table(statistics: Sequence[dict[str, Any]]) -> Table:
    arities = sorted({int(arity) for entry in statistics for arity in entry["facts_by_arity"]})
    rows = [
        {
            ("", "Dataset"): entry["name"],
            ("", "Entities"): entry["entities"],
            ("", "Relations"): entry["relations"],
            **{("Facts", split): count for split, count in entry["facts"].items()},
            **{("Arity", str(arity)): entry["facts_by_arity"].get(str(arity), 0) for arity in arities},
        }
        for entry in statistics
    ]
    return Table("Table 1", "The data sets.", rows, [[] for _ in rows])


def row_title(table: str, model: str, group: str) -> str:
    if (table, model) == ("table4", "reale"):
        return "ReAlE (Small)"
    return model_title(model) + ("" if group in ("all", model) else f" ({group})")


def _metric_table(name: str, caption: str, measured: pd.DataFrame) -> Table:
    rows, notes = [], []
    for (model, group), part in in_paper_order(measured).groupby(["model", "group"], sort=False):
        values = {(row.dataset, METRIC_TITLES[row.metric]): figure_of(row) for row in part.itertuples()}
        rows.append({("", "Model"): row_title(name, model, group), **values})
        notes.append([f"{row.dataset}: {describe_runs(row)}" for row in part.drop_duplicates("dataset").itertuples()])
    return Table(TABLE_TITLES[name], caption, rows, notes)


def table2(measured: pd.DataFrame) -> Table:
    return _metric_table("table2", "Filtered test metrics.", measured)


def table4(measured: pd.DataFrame) -> Table:
    caption = "Filtered test metrics, with the same negatives and batch size for every model."
    return _metric_table("table4", caption, measured)


def table5(measured: pd.DataFrame) -> Table:
    return _metric_table("table5", "Filtered test metrics of ReAlE with each nonlinearity.", measured)


def beyond(measured: pd.DataFrame) -> Table:
    """Published figures get rows of their own, which say so."""
    published = published_figures()
    later = published[
        (published["table"] == "later")
        | ((published["model"] == "reale") & published["table"].isin(["table2", "table3"]))
    ]
    later = later.merge(measured[["dataset", "metric"]].drop_duplicates()).query("group == 'all'")
    caption = (
        "Filtered test metrics of models that the paper lacks, and of their ablations. "
        "Rows marked published were not measured here."
    )
    table = _metric_table("beyond", caption, measured)
    for model, part in later.groupby("model", sort=False):
        values = {(row.dataset, METRIC_TITLES[row.metric]): row.published for row in part.itertuples()}
        table.rows.append({("", "Model"): f"{LATER_TITLES.get(model) or model_title(model)} (published)", **values})
        table.notes.append([])
    return table


def table3(measured: pd.DataFrame) -> Table:
    return _breakdown("table3", "Only REL-ER-published compares with the paper's figures.", measured)


def table3_hard(measured: pd.DataFrame) -> Table:
    return _breakdown("table3_hard", "The paper has no such data set.", measured)


def _breakdown(name: str, remark: str, measured: pd.DataFrame) -> Table:
    groups = set(measured["group"])
    depths = sorted(int(group.removeprefix("depth")) for group in groups if group.startswith("depth"))
    operations = [*OPERATION_TITLES, *sorted(group for group in groups - {"all"} if not group.startswith("depth"))]
    columns = {
        "all": ("", "All"),
        **{key: ("Operation", OPERATION_TITLES.get(key, key)) for key in operations if key in groups},
        **{f"depth{depth}": ("Depth", str(depth)) for depth in depths},
    }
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
        for model, values in {
            "ceiling": {title: ceiling.get(group) for group, title in columns.items()},
            "#test tuples": counts,
        }.items():
            rows.append({("", "Dataset"): dataset, ("", "Model"): model, **values})
            notes.append([])
    caption = (
        "Filtered test MRR by each relation's last operation and by its depth. The ceiling is the share of test "
        f"facts that follow from the training facts and the definitions. {remark}"
    )
    return Table(TABLE_TITLES[name], caption, rows, notes)


def appendix_c3(renamings: pd.DataFrame, operations: pd.DataFrame, notes: dict[str, str]) -> Table:
    rows = []
    means = operations.groupby(["dataset", "operation"], sort=False).mean()
    for dataset, operation in product(notes, OPERATION_TITLES):
        if (dataset, operation) in means.index:
            mean, ranks = means.loc[dataset, operation], renamings.loc[renamings["dataset"] == dataset, "rank"]
            rows.append(
                {
                    ("", "Dataset"): dataset,
                    ("", "Operation"): OPERATION_TITLES[operation],
                    ("Test MRR", "learned"): mean["learned"],
                    ("Test MRR", "derived"): mean["derived"],
                    ("", "#test tuples"): int(mean["facts"]),
                    ("", "Nearest"): (ranks == 1).mean() if operation == "renaming" else None,
                }
            )
    caption = (
        "ReAlE's learned relations, beside those that Theorems 3-8 derive from their learned operands. Nearest is "
        "the share of renamings whose learned parameters are the nearest of their arity to Theorem 3's."
    )
    return Table("Appendix C.3", caption, rows, [[notes[row["", "Dataset"]]] for row in rows])


def in_paper_order(measured: pd.DataFrame) -> pd.DataFrame:
    """Other models come last."""
    places = {key: place for place, key in enumerate(PAPER_MODELS)}
    return measured.sort_values("model", key=lambda keys: keys.map(places), kind="stable")


def figure_of(row: Any) -> float:
    return (CutShort if row.is_cut_short else float)(row.measured)


def describe_runs(row: Any) -> str:
    return (f"{row.seeds} seed{'' if row.seeds == 1 else 's'}; " if row.seeds else "") + row.note
