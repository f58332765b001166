# After config/tuned.yaml: one epoch of M-FB15K's column of Table 2, on the facts that hubs.py saves.
results: results/stand-in
datasets: [stand-in]
data: {stand-in: {path: stand-in}}
seeds: 1
max_epochs: 1
grids:
  reale: {sampling: [{negatives: 100, batch_size: 512}]}
