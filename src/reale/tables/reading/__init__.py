"""From files, DataFrames and databases to a `Database`."""
