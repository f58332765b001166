# The paper's protocol (Appendix D). README.md in this folder explains every key.
results: results
datasets: [JF17K, FB-AUTO, M-FB15K, REL-ER, REL-ER-published]
models: [reale]
seeds: 3

max_epochs: null
screen_epochs: 0
screen_keep: 3

data:
  REL-ER: {like: JF17K, elementary: 200, derived: 178, seed: 0}

grids:
  reale:
    lr: [0.05, 0.08, 0.1, 0.2]
    window: [1, 2, 4, 5, 8]
    sampling:
      - {negatives: 10, batch_size: 128}
      - {negatives: 100, batch_size: 512}
    nonlinearity: sigmoid
    input_dropout: 0.2
    hidden_dropout: 0
    dim: 200
    epochs: 1000

overrides: []

left_out:
  table3: [m-distmult, m-cp, rae, nalp, getd, hsimple, g-mpnn]
  table4: [rae, nalp, boxe]
small_sampling: {negatives: 10, batch_size: 128}
algebra_datasets: [REL-ER, REL-ER-published]
ablation_dataset: JF17K
nonlinearities: [exponent, tanh, sigmoid]
window_counts: [1, 2, 4, 5, 8, 10, 20, 25, 40, 50, 100, 200]
