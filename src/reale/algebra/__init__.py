"""Relational algebra on sets of facts, and the REL-ER generator."""
