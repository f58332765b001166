"""The SLURM profiles, on the cluster that one_node.sh starts. Name some checks to run only those."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
# This cluster has no accounting, and its jobs are short.
CLUSTER_OPTIONS = [
    *("--slurm-status-command", "squeue", "--slurm-no-account"),
    *("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"),
]


def start(results, profile, target, *config):
    command = [
        sys.executable,
        "-m",
        "snakemake",
        target,
        *profile,
        *CLUSTER_OPTIONS,
        "--configfile",
        "config/demo.yaml",
    ]
    with (results / "snakemake.log").open("w") as log:
        return subprocess.Popen([*command, "--config", f"results={results}", *config], cwd=ROOT, stdout=log, stderr=log)


def watch(workflow, results, resource="NumCPUs"):
    """The running jobs as (id, resource, rule), again and again until the workflow has succeeded."""
    while workflow.poll() is None:
        columns = f"--Format=JobID,{resource},Comment:200"
        queue = subprocess.check_output(["squeue", "--noheader", "--states=RUNNING", columns], text=True)
        yield [line.split(maxsplit=2) for line in queue.splitlines()]
        time.sleep(0.3)
    assert workflow.returncode == 0, (results / "snakemake.log").read_text()


def side_by_side(results, *profile):
    workflow = start(results, profile, f"{results}/table4.csv", "models=[reale]")
    moments = [[cpus for _, cpus, rule in jobs if "train" in rule] for jobs in watch(workflow, results)]
    assert ["2", "2"] in moments, moments
    assert {json.loads(path.read_text())["hardware"]["threads"] for path in results.glob("runs/**/record.json")} == {2}


def profile(results):
    side_by_side(results, "--profile", "profiles/slurm")


def workflow_profile(results):
    side_by_side(results, "--workflow-profile", "slurm")


def cancelled_job(results):
    grid = "grids={reale: {window: 2, epochs: 3000, patience: 3000}}"
    workflow, cancelled = (
        start(results, ["--profile", "profiles/slurm"], f"{results}/table4.csv", "models=[reale]", grid),
        False,
    )
    for jobs in watch(workflow, results):
        if (
            jobs
            and not cancelled
            and any(time.time() - path.stat().st_ctime > 5 for path in results.glob("runs/**/.lock"))
        ):
            cancelled = subprocess.run(["scancel", jobs[0][0]], check=True)
    [log] = results.glob("runs/**/train.log")
    assert cancelled and "resuming after epoch" in log.read_text(), log.read_text()


def demo_on_gpus(results):
    """PyTorch sees no simulated card, so the jobs that hold one still train on the CPU."""
    moments = watch(start(results, ["--profile", "profiles/slurm-gpu"], "all"), results, "tres-per-job")
    held = {("train" in rule, "gpu" in resource) for jobs in moments for _, resource, rule in jobs}
    assert held - {(False, False)} == {(True, True)}, held
    assert "| ReAlE | 0." in (results / "table2.md").read_text().replace("*", "").replace("†", "")
    assert (results / "figure3.png").exists()


if __name__ == "__main__":
    for check in (profile, workflow_profile, cancelled_job, demo_on_gpus):
        if check.__name__ in (sys.argv[1:] or [check.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                began = time.time()
                check(Path(folder))
                print(f"{check.__name__}: passed in {time.time() - began:.0f} s", flush=True)
