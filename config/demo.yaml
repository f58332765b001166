# Every stage on small generated data, offline. Its figures say nothing about the paper's.
results: results/demo
# Each run costs a few seconds to start and compile, so there are few. The other models and demo-hard are ready to add.
datasets: [demo, demo-algebra]
models: [m-distmult, hype, reale, rolenet, commonest]
seeds: 1

data:
  demo:
    entities: 200
    relations: [[2, 0.005], [2, 0.005], [2, 0.004], [3, 0.00002], [3, 0.00002], [4, 0.0000001]]
    derived: 18
    seed: 1
  demo-algebra:
    entities: 200
    relations: [[2, 0.004], [2, 0.004], [2, 0.003], [3, 0.00002], [3, 0.00002], [4, 0.0000001]]
    derived: 24
    seed: 2
  demo-hard:
    hard: true
    entities: 200
    relations: [[2, 0.004], [2, 0.004], [2, 0.004], [3, 0.00002], [3, 0.00002], [3, 0.00002]]
    derived: 14

grids:
  reale:
    lr: 0.2
    window: [2, 4]
    sampling: [{negatives: 10, batch_size: 128}]
    input_dropout: 0
    dim: 64
    epochs: 200
  m-distmult: {lr: 0.1, dropout: 0.2, dim: 64, epochs: 100}
  m-cp: {lr: 0.1, dropout: 0.2, epochs: 100}
  m-transh: {lr: 0.1, dropout: 0.2, dim: 64, epochs: 100}
  hsimple: {lr: 0.1, dropout: 0.2, dim: 64, epochs: 100}
  hype: {lr: 0.1, dropout: 0.2, dim: 64, epochs: 25}
  getd: {lr: 0.05, dropout: 0.2, dim: 64, epochs: 20}
  g-mpnn: {lr: 0.1, dropout: 0.2, dim: 64, epochs: 25}
  rae: {lr: 0.01, relatedness: 0.1, dim: 64, epochs: 50}
  nalp: {lr: 0.003, dim: 64, epochs: 20}
  boxe: {recipe: [{lr: 0.01, margin: 6, temperature: 2}], dim: 64, epochs: 25}
  rolenet: {dim: 64, epochs: 15}
  hybrid: {dim: 64, epochs: 15}

overrides:
  - {dataset: demo-algebra, model: reale, grid: {window: 4}}

retune: {trials: 2, epochs: [10], space: {dim: [64]}}

algebra_datasets: [demo-algebra]
left_out:
  beyond: [demo-algebra, demo-hard]
  retuned: [m-distmult, m-cp, m-transh, rae, nalp, getd, hsimple, g-mpnn, boxe, reale, rolenet]
hard_datasets: [demo-hard]
ablation_dataset: demo
nonlinearities: [sigmoid]
window_counts: [16, 32]
