from reale.cli import run_job
from reale.experiment import jobs

run_job(jobs)
