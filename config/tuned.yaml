# One trial for each cell: the winner of its search in reference.yaml, with the same cap on its epochs.
datasets: [JF17K, FB-AUTO, REL-ER, REL-ER-published, REL-ER-hard, JF17K-RAM, WD50K, FB15k-237, WN18RR, JF-IND, WP-IND]
retune: {trials: 0}

grids:
  reale: {lr: 0.2, window: 2, input_dropout: 0, sampling: [{negatives: 10, batch_size: 128}]}
  m-distmult: {lr: 0.02, dropout: 0.2}
  m-cp: {lr: 0.02, dropout: 0.2}
  m-transh: {lr: 0.06, dropout: 0.2}
  hsimple: {lr: 0.01, dropout: 0.2}
  hype: {lr: 0.1, dropout: 0.2, epochs: 125}
  getd: {lr: 0.05, dropout: 0.5}
  g-mpnn: {lr: 0.1, dropout: 0.2}
  rae: {lr: 0.003, relatedness: 0.1}
  nalp: {lr: 0.001, epochs: 100}
  boxe: {recipe: [{lr: 0.002, margin: 15, temperature: 0}], epochs: 400}

overrides:
  - dataset: JF17K
    table: table2
    model: reale
    grid: {input_dropout: 0.1, epochs: 700, sampling: [{negatives: 100, batch_size: 512}]}
  - {dataset: JF17K, model: m-distmult, grid: {dropout: 0.4}}
  - {dataset: JF17K, model: hype, grid: {epochs: 1000}}
  - dataset: JF17K
    table: table2
    model: g-mpnn
    grid: {loss: shared_softmax, batch_size: 512, message_dim: 150, validate_every: 5, patience: 50}
  - dataset: JF17K
    model: nalp
    grid: {optimizer: adagrad, lr: 0.01, loss: softmax, sampler: fact, negatives: 12, batch_size: 256,
           dim: 128, filters: 96, features: 96, epochs: 500, validate_every: 10, patience: 50}

  - {dataset: FB-AUTO, model: reale, grid: {window: 1, input_dropout: 0.2}}
  - {dataset: FB-AUTO, table: table2, model: reale, grid: {sampling: [{negatives: 100, batch_size: 512}]}}
  - {dataset: FB-AUTO, model: m-distmult, grid: {lr: 0.05, dropout: 0.4}}
  - {dataset: FB-AUTO, model: m-transh, grid: {lr: 0.2, dropout: 0.4}}
  - {dataset: FB-AUTO, model: hsimple, grid: {lr: 0.05, dropout: 0.75}}
  - {dataset: FB-AUTO, model: hype, grid: {epochs: 1000}}
  - {dataset: FB-AUTO, model: getd, grid: {lr: 0.02}}
  - {dataset: FB-AUTO, model: rae, grid: {lr: 0.001}}
  - {dataset: FB-AUTO, model: nalp, grid: {epochs: 500}}
  - {dataset: FB-AUTO, model: boxe, grid: {recipe: [{lr: 0.0005, margin: 9, temperature: 2}], epochs: 1000}}

  - {dataset: &algebra [REL-ER, REL-ER-published, REL-ER-hard], model: reale, grid: {lr: 0.3, window: 4}}
  - {dataset: *algebra, model: m-transh, grid: {lr: 0.3, dropout: 0, dim: 48}}
  - {dataset: *algebra, model: hype, grid: {filter_length: 2, dropout: 0, epochs: 75}}
  - {dataset: *algebra, model: boxe, grid: {epochs: 100}}
  - {dataset: REL-ER-published, model: reale, grid: {epochs: 2000}}
  - {dataset: REL-ER-published, model: hype, grid: {epochs: 260}}
  - {dataset: REL-ER-published, model: boxe, grid: {epochs: 200}}
  - {model: hysae, grid: {epochs: 200}}
