"""Appendix C.3: are learned relations the ones that the theorems construct from their learned operands?"""

import copy
from dataclasses import replace

import pandas as pd
import torch

from reale.algebra import operations as op
from reale.algebra.definitions import definitions
from reale.data.facts import Dataset
from reale.models.reale import ReAlE
from reale.predictors.embedding import Embedding
from reale.predictors.theorems import Construction, assign, construct
from reale.runs.evaluation import evaluate
from reale.runs.run import Run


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
            own = float(distances[number])
            renamings.append((name, str(definition), own, int((rivals <= own).sum()), len(rivals)))

    ranks, derived_ranks = evaluate(run, dataset), evaluate(replace(run, predictor=Embedding(derived)), dataset)
    ranks = ranks.assign(learned=1 / ranks["rank"], derived=1 / derived_ranks["rank"])
    groups = ranks[ranks["relation"].isin(list(defined))].groupby("operation", as_index=False)
    operations = groups.agg(learned=("learned", "mean"), derived=("derived", "mean"), facts=("fact", "nunique"))
    return pd.DataFrame(renamings, columns=["relation", "definition", "distance", "rank", "relations"]), operations


def _distances(model: ReAlE, construction: Construction) -> torch.Tensor:
    weights = (model.relations[:, : len(construction.weights)] - construction.weights).flatten(1)
    return torch.cat([weights, model.biases - construction.bias], 1).norm(dim=1)
