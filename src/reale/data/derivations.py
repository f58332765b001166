"""How each relation of a REL-ER data set was made: its last operation and its depth."""

import json
import re
from pathlib import Path

import pandas as pd

from reale.errors import RealeError

OWN_FILE = "relations.csv"
AUTHORS_FILE = "ops-logs.txt"
AUTHORS_OPERATIONS = {"rename": "renaming", "project": "projection", "select": "selection", "setd": "difference"}


def read_derivations(folder: Path) -> pd.DataFrame | None:
    """At least `operation` and `depth`, indexed by relation label, if the folder records them."""
    if (path := folder / OWN_FILE).exists() and b"operation,depth" in path.read_bytes().partition(b"\n")[0]:
        reader = _read_own
    elif (path := folder / AUTHORS_FILE).exists():
        reader = _read_authors
    else:
        return None
    try:
        return reader(path).astype({"depth": int}).rename_axis("relation")
    except (ValueError, KeyError) as error:
        raise RealeError(f"{path} does not give each relation's operation and depth: {error}") from None


def _read_own(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if (repeated := table["relation"].duplicated()).any():
        raise ValueError(f"'{table['relation'][repeated].iloc[0]}' has two rows")
    return table.set_index("relation")


def _read_authors(path: Path) -> pd.DataFrame:
    """The log names each relation's operands, but not the positions that an operation used."""
    text = path.read_text(encoding="utf-8")
    depths, operations = map(json.loads, text.splitlines()[-2:])
    table = pd.DataFrame({"operation": "elementary", "depth": depths, "definition": ""})
    steps = re.findall(r"relation (\d+)(?: and (\d+))?\nNew relation id (\d+)", text)
    operands = {name: found for *found, name in steps}
    for name, word in operations.items():
        operation, (left, right) = AUTHORS_OPERATIONS.get(word, word), operands[name]
        table.loc[name, ["operation", "definition"]] = operation, f"{operation}({left}, {right or '...'})"
    return table
