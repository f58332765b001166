"""Tables and figures, as views of finished searches."""
