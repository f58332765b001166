"""The winners of the reference searches, which `python tests/test_reference.py` copies to tuned.json."""

from pathlib import Path
from typing import Any

from reale.data.facts import Dataset
from reale.errors import RealeError
from reale.files import read_json

TUNED_FILE = Path(__file__).with_name("tuned.json")


def tuned_settings(dataset: Dataset, model: str) -> dict[str, Any]:
    """Those that are not the model's defaults. A data set is known by its facts, so a copy counts too."""
    entries = read_json(TUNED_FILE)
    if not (entry := entries.get(dataset.digest())):
        names = ", ".join(entry["name"] for entry in entries.values())
        raise RealeError(f"--tuned has settings only for {names}, with their own splits")
    if model not in entry["models"]:
        raise RealeError(f"--tuned has settings on {entry['name']} only for {', '.join(entry['models'])}")
    return entry["models"][model]
