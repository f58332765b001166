# After reference.yaml: its searches with the published epochs and three seeds. They share its folder and its runs.
last_overrides:
  - {max_epochs: null, seeds: 3}
  - {model: reale, dataset: JF17K, grid: {epochs: 1000}}
  - {model: hype, dataset: REL-ER-published, grid: {epochs: 1000}}
  - {model: nalp, dataset: JF17K, grid: {epochs: 500}}
