"""Kill the demo at random moments, start it again each time, and compare its tables with an unbroken run's.

    python tests/kill_demo.py [KILLS]

It is too slow for `make test`.
"""

import os
import random
import shutil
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


def has_ended(workflow, seconds):
    with suppress(subprocess.TimeoutExpired):
        assert workflow.wait(seconds) == 0, "the workflow failed"
    return workflow.returncode is not None


def main(kills=20):
    with tempfile.TemporaryDirectory() as folder:
        start, generator = time.monotonic(), random.Random(0)
        expected, results = finish(Path(folder, "unbroken")), Path(folder, "killed")
        longest = (time.monotonic() - start) / 4
        for number in range(kills):
            while (workflow := snakemake(results)) and has_ended(workflow, 1 + generator.uniform(0, longest)):
                assert finish(results) == expected
                print("finished, with the same tables", flush=True)
                shutil.rmtree(results)
            with suppress(ProcessLookupError):
                os.killpg(workflow.pid, signal.SIGKILL)
            workflow.wait()
            print(f"kill {number + 1}: {len(list(results.glob('runs/**/record.json')))} runs finished", flush=True)
            assert snakemake(results, "--unlock").wait() == 0
        assert finish(results) == expected
        print(f"after {kills} kills, all {len(expected)} files are the same")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
