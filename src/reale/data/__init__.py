"""Facts: their files, their arrays and the public data sets."""
