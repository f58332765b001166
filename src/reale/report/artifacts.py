"""Each artifact of a results folder, written from its cells' outcomes."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from reale.experiment.tables import BROKEN_DOWN, RETUNED, TABULATED
from reale.files import read_json, write_csv, write_text
from reale.registry import BUILT_IN_MODELS
from reale.report import analysis, tables
from reale.report.claims import claims, order_after_retuning
from reale.report.formats import Table
from reale.report.measurements import measurements, reproduction, run_table
from reale.report.outcomes import Outcome
from reale.report.significance import fact_scores, significance
from reale.runs.records import THEOREMS_FILE

type Remarks = dict[str, list[str]]  # by table

PRECISION = "%.6g"
NAMES = (*TABULATED, "figure3", "appendix_c3", "reproduction", "report")
COMPARISON_COLUMNS = {
    "renamings": ["dataset", "seed", "relation", "definition", "distance", "rank", "relations"],
    "operations": ["dataset", "operation", "learned", "derived", "facts"],
}


class Artifacts:
    """Matplotlib takes half a second to import, so only the methods that draw do."""

    def __init__(
        self, folder: Path, outcomes: Sequence[Outcome], compare_with: str = "reale", remarks: Remarks | None = None
    ) -> None:
        self.compare_with, self.remarks = compare_with, remarks or {}
        self.folder, self.outcomes, self.measured = folder, outcomes, measurements(outcomes)

    def write(self, name: str) -> None:
        if name in TABULATED:
            self.table(name).save(self.folder / f"{name}.csv")
        else:
            getattr(self, f"write_{name}")()

    def rows_of(self, table: str) -> pd.DataFrame:
        return self.measured[self.measured["table"] == table]

    def table(self, name: str) -> Table:
        table = tables.lay_out(name, self.rows_of(name))
        orders = order_after_retuning(self.rows_of(name)) if name == RETUNED else []
        return table._replace(remarks=[*orders, *table.remarks, *self.remarks.get(name, [])])

    def dataset_table(self) -> Table:
        real = [outcome for outcome in self.outcomes if outcome.cell.table == "table2" and outcome.runs]
        return tables.dataset_table(list({outcome.cell.dataset: outcome.statistics for outcome in real}.values()))

    @cached_property
    def comparisons(self) -> dict[str, pd.DataFrame]:
        parts: dict[str, list[dict[str, Any]]] = {name: [] for name in COMPARISON_COLUMNS}
        for outcome in self.outcomes:
            for run in outcome.tested if outcome.cell.table in BROKEN_DOWN else []:
                if (path := run.folder / THEOREMS_FILE).exists():
                    place = {"dataset": outcome.cell.dataset, "seed": run.record.identity.seed}
                    for name, rows in read_json(path).items():
                        parts[name] += [place | row for row in rows]
        return {name: pd.DataFrame(parts[name], columns=columns) for name, columns in COMPARISON_COLUMNS.items()}

    def appendix_c3(self) -> Table:
        rows = self.measured[self.measured["table"].isin(BROKEN_DOWN)].query("model == 'reale'")
        notes = {row.dataset: tables.describe_runs(row) for row in rows.itertuples()}
        return tables.appendix_c3(self.comparisons["renamings"], self.comparisons["operations"], notes)

    def write_appendix_c3(self) -> None:
        write_csv(self.folder / "appendix_c3_renamings.csv", self.comparisons["renamings"], PRECISION)
        self.appendix_c3().save(self.folder / "appendix_c3.csv")

    def write_figure3(self) -> None:
        from reale.report import figures

        curve = figures.window_curve(self.rows_of("figure3"))
        write_csv(self.folder / "figure3.csv", curve.drop(columns="is_reduced"), PRECISION)
        figures.save_figure(figures.draw_window_curve(curve), self.folder / "figure3")

    def write_reproduction(self) -> None:
        write_csv(self.folder / "reproduction.csv", reproduction(self.measured), PRECISION)
        write_csv(self.folder / "runs.csv", run_table(self.outcomes), PRECISION)

    def headliners(self) -> list[Outcome]:
        """For each data set and model, the measured cell of the first table that has one, without ablations."""
        chosen: dict[tuple[str, str], Outcome] = {}
        for table in TABULATED:
            for outcome in self.outcomes:
                cell = outcome.cell
                if cell.table == table and cell.group in ("all", cell.model) and outcome.tested:
                    chosen.setdefault((cell.dataset, cell.model), outcome)
        places = {key: place for place, key in enumerate(BUILT_IN_MODELS)}
        return sorted(chosen.values(), key=lambda outcome: places.get(outcome.cell.model, len(places)))

    def write_report(self) -> None:
        from reale.report import figures
        from reale.report.page import Part, page

        searches = {outcome.cell.search: outcome for outcome in self.outcomes if outcome.tested}
        scores = {search: fact_scores(outcome) for search, outcome in searches.items()}
        tests, headliners = significance(self.outcomes, scores), self.headliners()
        chosen = tests if self.compare_with == "reale" else significance(self.outcomes, scores, self.compare_with)
        intervals = analysis.significance_table(chosen, self.measured, self.compare_with)
        verdicts = claims(self.measured, tests, self.comparisons["renamings"])
        tradeoff, curve = figures.draw_tradeoff(headliners), figures.window_curve(self.rows_of("figure3"))
        intervals.save(self.folder / "significance.csv")
        verdicts.save(self.folder / "claims.csv")
        figures.save_figure(tradeoff, self.folder / "tradeoff")

        beyond = self.table("beyond")
        papers = (self.table(name) for name in TABULATED if name not in ("beyond", RETUNED))
        all_tables = [self.dataset_table(), *papers, self.appendix_c3()]
        windows = "Figure 3. With several seeds, bars show one standard deviation.", figures.draw_window_curve(curve)
        curves = figures.draw_learning_curves(headliners)
        sections: dict[str, Sequence[Part]] = {
            "Overview": [self.summary(), ("Each model's selected trial. Its time includes validation.", tradeoff)],
            "Beside the paper": analysis.beside_published(self.measured),
            "Beyond the paper": [beyond] if beyond.rows else [],
            "Equal tuning": self.equal_tuning(),
            "Claims": [verdicts] if verdicts.rows else [],
            "Tables": [*(table for table in all_tables if table.rows), *([windows] if curve["mrr"].count() else [])],
            "Learning curves": [("Seed 0. Validation is not filtered by test facts, so it reads low.", curves)],
            "By arity and overlap": analysis.breakdowns(headliners, scores),
            "Significance": [intervals] if intervals.rows else [],
        }
        write_text(self.folder / "report.html", page(sections))

    def equal_tuning(self) -> list[Any]:
        from reale.report import figures

        if not (tuned := [outcome for outcome in self.outcomes if outcome.cell.table == RETUNED and outcome.tested]):
            return []
        orders = [f"{sentence}." for sentence in order_after_retuning(self.rows_of(RETUNED))]
        return [
            *orders,
            self.table(RETUNED),
            ("The trials in the order of their rungs.", figures.draw_tuning_curves(tuned)),
        ]

    def summary(self) -> str:
        records = {run.folder: run.record for outcome in self.outcomes for run in outcome.runs}.values()
        hardware = [record.hardware for record in records]
        machines = {f"{part['processor']}, threads: {part['threads']}, device: {part['device']}" for part in hardware}
        return (
            f"{sum(bool(outcome.tested) for outcome in self.outcomes)} of {len(self.outcomes)} cells are measured, "
            f"from {len(records)} runs that took {sum(record.total_seconds for record in records) / 3600:.1f} hours "
            f"in all ({'; '.join(sorted(machines))}). Settings and epochs were chosen on validation. Every metric is "
            "filtered, with ties against the model. An empty cell is not measured, and its table's notes say why."
        )
