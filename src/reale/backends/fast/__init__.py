"""Faster ways to compute what a model defines. The contract tests hold each to the definition."""
