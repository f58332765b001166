# One trial for each cell: the winner of its search in reference.yaml, where that has been measured.
datasets: [JF17K, FB-AUTO, REL-ER, REL-ER-published, REL-ER-hard, JF17K-RAM]

# Otherwise, the published JF17K settings, or else the defaults.
grids:
  reale: {lr: 0.2, window: 2, input_dropout: 0, sampling: [{negatives: 10, batch_size: 128}]}
  m-distmult: {lr: 0.02, dropout: 0.2}
  m-cp: {lr: 0.02, dropout: 0.2}
  m-transh: {lr: 0.06, dropout: 0.2}
  hsimple: {lr: 0.01, dropout: 0.2}
  hype: {lr: 0.1, dropout: 0.2}
  getd: {lr: 0.05, dropout: 0.5}
  g-mpnn: {lr: 0.1, dropout: 0.2}
  rae: {lr: 0.003, relatedness: 0.1}
  nalp: {lr: 0.001}
  boxe: {recipe: [{lr: 0.002, margin: 15, temperature: 0}]}

overrides:
  - {dataset: JF17K, table: table2, model: reale, grid: {lr: 0.08, sampling: [{negatives: 100, batch_size: 512}]}}
  - {dataset: FB-AUTO, model: boxe, grid: {recipe: [{lr: 0.0005, margin: 9, temperature: 2}]}}
  - {dataset: [REL-ER, REL-ER-published, REL-ER-hard], model: reale, grid: {window: 4}}
  - {table: beyond, group: with ReAlE, grid: {epochs: 1000}}

  # The winners.
  - {dataset: JF17K, table: [table4, table5, figure3], model: reale, grid: {lr: 0.2, window: 2}}
  - {dataset: FB-AUTO, model: reale, grid: {lr: 0.2, window: 1, input_dropout: 0.2}}
  - {dataset: FB-AUTO, model: m-distmult, grid: {lr: 0.05, dropout: 0.4}}
  - {dataset: FB-AUTO, model: m-cp, grid: {lr: 0.02, dropout: 0.2}}
  - {dataset: FB-AUTO, model: m-transh, grid: {lr: 0.2, dropout: 0.4}}
  - {dataset: FB-AUTO, model: hsimple, grid: {lr: 0.05, dropout: 0.75}}
