"""Where a run loses validation MRR, by how many steps lead from a query to its answer.

    python benchmarks/errors.py RUN...

Steps are counted within the neighbourhood that messages would use, so an answer beyond it may be near, behind a hub.
"""

import sys

import numpy as np
import pandas as pd

import reale
from reale.models.base import Shape
from reale.predictors.hybrid import SHORTLIST
from reale.propagation.evidence import BUDGETS, FAR_STEPS
from reale.propagation.scene import Scene

KINDS = ["0 or 1 step", "2 steps", "3 steps", "4 or more", "beyond", "unseen answer"]


def kinds_of(run, facts, position):
    graph, roles = run.predictor.rule_set.graph, Shape.of(run.dataset.vocabulary).role_rows().numpy()
    scene = Scene(graph, roles, facts.trimmed(), position, BUDGETS["normal"].room)
    nodes = scene.own_answers()
    kinds = np.where(nodes < 0, KINDS.index("beyond"), scene.found.nodes["steps"][nodes].clip(1, FAR_STEPS) - 1)
    return np.where(graph.degree[facts.entities[scene.numbers, position]] == 0, KINDS.index("unseen answer"), kinds)


def main():
    for folder in sys.argv[1:]:
        run = reale.load(folder)
        ranks = reale.ranks(run, split="valid")
        facts, position = run.dataset.splits["valid"][ranks["fact"] - 1], ranks["position"].to_numpy() - 1
        parts = np.array_split(np.arange(len(facts)), 1 + len(facts) // 500)
        kind = np.concatenate([kinds_of(run, facts[rows], position[rows]) for rows in parts])
        table = pd.DataFrame({"share": 1 / len(facts), "MRR": 1 / ranks["rank"], "unlisted": ranks["rank"] > SHORTLIST})
        table = table.groupby(kind).agg({"share": "sum", "MRR": "mean", "unlisted": "mean"}).rename(KINDS.__getitem__)
        print(f"{folder}: {len(facts):,} queries\n{table.assign(lost=table['share'] * (1 - table['MRR'])).round(3)}\n")


if __name__ == "__main__":
    main()
