"""Kill the demo at random moments, start it again each time, and compare its tables with an unbroken run's.

    python tests/kill_demo.py [KILLS]

It is too slow for `make test`.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parent.parent


def snakemake(results, *options):
    command = [sys.executable, "-m", "snakemake", "all", *options, "--configfile", "config/demo.yaml"]
    with (results.parent / "log").open("w") as log:
        return subprocess.Popen(
            [*command, "--config", f"results={results}"], cwd=ROOT, stdout=log, stderr=log, start_new_session=True
        )


def finish(results):
    assert snakemake(results).wait() == 0, (results.parent / "log").read_text()
    patterns = "table*", "figure3.csv", "appendix*", "reproduction.csv"
    return {path.name: path.read_bytes() for pattern in patterns for path in results.glob(pattern)}


def main(kills=20):
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        expected, results = finish(Path(folder, "unbroken")), Path(folder, "killed")
        longest = 2 * (time.monotonic() - start) / kills
        for number in range(kills):
            workflow, delay = snakemake(results), 1 + random.Random(number).uniform(0, longest)
            with suppress(subprocess.TimeoutExpired):
                assert workflow.wait(delay) == 0, (results.parent / "log").read_text()
            with suppress(ProcessLookupError):
                os.killpg(workflow.pid, signal.SIGKILL)
            print(
                f"{len(list(results.glob('runs/**/record.json')))} runs finished; status {workflow.wait()}", flush=True
            )
            assert snakemake(results, "--unlock").wait() == 0
        assert finish(results) == expected
        print(f"after {kills} kills, all {len(expected)} files are the same")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
