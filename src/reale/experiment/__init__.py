"""The benchmark: which trials a config asks for, and the jobs that run and select them."""
