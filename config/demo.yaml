# Every stage on small generated data, offline. Its figures say nothing about the paper's.
results: results/demo
datasets: [demo, demo-algebra]
seeds: 2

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

grids:
  reale:
    lr: [0.2]
    window: [2, 4]
    sampling:
      - {negatives: 10, batch_size: 128}
      - {negatives: 20, batch_size: 256}
    input_dropout: 0
    dim: 64
    epochs: 200

algebra_datasets: [demo-algebra]
ablation_dataset: demo
window_counts: [1, 4, 16, 32]
