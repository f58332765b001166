name: reale
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - filelock==4.7.0
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - orjson==3.13.0
      - pandas==3.1.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyoxigraph==0.5.14
      - python-calamine==0.12.0
      - safetensors==0.8.0
      - snakemake==9.27.2
      - torch==2.13.0
      - tqdm==4.70.2
