"""The paper's Figure 3."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from reale.files import atomic


def window_curve(measured: pd.DataFrame) -> pd.DataFrame:
    mrr = measured[measured["metric"] == "mrr"].rename(columns={"group": "windows", "measured": "mrr"})
    return mrr.astype({"windows": int}).sort_values("windows")[["dataset", "windows", "mrr", "std", "seeds", "note"]]


def draw_window_curve(curve: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(5.2, 3.3), layout="constrained")
    axes = figure.subplots()
    axes.errorbar(curve["windows"], curve["mrr"], curve["std"].fillna(0), marker="o", markersize=4, capsize=2)
    axes.set(xscale="log", xlabel="Number of windows", ylabel="Test MRR")
    axes.set_xticks(curve["windows"], curve["windows"].astype(str), fontsize=8)
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    title = f"ReAlE on {curve['dataset'].iloc[0]}" if len(curve) else "The config selects nothing for this figure"
    axes.set_title(
        title + (" (reduced budget)" if any("reduced" in note for note in curve["note"]) else ""), fontsize=10
    )
    return figure


def save_figure(figure: Figure, stem: Path) -> None:
    # Without a date, the same figure is the same file.
    for suffix, metadata in {".png": {}, ".pdf": {"CreationDate": None}}.items():
        with atomic(stem.with_suffix(suffix)) as scratch:
            figure.savefig(scratch, dpi=200, metadata=metadata)
