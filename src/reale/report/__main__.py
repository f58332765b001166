from reale.program import run_job
from reale.report import jobs

run_job(jobs)
