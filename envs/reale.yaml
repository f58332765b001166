name: reale
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
