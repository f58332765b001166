"""One driver, and the two steps that it can call."""
