import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import vocabulary_of

from reale.data.facts import ABSENT, Dataset, Facts
from reale.data.saving import save_dataset

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# Beyond PyTorch itself, whose size depends on its build. `getrusage` would include the parent's peak.
MEASURED = """
import pathlib, sys, torch
peak = lambda: 1024 * int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
start = peak()
from reale import cli
assert cli.run(sys.argv[1:]) == 0
print(peak() - start, file=sys.stderr)
"""


def test_data_of_the_size_and_skew_of_m_fb15k(tmp_path):
    random, entities = np.random.default_rng(0), 10_314
    arities = np.repeat([2, 3, 4, 5], [30, 35, 1, 5])
    relation = random.permutation(
        np.concatenate(
            [
                random.choice(np.flatnonzero(arities == n), size)
                for n, size in {2: 82_247, 3: 400_027, 4: 26, 5: 11_220}.items()
            ]
        )
    )
    popularity = 1 / np.arange(1, entities + 1)
    cells = random.choice(entities, (len(relation), 5), p=popularity / popularity.sum())
    facts = Facts(relation, np.where(np.arange(5) < arities[relation, None], cells, ABSENT)).distinct()
    vocabulary = vocabulary_of(entities, arities)
    splits = {"train": facts[:-78_145], "valid": facts[-78_145:-73_145], "test": facts[-10_000:]}
    save_dataset(Dataset(vocabulary, splits), tmp_path)

    for command in (
        ["train", tmp_path, "--out", tmp_path / "run", "--model", "reale", "--epochs", "1"],
        ["evaluate", tmp_path / "run", tmp_path, "--json"],
    ):
        result = subprocess.run([sys.executable, "-c", MEASURED, *command], capture_output=True, text=True, check=True)
        assert int(result.stderr.split()[-1]) < 1e9
    metrics = json.loads(result.stdout)
    assert metrics["queries"] == splits["test"].arity.sum() and metrics["mrr"] > 0.1
