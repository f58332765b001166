import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from reale.experiment.placement import placed

JOB = """
import os, sys
from reale.experiment.placement import placed
with placed():
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("places", [1, 2])
def test_four_jobs_share_two_preset_devices_as_configured(places, tmp_path):
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "3,5",
        "REALE_JOBS_PER_GPU": str(places),
        "TMPDIR": str(tmp_path),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([sys.executable, "-c", JOB], env=environment, **pipes) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        waiting = {pool.submit(job.stdout.readline): job for job in jobs}
        try:
            while waiting:
                while sum(line.done() for line in waiting) < 2 * places:
                    assert wait([line for line in waiting if not line.done()], 60, "FIRST_COMPLETED").done
                running = wait(waiting, timeout=0.5).done
                assert Counter(line.result().strip() for line in running) == {"3": places, "5": places}
                for line in running:
                    waiting.pop(line).kill()  # a place is freed however its job ends
        finally:
            for job in jobs:
                job.kill()
                job.wait()


def test_the_cpu_needs_no_place(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setenv("REALE_DEVICE", "cpu")
    with placed() as device:
        assert (device, os.environ["CUDA_VISIBLE_DEVICES"]) == ("cpu", "")
