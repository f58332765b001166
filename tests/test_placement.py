import os
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
import torch

from reale.errors import RealeError
from reale.experiment import placement
from reale.experiment.placement import GIGABYTE, placed

JOB = """
import sys, torch
from reale.experiment import placement
placement.cards, torch.cuda.set_device = lambda: {"cuda:0": ("a", 8)}, print
with placement.placed(8 * placement.GIGABYTE):
    sys.stdin.read()
"""


@pytest.fixture
def taken(monkeypatch, tmp_path):
    """The cards that jobs take, out of two with 8 GB each."""
    monkeypatch.setattr(placement, "cards", lambda: {"cuda:0": ("a", 8), "cuda:1": ("b", 8)})
    monkeypatch.setattr(placement.tempfile, "gettempdir", lambda: tmp_path)
    monkeypatch.setattr(torch.cuda, "set_device", (cards := []).append)
    return cards


@pytest.mark.parametrize(("gigabytes", "most_jobs", "on_each"), [(2, "", 4), (3, "", 2), (99, "", 1), (1, "2", 2)])
def test_jobs_fill_the_cards_evenly_and_the_rest_take_the_cpu(gigabytes, most_jobs, on_each, taken, monkeypatch):
    monkeypatch.setenv("REALE_JOBS_PER_GPU", most_jobs)
    with ExitStack() as jobs:
        devices = [jobs.enter_context(placed(gigabytes * GIGABYTE)) for _ in range(10)]
    assert taken == ["cuda:0", "cuda:1"] * on_each
    assert devices == ["auto"] * 2 * on_each + ["cpu"] * (10 - 2 * on_each)


def test_a_job_that_asks_for_cuda_waits_until_another_ends_however_it_does(taken, monkeypatch, tmp_path):
    monkeypatch.setenv("REALE_DEVICE", "cuda")
    monkeypatch.setattr(placement, "cards", lambda: {"cuda:0": ("a", 8)})
    pipes, environment = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-uc", JOB], env=environment, **pipes) as other:
        assert other.stdout.readline().strip() == b"cuda:0"
        threading.Timer(0.5, other.kill).start()
        with placed(GIGABYTE) as device:
            assert (device, taken) == ("cuda", ["cuda:0"]) and other.wait(5) < 0


@pytest.mark.parametrize(("asked", "needed"), [("cpu", GIGABYTE), ("auto", 0)])
def test_the_cpu_needs_no_place(asked, needed, taken, monkeypatch):
    monkeypatch.setenv("REALE_DEVICE", asked)
    with placed(needed) as device:
        assert (device, taken) == (asked, [])


def test_a_bad_limit_is_named(monkeypatch):
    monkeypatch.setenv("REALE_JOBS_PER_GPU", "0")
    with pytest.raises(RealeError, match="REALE_JOBS_PER_GPU"), placed(1):
        pass
