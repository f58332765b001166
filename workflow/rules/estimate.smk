import atexit

from reale.experiment.estimate import WORK_FILE, Estimate, Work


def remaining_work():
    """Checkpoints hide the later runs from Snakemake, but each search's last job is in sight from the start."""
    jobs = workflow.dag.needrun_jobs(exclude_finished=False) if workflow.dag else []
    searches = {job.wildcards.search for job in jobs if job.rule.name == "conclude"}
    limits = workflow.resource_settings
    return Work.of(plan, searches, (limits.cores if workflow.local_exec else limits.nodes) or 1)


def print_estimate(results):
    if workflow.dryrun and (estimate := Estimate(results, remaining_work())).trained:
        print(estimate.summary())


# A dry run calls no handler, and this also puts the estimate below its long list of jobs.
atexit.register(print_estimate, Path(RESULTS).absolute())


onstart:
    write_text(RESULTS / WORK_FILE, json.dumps(remaining_work()._asdict()))
