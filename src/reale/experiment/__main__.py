from reale.experiment import jobs
from reale.program import run_job

run_job(jobs)
