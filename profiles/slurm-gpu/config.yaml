# As ../slurm, with a GPU for each training job. If your cluster wants gres="gpu:1", use that instead of gpu.
executor: slurm
jobs: 200
retries: 3
keep-going: true
rerun-incomplete: true
rerun-triggers: [mtime]
scheduler: greedy
latency-wait: 60
set-threads:
  train: 1
  test: 1
set-resources:
  train:
    gpu: 1
