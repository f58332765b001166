"""Predicting one column from the rest of the database."""
