"""Runs that an earlier release saved must open, and score as they did then.

A changed formula can fit the old weights and yet mean something else. Then raise FORMAT_VERSION, and migrate.
For a new model or format, `python tests/test_stored_runs.py` adds the missing runs. It never replaces one.
"""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, quick

import reale
from reale.registry import BUILT_IN_MODELS
from reale.runs.migration import FORMAT_VERSION

STORED = ROOT / "tests/stored_runs"
QUERIES = [("sold", "?", "mike", "lamp"), ("bought", "mike", "alex", "?"), ("buyer", "mike", "?")]


def scores(run):
    answers = reale.predict_many(run, QUERIES, top=1000, exclude="none")
    return answers.set_index(["query", "entity"])["score"].sort_index()


@pytest.mark.parametrize("key", BUILT_IN_MODELS)
def test_stored_runs_score_as_they_did(key):
    assert (STORED / f"format{FORMAT_VERSION}" / key).is_dir(), __doc__
    for folder in STORED.glob(f"format*/{key}"):
        then, now = (
            pd.read_csv(folder / "scores.csv", index_col=["query", "entity"])["score"],
            scores(reale.load(folder)),
        )
        assert list(now.index) == list(then.index)
        np.testing.assert_allclose(now, then, rtol=0, atol=1e-3 * np.ptp(then), err_msg=__doc__)


if __name__ == "__main__":
    for key in BUILT_IN_MODELS:
        if not (folder := STORED / f"format{FORMAT_VERSION}" / key).exists():
            run = reale.train(ROOT / "docs/sales.csv", model=key, **quick(key, epochs=30))
            run.save(folder)
            scores(run).to_csv(folder / "scores.csv")
