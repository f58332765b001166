"""Plain definitions: settings, parameters and a score, in PyTorch alone."""
