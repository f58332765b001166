# The paper's protocol (Appendix D), with screening. README.md in this folder explains every key.
results: results
datasets: [JF17K, FB-AUTO, M-FB15K, REL-ER, REL-ER-published, REL-ER-hard, JF17K-RAM, WD50K, FB15k-237, WN18RR,
           JF-IND, WP-IND]
models: [m-distmult, m-cp, m-transh, rae, nalp, getd, hsimple, hype, g-mpnn, boxe, reale, ram, hysae, rolenet,
         rules, hybrid, commonest]
seeds: 3
compare_with: reale

max_epochs: null
screen_epochs: 100  # 0 trains every trial to its end, as the paper does
screen_keep: 3
screen_each: null

data:
  REL-ER: {like: JF17K, elementary: 200, derived: 178, seed: 0}
  REL-ER-hard: {hard: true, seed: 0}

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
  # Each baseline's grid holds its published recipe, or else its defaults. Other settings are at their defaults.
  m-distmult: {lr: [0.02, 0.05, 0.1], dropout: [0.2, 0.4], dim: 200, epochs: 1000}
  m-cp: {lr: [0.01, 0.02, 0.05], dropout: [0.2, 0.4], dim: 34, epochs: 1000}
  m-transh: {lr: [0.06, 0.1, 0.2], dropout: [0.2, 0.4], dim: 200, epochs: 1000}
  hsimple: {lr: [0.01, 0.05], dropout: [0.2, 0.4, 0.75], dim: 200, epochs: 1000}
  hype: {lr: [0.05, 0.1], dropout: [0.2, 0.4], dim: 200, epochs: 1000}
  getd: {lr: [0.02, 0.05], dropout: [0.2, 0.5], dim: 200, epochs: 200}
  g-mpnn: {lr: [0.05, 0.1], dropout: [0.2, 0.5], dim: 150, epochs: 500}
  rae: {lr: [0.001, 0.003], relatedness: [0.01, 0.1, 1], dim: 100, epochs: 1000}
  nalp: {lr: [0.001, 0.003], dim: 100, epochs: 500}
  boxe:
    recipe:
      - {lr: 0.002, margin: 15, temperature: 0}
      - {lr: 0.0001, margin: 5, temperature: 2}
      - {lr: 0.002, margin: 18, temperature: 0}
      - {lr: 0.0005, margin: 9, temperature: 2}
    dim: 200
    epochs: 1000
  ram: {}
  hysae: {}
  rolenet: {}
  rules: {}
  hybrid: {}

retune:
  trials: 24
  trials_for: {}
  epochs: [10, 30, 90, 270]
  space:
    lr_factor: [0.2, 8]
    dim: [50, 100, 200, 400]
    dropout: [0, 0.5]
    norm_penalty: [0.001, 0.2]
    negatives: [2, 50]
    margin: [0.5, 16]
    loss: [softmax, logistic, hinge, shared_softmax, full_softmax]

overrides: []
last_overrides: []

left_out:
  table3: &not_in_table3 [m-distmult, m-cp, rae, nalp, getd, hsimple, g-mpnn]
  table3_hard: *not_in_table3
  beyond: [REL-ER, [WD50K, with ReAlE], [JF-IND, rolenet], [WP-IND, rolenet]]
  retuned: [M-FB15K, hysae]  # each would take days
  table4: [rae, nalp, boxe]
small_sampling: {negatives: 10, batch_size: 128}
algebra_datasets: [REL-ER, REL-ER-published]
hard_datasets: [REL-ER-hard]
ablation_dataset: JF17K
nonlinearities: [exponent, tanh, sigmoid]
window_counts: [1, 2, 4, 5, 8, 10, 20, 25, 40, 50, 100, 200]

beyond_only_datasets: [JF17K-RAM, WD50K, FB15k-237, WN18RR, JF-IND, WP-IND]
beyond:
  commonest: {model: commonest}
  ram: {model: ram, datasets: &of_later_papers [FB-AUTO, JF17K-RAM]}
  hysae: {model: hysae, datasets: *of_later_papers}
  rolenet: {model: rolenet}
  rules: {model: rules}
  hybrid: {model: hybrid}
  high effort: {model: hybrid, effort: high, datasets: [FB-AUTO, JF17K-RAM, FB15k-237, WN18RR]}
  with valid: {model: hybrid, with_valid: true, datasets: &of_later_protocol [JF17K-RAM, WD50K]}
  high effort with valid: {model: hybrid, effort: high, with_valid: true, datasets: *of_later_protocol}
  no messages: {model: hybrid, propagation: false, datasets: [WN18RR]}
  no validation fitting: {model: hybrid, combiner: false}
  no paths: {model: hybrid, paths: false}
  with ReAlE: {model: hybrid, embedding: reale}
