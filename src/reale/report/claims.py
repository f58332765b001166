"""The paper's empirical claims, each judged by the measurements alone."""

from collections.abc import Iterator
from itertools import permutations

import pandas as pd

from reale.registry import PAPER_MODELS, model_title
from reale.report.formats import Table
from reale.report.measurements import published_figures
from reale.report.significance import LEVEL

CLOSE, STABLE = 0.01, 0.001  # in MRR
HOLDS, FAILS, TIED, OPEN = "holds", "does not hold", "within noise", "open"
Verdict = tuple[str, str]
UNMEASURED = OPEN, "not measured"


def order_after_retuning(measured: pd.DataFrame) -> Iterator[str]:
    """For each data set, how the order by test MRR compares with that of the paper's Table 2."""
    published = published_figures().query("table == 'table2' and metric == 'mrr'")[["dataset", "model", "published"]]
    both = measured.query("metric == 'mrr'").dropna(subset="measured").merge(published)
    for dataset, block in both.groupby("dataset", sort=False):
        pairs = [(a, b) for a, b in permutations(block.itertuples(), 2) if a.published > b.published]
        if pairs:
            kept = sum(a.measured > b.measured for a, b in pairs)
            ours, theirs = (_title(block["model"][block[column].idxmax()]) for column in ("measured", "published"))
            verdict = "survives" if kept == len(pairs) else "does not survive"
            yield (
                f"On {dataset}, the paper's order {verdict}: {kept} of {len(pairs)} pairs of models keep it. "
                f"Of these {len(block)} models, {ours} leads here, and {theirs} in the paper"
            )


def claims(measured: pd.DataFrame, tests: pd.DataFrame, renamings: pd.DataFrame) -> Table:
    rows = []
    for (table, dataset), block in measured[measured["model"].isin(list(PAPER_MODELS))].groupby(["table", "dataset"]):
        p = tests[(tests["table"] == table) & (tests["dataset"] == dataset)].set_index("model")["p"]
        cut_short = ", ".join(map(_title, block.loc[block["is_cut_short"], "model"].unique()))
        for claim, (verdict, evidence) in _judge(table, dataset, block, p, renamings):
            cells = {"Claim": claim, "Dataset": dataset, "Verdict": verdict, "Evidence": evidence}
            rows.append({("", name): text for name, text in (cells | {"Cut short": cut_short}).items()})
    caption = (
        f"The paper's empirical claims. A claim is {OPEN} while an unmeasured cell could change its verdict, and "
        f"{TIED} if it rests on a paired test with p above {LEVEL}. The last column names the table's models "
        "that a cap on epochs cut short, which longer training could raise."
    )
    return Table("Claims", caption, rows)


def _judge(
    table: str, dataset: str, rows: pd.DataFrame, p: pd.Series, renamings: pd.DataFrame
) -> Iterator[tuple[str, Verdict]]:
    mrr = rows[rows["metric"] == "mrr"]
    by_model = mrr[mrr["group"] == "all"].set_index("model")
    if table == "table2":
        if dataset == "JF17K":
            yield "ReAlE is close to BoxE", _is_close(by_model["measured"].reindex(["reale", "boxe"]))
            yield "ReAlE's MRR barely depends on the seed", _is_stable(by_model["std"].get("reale"))
        else:
            yield "ReAlE has the best MRR", _leads("reale", by_model["measured"], p)
        hits = rows[rows["metric"] == "hits@1"].set_index("model")["measured"]
        yield "ReAlE has the best Hit@1", _leads("reale", hits)
    elif table == "table4":
        yield "ReAlE (Small) has the best MRR of Table 4", _leads("reale", by_model["measured"], p)
    elif table == "table3":
        yield "ReAlE has the best MRR", _leads("reale", by_model["measured"], p)
        groups = mrr.pivot(index="model", columns="group", values="measured").drop(columns="all")
        yield "ReAlE is best for most operations and depths", _leads_mostly(groups)
        if "renaming" in groups:
            yield "BoxE is best at renaming", _leads("boxe", groups["renaming"])
        ranks = renamings.loc[renamings["dataset"] == dataset, "rank"]
        yield "Every learned renaming is the nearest to Theorem 3's", _are_nearest(ranks)
    elif table == "table5":
        yield "Sigmoid is the best nonlinearity", _leads("sigmoid", mrr.set_index("group")["measured"])
    elif table == "figure3":
        curve = mrr.astype({"group": int}).set_index("group")["measured"].sort_index()
        yield "MRR rises with the number of windows, then levels off", _levels_off(curve)


def _title(key: str) -> str:
    return model_title(key) if key in PAPER_MODELS else key


def _leads(favourite: str, values: pd.Series, p: pd.Series | None = None) -> Verdict:
    rivals = values.drop(favourite, errors="ignore")
    if pd.isna(values.get(favourite)) or rivals.isna().all():
        return UNMEASURED
    best, missing = rivals.idxmax(), rivals.index[rivals.isna()]
    evidence = f"{values[favourite]:.3f} against {rivals[best]:.3f} for {_title(best)}"
    is_clear = p is None or p[best] <= LEVEL
    if p is not None:
        evidence += f", p = {p[best]:.3f}"
    if is_clear and values[favourite] <= rivals[best]:
        return FAILS, evidence
    if len(missing):
        return OPEN, f"{evidence}; not measured: {', '.join(map(_title, missing))}"
    return HOLDS if is_clear else TIED, evidence


def _leads_mostly(groups: pd.DataFrame) -> Verdict:
    if "reale" not in groups.index or len(groups) < 2 or groups.empty or groups.isna().any(axis=None):
        return UNMEASURED
    wins = int((groups.loc["reale"] > groups.drop("reale").max()).sum())
    return HOLDS if 2 * wins > groups.shape[1] else FAILS, f"best in {wins} of {groups.shape[1]}"


def _is_close(pair: pd.Series) -> Verdict:
    if pair.isna().any():
        return UNMEASURED
    ours, theirs = pair
    return HOLDS if abs(ours - theirs) <= CLOSE else FAILS, f"{ours:.3f} against {theirs:.3f}; close is {CLOSE}"


def _is_stable(deviation: float | None) -> Verdict:
    if deviation is None or pd.isna(deviation):
        return OPEN, "not measured with several seeds"
    return HOLDS if deviation <= STABLE else FAILS, f"standard deviation {deviation:.4f}; barely is {STABLE}"


def _are_nearest(ranks: pd.Series) -> Verdict:
    if ranks.empty:
        return UNMEASURED
    return HOLDS if (ranks == 1).all() else FAILS, f"{(ranks == 1).sum()} of {len(ranks)} are, over all seeds"


def _levels_off(curve: pd.Series) -> Verdict:
    if len(curve) < 3 or curve.isna().any():
        return UNMEASURED
    first, last = curve.iloc[0], curve.iloc[-2:]
    verdict = HOLDS if last.min() > first + CLOSE and last.min() >= curve.max() - CLOSE else FAILS
    points = dict.fromkeys([curve.index[0], curve.idxmax(), *last.index])
    return verdict, ", ".join(f"{curve[windows]:.3f} at {windows}" for windows in sorted(points))
