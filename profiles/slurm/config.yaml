# Add your cluster's slurm_partition and slurm_account under default-resources, if it has no defaults.
executor: slurm
jobs: 200
retries: 3
keep-going: true
rerun-incomplete: true
rerun-triggers: [mtime]
scheduler: greedy
latency-wait: 60
set-threads:
  train: 2
  test: 1
