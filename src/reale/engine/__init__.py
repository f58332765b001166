"""Training and ranking, on whichever back end."""
