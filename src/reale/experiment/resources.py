"""What to ask a cluster for. These are generous bounds; a job that runs out is retried with more, and resumes."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

# Triton comes with PyTorch's GPU builds. Their libraries, a card's context and the compiler take far more.
LIBRARIES_MB = 5000 if find_spec("triton") else 1200
TABLE_COPIES = 16  # weights, optimiser, gradients, best weights and checkpoint, for up to two tables
SECONDS_PER_DRAWN_COORDINATE = 2e-8
SECONDS_PER_RANKED_COORDINATE = 4e-10
VALIDATE_EVERY = 25
LIKE_RULES = {"dim": 200, "epochs": 1000}  # an embedding that needs no less than mining does
SHORTEST_MINUTES, LONGEST_MINUTES = 10, 24 * 60


def memory_mb(statistics: Mapping[str, Any], settings: Mapping[str, Any], attempt: int) -> int:
    tables = 4 * TABLE_COPIES * statistics["entities"] * settings.get("dim", LIKE_RULES["dim"])
    facts = 150 * sum(statistics["queries"].values())
    return attempt * (LIBRARIES_MB + (tables + facts) // 2**20)


def minutes(statistics: Mapping[str, Any], settings: Mapping[str, Any], attempt: int, rankings: int = 0) -> int:
    """For so many `rankings` of the test set, or else for training."""
    queries, epochs = statistics["queries"], 0 if rankings else settings.get("epochs", LIKE_RULES["epochs"])
    drawn = epochs * queries["train"] * (1 + min(settings.get("negatives", 10), 30))
    ranked = statistics["entities"] * (epochs / VALIDATE_EVERY * queries["valid"] + rankings * queries["test"])
    dim = settings.get("dim", LIKE_RULES["dim"])
    seconds = dim * (drawn * SECONDS_PER_DRAWN_COORDINATE + ranked * SECONDS_PER_RANKED_COORDINATE)
    return min(LONGEST_MINUTES, attempt * (SHORTEST_MINUTES + int(seconds / 60)))
