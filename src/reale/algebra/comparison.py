"""Appendix C.3: are learned relations the ones that the theorems construct from their learned operands?"""

import copy
from dataclasses import replace

import pandas as pd
import torch

from reale.algebra import operations as op
from reale.algebra.definitions import definitions
from reale.algebra.theorems import Construction, assign, construct
from reale.data.facts import Dataset
from reale.models.reale import ReAlE
from reale.ranking.evaluation import evaluate
from reale.runs import Run


@torch.no_grad()
def compare(run: Run, dataset: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each renaming, with its rank by distance, and a row for each operation, with two test MRRs."""
    model, vocabulary = run.model, run.dataset.vocabulary
    assert isinstance(model, ReAlE)
    possible = (op.Projection, op.Selection, op.Union, *[op.Difference] * (model.settings.nonlinearity != "exponent"))
    defined = {name: form for name, form in definitions(dataset).items() if isinstance(form, possible)}
    derived, renamings = copy.deepcopy(model), []
    for name, definition in defined.items():
        number, construction = vocabulary.relations.index(name), construct(model, vocabulary, definition)
        assign(derived, number, construction)
        if isinstance(definition, op.Renaming):
            distances = _distances(model, construction)
            rivals = distances[torch.tensor(vocabulary.arities) == len(construction.weights)]
            renamings.append(
                (name, str(definition), float(distances[number]), int((rivals <= distances[number]).sum()), len(rivals))
            )

    ranks = evaluate(run, dataset)
    ranks = ranks.assign(learned=1 / ranks["rank"], derived=1 / evaluate(replace(run, model=derived), dataset)["rank"])
    groups = ranks[ranks["relation"].isin(list(defined))].groupby("operation", as_index=False)
    return (
        pd.DataFrame(renamings, columns=["relation", "definition", "distance", "rank", "relations"]),
        groups.agg(learned=("learned", "mean"), derived=("derived", "mean"), facts=("fact", "nunique")),
    )


def _distances(model: ReAlE, construction: Construction) -> torch.Tensor:
    weights = (model.relations[:, : len(construction.weights)] - construction.weights).flatten(1)
    return torch.cat([weights, model.biases - construction.bias], 1).norm(dim=1)
