__version__ = "0.1.0"

# Part of every run's identity. Raise it whenever shared code (reading, sampling, training, ranking, the
# shared kernels) changes a run's numbers; tests/test_golden.py fails until you do.
ENGINE_VERSION = 1
