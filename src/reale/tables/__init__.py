"""Tables with gaps: typed columns, keys between tables, and a predictor for each column."""
