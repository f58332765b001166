"""The paper's Figure 3, and the report's figures. A model has the same colour and marker in all of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from reale.files import atomic
from reale.registry import BUILT_IN_MODELS, model_title
from reale.report.measurements import published_figures
from reale.report.outcomes import Outcome
from reale.runs.records import HISTORY_FILE

matplotlib.rc("font", size=9)
matplotlib.rc("axes", titlesize=10, grid=True)
matplotlib.rc("axes.spines", top=False, right=False)
matplotlib.rcParams.update({"grid.alpha": 0.25, "legend.frameon": False, "pdf.fonttype": 42})
matplotlib.rc("svg", hashsalt="reale")  # or the same figure would be another file each time
COLOURS = (
    "#4e79a7 #76b7b2 #59a14f #9c755f #bab0ac #edc948 #b07aa1 #f28e2b #ff9da7 #17becf #d62728 #8c8c3c #6b6ecf #000000 "
    "#e377c2 #00795c"
)
MARKERS = "ov^<>psDhXoPd+8*H"  # one more than the colours, so that no pair recurs for a long time
PANELS_IN_A_ROW = 3
SECONDS = [step * 10.0**power for power in range(-3, 7) for step in (1, 3)]


def window_curve(measured: pd.DataFrame) -> pd.DataFrame:
    mrr = measured[measured["metric"] == "mrr"].rename(columns={"group": "windows", "measured": "mrr"})
    columns = ["dataset", "windows", "mrr", "std", "seeds", "is_reduced", "note"]
    return mrr.astype({"windows": int}).sort_values("windows")[columns]


def draw_window_curve(curve: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(5.2, 3.3), layout="constrained")
    axes = figure.subplots()
    axes.set(xscale="log", xlabel="Number of windows", ylabel="Test MRR")
    axes.set_xticks(curve["windows"], curve["windows"].astype(str), fontsize=8)
    axes.minorticks_off()
    axes.errorbar(curve["windows"], curve["mrr"], curve["std"].fillna(0), markersize=4, capsize=2, **_look("reale"))
    title = f"ReAlE on {curve['dataset'].iloc[0]}" if len(curve) else "The config selects nothing for this figure"
    remarks = {"reduced budget": curve["is_reduced"].any(), "not all measured": curve["mrr"].isna().any()}
    axes.set_title(title + "".join(f" ({remark})" for remark, applies in remarks.items() if applies))
    return figure


def draw_tradeoff(outcomes: Sequence[Outcome]) -> Figure:
    def draw(axes: Axes, outcome: Outcome) -> None:
        runs = [(run.record.total_seconds, run.test["all"]["mrr"]) for run in outcome.runs if run.test]
        seconds, mrr = pd.DataFrame(runs).mean()
        size = 12 if outcome.cell.model == "hybrid" else 7
        axes.plot(seconds, mrr, linestyle="", markersize=size, **_look(outcome.cell.model))
        axes.margins(0.1)

    def mark_best_published(axes: Axes, dataset: str) -> None:
        if dataset in best:
            axes.axhline(best[dataset], color="grey", linestyle="--", linewidth=1, zorder=1, label="best published")

    best = published_figures().query("metric == 'mrr' and group == 'all'").groupby("dataset")["published"].max()
    outcomes = [outcome for outcome in outcomes if outcome.cell.model != "commonest"]  # it would squeeze the rest
    models = Counter(outcome.cell.dataset for outcome in outcomes)
    compared = [outcome for outcome in outcomes if models[outcome.cell.dataset] > 1]  # one point is no trade-off
    return _panels(compared or outcomes, draw, "Training time, s", "Test MRR", mark_best_published)


def draw_learning_curves(outcomes: Sequence[Outcome]) -> Figure:
    def draw(axes: Axes, outcome: Outcome) -> None:
        history = pd.read_csv(outcome.tested[0].folder / HISTORY_FILE)
        history = history.assign(seconds=history["seconds"].cumsum()).dropna(subset="valid_mrr")
        look = _look(outcome.cell.model)
        axes.plot(history["seconds"], history["valid_mrr"], linewidth=1.2, markersize=5, markevery=[-1], **look)

    # The hybrid's curve is its embedding's.
    trained = [outcome for outcome in outcomes if outcome.tested[0].record.epochs and outcome.cell.model != "hybrid"]
    return _panels(trained, draw, "Time in epochs, s", "Validation MRR")


def draw_tuning_curves(outcomes: Sequence[Outcome]) -> Figure:
    def draw(axes: Axes, outcome: Outcome) -> None:
        records = [run.record for run in outcome.runs if run.record.identity.seed == 0]
        seconds = pd.Series([record.total_seconds for record in records]).cumsum()
        best = pd.Series([record.valid["mrr"] if record.valid else 0 for record in records]).cummax()
        look = _look(outcome.cell.model)
        axes.plot(seconds, best, drawstyle="steps-post", linewidth=1.2, markersize=5, markevery=[-1], **look)

    return _panels(outcomes, draw, "Tuning time, s", "Best validation MRR")


def _look(model: str) -> dict[str, Any]:
    looks = zip(cycle(COLOURS.split()), cycle(MARKERS))
    colour, marker = dict(zip(BUILT_IN_MODELS, looks, strict=False)).get(model, (None, "x"))
    return {"color": colour, "marker": marker, "label": model_title(model)}


def _use_log_scale(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    low = min(low, high / 10)  # so that there are two ticks
    ticks = [tick for tick in (SECONDS[::2] if high > 300 * low else SECONDS) if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlim(low, high)
    axes.xaxis.set_minor_locator(NullLocator())


def _panels(
    outcomes: Sequence[Outcome],
    draw: Callable[[Axes, Outcome], None],
    across: str,
    up: str,
    finish: Callable[[Axes, str], None] = lambda *_: None,
) -> Figure:
    """A panel for each data set, over time, and one legend."""
    datasets = sorted({outcome.cell.dataset for outcome in outcomes}) or ["Nothing is measured"]
    rows = -(-len(datasets) // PANELS_IN_A_ROW)
    columns = -(-len(datasets) // rows)
    figure = Figure(figsize=(1.4 + 3 * columns, 0.4 + 2.6 * rows), layout="constrained")
    panels = {name: figure.add_subplot(rows, columns, 1 + index, title=name) for index, name in enumerate(datasets)}
    lines: dict[object, Line2D] = {}
    for outcome in outcomes:
        draw(axes := panels[outcome.cell.dataset], outcome)
        lines[model_title(outcome.cell.model)] = axes.lines[-1]
    for index, (dataset, axes) in enumerate(panels.items()):
        finish(axes, dataset)
        lines |= {line.get_label(): line for line in axes.lines}
        axes.set(xlabel=across, ylabel="" if index % columns else up)
        _use_log_scale(axes)
    if lines:
        figure.legend(handles=list(lines.values()), loc="outside right center", labelspacing=0.35)
    return figure


def save_figure(figure: Figure, stem: Path) -> None:
    # Without a date, the same figure is the same file.
    for suffix, metadata in {".png": {}, ".pdf": {"CreationDate": None}}.items():
        with atomic(stem.with_suffix(suffix)) as scratch:
            figure.savefig(scratch, dpi=200, metadata=metadata)
