"""The ways to run a model: by its plain definition, in tensor operations, or compiled for the CPU."""
