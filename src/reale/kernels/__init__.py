"""The compiled loops that all models share. Arrays in, arrays out."""
