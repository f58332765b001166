"""The report's own tables: beside the published figures, with intervals, and by kind of test fact."""

from collections.abc import Sequence

import pandas as pd

from reale.experiment.tables import TABLES
from reale.registry import model_title
from reale.report.claims import CLOSE
from reale.report.formats import Table, under
from reale.report.measurements import KEYS, published_figures
from reale.report.outcomes import Outcome
from reale.report.significance import LEVEL, RESAMPLES
from reale.report.tables import figure_of, in_paper_order, row_title


def beside_published(measured: pd.DataFrame) -> list[Table]:
    """For each table of the paper, its overall MRRs."""
    both = measured[measured["metric"] == "mrr"].merge(published_figures(), on=KEYS, how="left")
    both = both[(both["group"] == "all") | (both["table"] == "table5")]
    caption = f"Test MRR beside the paper's. ▼ marks a figure more than {CLOSE:.3f} under it."
    tables = []
    for name, block in both[both.groupby(["table", "dataset"])["published"].transform("count") > 0].groupby("table"):
        rows = []
        for (model, group), part in in_paper_order(block).groupby(["model", "group"], sort=False):
            row: dict[tuple[str, str], object] = {("", "Model"): row_title(name, model, group)}
            for cell in part.itertuples():
                row[cell.dataset, "measured"] = figure_of(cell, has_spread=False)
                row[cell.dataset, "published"] = cell.published
                row[cell.dataset, ""] = "▼" * (round(cell.published - cell.measured, 3) > CLOSE)
            rows.append(row)
        tables.append(Table(TABLES[name].title, caption, rows))
    return tables


def significance_table(tests: pd.DataFrame, measured: pd.DataFrame, chosen: str) -> Table:
    spread = measured.loc[measured["metric"] == "mrr", [*KEYS[:-1], "std", "seeds"]]
    ordered = in_paper_order(tests.merge(spread)).sort_values(["table", "dataset"], kind="stable")
    rows = []
    for row in ordered.itertuples():
        place = {"Table": TABLES[row.table].title, "Dataset": row.dataset}
        place |= {"Model": row_title(row.table, row.model, row.group), "Seeds": row.seeds}
        mrr = {"mean": row.mrr, "std": row.std, "low": row.low, "high": row.high}
        lead = {"mean": row.lead, "low": row.lead_low, "high": row.lead_high, "p": row.p}
        rows.append(under("", place) | under("MRR", mrr) | under(f"{model_title(chosen)}'s lead", lead))
    caption = (
        f"Test MRR with its standard deviation over seeds, and {1 - LEVEL:.0%} intervals from {RESAMPLES:,} resamples "
        "of the test facts. The paired test is two-sided, with Holm's correction within a table and data set."
    )
    return Table("Significance", caption, rows)


def breakdowns(outcomes: Sequence[Outcome], scores: dict[str, pd.DataFrame]) -> list[Table]:
    """For each data set, MRR by arity and by overlap with the training facts."""
    caption = "Test MRR by arity, and by whether two of the fact's entities are together in a training fact."
    tables = []
    for dataset in dict.fromkeys(outcome.cell.dataset for outcome in outcomes):
        rows = []
        for cell in (outcome.cell for outcome in outcomes if outcome.cell.dataset == dataset):
            facts = scores[cell.search]
            groups = {("Arity", str(arity)): part for arity, part in facts.groupby("arity")}
            groups |= {("Overlap", "yes" if overlap else "no"): part for overlap, part in facts.groupby("overlap")}
            mrrs = {title: part["total"].sum() / part["arity"].sum() for title, part in groups.items()}
            rows.append({("", "Model"): row_title(cell.table, cell.model, cell.group), **mrrs})
        rows.append({("", "Model"): "#test tuples", **{title: len(part) for title, part in groups.items()}})
        tables.append(Table(dataset, caption, rows))
    return tables
