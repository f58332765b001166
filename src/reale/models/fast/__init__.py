"""Fast paths of particular models. Each is tested against the model's plain definition."""
