# The protocol behind results/reference/: the paper's, with fewer trials, seeds and epochs.
results: results/reference
seeds: 1
screen_epochs: 0
retune: {trials_for: {JF17K: 12}}

overrides:
  - {dataset: FB-AUTO, seeds: 3}
  - {dataset: JF17K, model: [m-distmult, m-cp, rae], seeds: 3}
  - dataset: FB-AUTO
    table: table2
    model: reale
    remark: only the winner of Table 4 was tried with 100 negatives
    grid: {lr: 0.2, window: 1}

  # The slower baselines get one or two trials. BoxE has its authors' settings.
  - {dataset: FB-AUTO, model: hype, grid: {lr: 0.1}}
  - {dataset: FB-AUTO, model: getd, grid: {dropout: 0.5}}
  - {dataset: FB-AUTO, model: g-mpnn, grid: {dropout: 0.2}}
  - {dataset: FB-AUTO, model: rae, grid: {relatedness: 0.1}}
  - {dataset: FB-AUTO, model: nalp, grid: {lr: 0.001}}
  - {dataset: FB-AUTO, model: boxe, grid: {recipe: [{lr: 0.0005, margin: 9, temperature: 2}]}}

  # Elsewhere, the baselines have their published JF17K settings, or else their defaults.
  - dataset: &others [JF17K, M-FB15K, REL-ER-published, REL-ER, REL-ER-hard]
    model: [m-distmult, m-cp]
    grid: {lr: 0.02, dropout: 0.2}
  - {dataset: *others, model: m-transh, grid: {lr: 0.06, dropout: 0.2}}
  - {dataset: *others, model: hsimple, grid: {lr: 0.01, dropout: 0.2}}
  - {dataset: *others, model: hype, max_epochs: 125, grid: {lr: 0.1, dropout: 0.2}}
  - {dataset: *others, model: getd, grid: {lr: 0.05, dropout: 0.5}}
  - {dataset: *others, model: g-mpnn, grid: {lr: 0.1, dropout: 0.2}}
  - {dataset: *others, model: rae, grid: {lr: 0.003, relatedness: 0.1}}
  - {dataset: *others, model: nalp, max_epochs: 100, grid: {lr: 0.001}}
  - {dataset: *others, model: boxe, max_epochs: 400, grid: {recipe: [{lr: 0.002, margin: 15, temperature: 0}]}}

  # The authors' code has no dropout by default, and epochs are faster without it.
  - {dataset: *others, model: reale, grid: {input_dropout: 0}}
  - {dataset: JF17K, table: table4, model: reale, seeds: 3, screen_epochs: 50, screen_keep: 1, screen_each: window}
  - dataset: [JF17K, M-FB15K]
    table: table2
    model: reale
    remark: the authors' JF17K settings
    grid: {lr: 0.08, window: 2, sampling: [{negatives: 100, batch_size: 512}]}
  - dataset: JF17K
    table: table2
    model: reale
    remark: &widened the search was widened on validation, since the first settings fell short of the paper
    grid: {recipe: [{lr: 0.08}, {lr: 0.2, input_dropout: 0.1, epochs: 700}]}
  - {dataset: JF17K, model: m-distmult, remark: *widened, grid: {recipe: [{lr: 0.02}, {lr: 0.05, dropout: 0.4}, {lr: 0.02, dropout: 0.4}]}}
  - {dataset: JF17K, model: hype, max_epochs: null}
  - dataset: JF17K
    table: table2
    model: g-mpnn
    remark: *widened
    grid: {recipe: [{lr: 0.1}, {loss: shared_softmax, batch_size: 512, message_dim: 150, validate_every: 5, patience: 50}]}
  - dataset: JF17K
    model: nalp
    remark: *widened
    max_epochs: null
    grid:
      recipe:
        - {lr: 0.001, epochs: 100}
        - {optimizer: adagrad, lr: 0.01, loss: softmax, sampler: fact, negatives: 12, batch_size: 256,
           dim: 128, filters: 96, features: 96, validate_every: 10, patience: 50}
  - {dataset: M-FB15K, table: table4, model: reale, grid: {lr: 0.2, window: 2}}
  - {table: table5, grid: {lr: 0.2, window: 2}}
  - {table: figure3, grid: {lr: 0.2}}

  - dataset: REL-ER-published
    model: reale
    remark: *widened
    grid: {lr: 0.2, window: 4, recipe: [{window: 2}, {window: 4}, {lr: 0.3, epochs: 2000}]}
  - dataset: REL-ER-published
    model: m-transh
    remark: *widened
    grid: {recipe: [{lr: 0.06, dropout: 0.2}, {lr: 0.2, dropout: 0}, &narrow {lr: 0.3, dropout: 0, dim: 48}]}
  - dataset: REL-ER-published
    model: hype
    remark: *widened
    max_epochs: 260
    grid: {recipe: [{epochs: 125}, &long_filters {filter_length: 2, dropout: 0}]}
  - {dataset: REL-ER-published, model: boxe, max_epochs: 200}

  # The generated sets have the winners of the published one.
  - {dataset: &generated [REL-ER, REL-ER-hard], model: m-transh, grid: {recipe: [*narrow]}}
  - {dataset: *generated, model: reale, remark: 1000 epochs where REL-ER-published has 2000, grid: {lr: 0.3, window: 4}}
  - {dataset: *generated, model: hype, max_epochs: 75, grid: {recipe: [*long_filters]}}
  - {dataset: *generated, model: boxe, max_epochs: 100}

  - {dataset: FB-AUTO, model: hsimple, remark: the dropout of 0.75 was added to close a gap to the paper}

  - {table: beyond, seeds: 1}
  - {model: hysae, max_epochs: 200}
  - {table: beyond, group: hybrid, dataset: [JF17K, FB-AUTO, JF17K-RAM, REL-ER-published, FB15k-237, WN18RR, JF-IND, WP-IND],
     seeds: 3}
  - {table: beyond, group: with valid, seeds: 3}
  - {table: beyond, group: high effort, dataset: [FB-AUTO, JF17K-RAM, WN18RR], seeds: 3}

  - dataset: M-FB15K
    remark: >-
      its training file was out of reach; snakemake all --configfile config/reference.yaml downloads it and fills this cell
