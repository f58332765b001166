"""Weighted rules of relational algebra: mining them, applying them, and writing them out."""
