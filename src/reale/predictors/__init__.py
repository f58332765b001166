"""What answers queries: an embedding, rules, or a hybrid of the two."""
