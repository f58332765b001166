"""ReAlE: its definition, and the compiled CPU forms that are tested against it."""
