import functools
import json
import os
import sys
from pathlib import Path

# A checkout runs its own code, and any other folder the installed package. A user's models may be in that folder.
sys.path[:0] = [str(Path(workflow.basedir, "src")), str(Path(workflow.basedir))]

from snakemake.exceptions import WorkflowError

from reale.errors import RealeError
from reale.experiment.plan import Plan
from reale.experiment.project import PACKAGE, job_imports
from reale.experiment.resources import memory_mb, minutes
from reale.experiment.sources import find_source
from reale.experiment.tables import BROKEN_DOWN, TABULATED
from reale.files import read_json, source_digest, write_text

# Jobs use Snakemake's own Python, whether or not its environment is activated. Under conda, which clears PYTHONPATH,
# they use that environment's.
os.environ.update(PATH=os.pathsep.join([str(Path(sys.executable).parent), os.getenv("PATH", "")]))
shell.prefix(f"set -euo pipefail; export PYTHONPATH={job_imports(Path(workflow.basedir))}; ")

try:
    plan = Plan(config, cache=Path(".snakemake/reale-settings.json"))
except RealeError as error:
    raise WorkflowError(f"config: {error}") from None

RESULTS = os.path.normpath(config["results"])
DATA = f"{RESULTS}/data/{{dataset}}/{{data}}"
TRIAL = f"{RESULTS}/runs/{{dataset}}/{{model}}/{{trial}}"
RUN = f"{TRIAL}/seed{{seed}}"
SEARCH = f"{RESULTS}/searches/{{dataset}}/{{model}}/{{search}}"
REPORT_CODE = source_digest(PACKAGE / "report", PACKAGE / "experiment/tables.py")


wildcard_constraints:
    dataset="[^/]+",
    model="[^/]+",
    data="[0-9a-f]+",
    trial="[0-9a-f]+",
    search="[0-9a-f]+",
    seed="[0-9]+",
    seeds="[0-9]+",
    rung="[0-9]+",
    table="|".join(TABULATED),


@functools.cache
def source(dataset):
    return find_source(dataset, config["data"])


def statistics_file(dataset):
    return f"{DATA}/statistics.json".format(dataset=dataset, data=source(dataset).id)


def template_data(wildcards):
    like = source(wildcards.dataset).parameters.get("like")
    return [ancient(statistics_file(like))] if like else []


def run_data(wildcards):
    # A run's path already covers its data.
    return ancient(statistics_file(wildcards.dataset))


def run_files(wildcards, trials, name, seeds=1):
    where = {"dataset": wildcards.dataset, "model": wildcards.model}
    return collect(f"{RUN}/{name}", trial=trials, seed=range(seeds), **where)


def seed_runs(wildcards):
    """Short jobs take all of a trial's seeds at once. Snakemake's `group-components` fails beside checkpoints."""
    return run_files(wildcards, wildcards.trial, "trained", int(wildcards.seeds))


def screening_runs(wildcards):
    return run_files(wildcards, plan.searches[wildcards.search].screening, "trained")


def survivors(wildcards, rung):
    """The numbers of the trials that reach this rung."""
    numbers = range(len(plan.searches[wildcards.search].trials))
    for earlier in range(rung):
        kept = read_json(Path(checkpoints.halve.get(**dict(wildcards) | {"rung": earlier}).output[0]))
        numbers = [numbers[index] for index in kept]
    return numbers


def rung_runs(wildcards, rung):
    trials = plan.searches[wildcards.search].rungs[rung]
    return run_files(wildcards, [trials[number] for number in survivors(wildcards, rung)], "trained")


def short_runs(wildcards):
    rungs = range(len(plan.searches[wildcards.search].rungs))
    return screening_runs(wildcards) + [run for rung in rungs for run in rung_runs(wildcards, rung)]


def trial_runs(wildcards):
    search = plan.searches[wildcards.search]
    numbers = survivors(wildcards, len(search.rungs))
    if search.screening:
        numbers = read_json(Path(checkpoints.screen.get(**wildcards).output[0]))
    return run_files(wildcards, [search.trials[number] for number in numbers], "trained")


def winner(wildcards):
    return read_json(Path(checkpoints.select.get(**wildcards).output[0]))["winner"] or []


def winner_runs(wildcards):
    return run_files(wildcards, winner(wildcards), "trained", plan.searches[wildcards.search].seeds)


def winner_marker(name):
    def marker(wildcards):
        where = {"dataset": wildcards.dataset, "model": wildcards.model}
        return collect(f"{TRIAL}/{name}{plan.searches[wildcards.search].seeds}", trial=winner(wildcards), **where)

    return marker


def cells(*tables):
    return [cell for cell in plan.cells if cell.table in tables]


def theorem_cells():
    return [cell for cell in cells(*BROKEN_DOWN) if cell.model == "reale"]


def search_files(cells, name="result.json"):
    return sorted({f"{SEARCH}/{name}".format(**cell._asdict()) for cell in cells})


def note(name, contents):
    """A file of the plan for a job to read. It is written only when it changes."""
    path, text = Path(RESULTS, ".plan", f"{name}.json"), json.dumps(contents)
    if not path.exists() or path.read_text() != text:
        write_text(path, text)
    return str(path)


def order(name, cells):
    """What an artifact is to show. It is a file, since Snakemake forgets changed parameters with `.snakemake/`."""
    return note(f"orders/{name}", {"cells": [cell._asdict() for cell in cells], "view": plan.view, "code": REPORT_CODE})


@functools.cache
def rivals(dataset, model):
    ids = {cell.search for cell in plan.cells if (cell.dataset, cell.model) == (dataset, model)}
    return ancient(note(f"{dataset}/{model}", [plan.searches[search] for search in sorted(ids)]))


def need(estimate, rankings=0):
    """`rankings` of the test set are for each seed."""

    def resource(wildcards, input, attempt):
        options = {"rankings": rankings * int(wildcards.seeds)} if rankings else {}
        return estimate(read_json(Path(input.data)), plan.trials[wildcards.trial], attempt, **options)

    return resource
