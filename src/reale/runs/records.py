"""A run's record: what was trained, on what, by which code, and how it went."""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from reale.errors import RealeError
from reale.processor import processor_name
from reale.runs.migration import FORMAT_VERSION, read_record
from reale.settings import UNLISTED_DEFAULTS
from reale.version import __version__

RECORD_FILE, HISTORY_FILE = "record.json", "history.csv"
TEST_FILE, RANKS_FILE, THEOREMS_FILE = "test.json", "test-ranks.csv.gz", "theorems.json"  # added by the workflow
MODEL_FILES = WEIGHTS_FILE, FACTS_FILE, LABELS_FILE = "weights.safetensors", "facts.safetensors", "labels.json"


class Identity(BaseModel):
    """Everything that decides a run's numbers."""

    model: str
    settings: dict[str, Any]
    seed: int
    data_hash: str
    revision: str
    then_learns: list[str] = []  # the held-out splits that it learns from once it has been measured on them

    def differences(self, other: "Identity") -> list[str]:
        ours, theirs = (
            side.model_dump(exclude={"settings"}) | UNLISTED_DEFAULTS | side.settings for side in (self, other)
        )
        return [f"{key} {ours[key]}, not {theirs[key]}" for key in ours if key in theirs and ours[key] != theirs[key]]


class Derivation(BaseModel):
    definition: str
    guarantee: str


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    identity: Identity
    reduced_budget: list[str] = []  # how the settings fall short of the model's published ones
    is_cut_short: bool = False  # it reached a limit on its epochs that is under the published one
    failure: str | None = None
    epochs: int = 0
    best_epoch: int = 0
    valid: dict[str, float | int] | None = None
    finished: str
    training_seconds: float = 0
    total_seconds: float = 0
    hardware: dict[str, str | int]
    software: dict[str, str]
    derived: dict[str, Derivation] = {}  # the last relations, which were added without training
    added_facts: int = 0  # since training
    calibration: dict[str, Any] | None = None
    origin: dict[str, Any] = {}  # how its data was read
    checksums: dict[str, str] = {}  # of its other files, and of its identity

    @property
    def is_of_format_1(self) -> bool:
        return self.software.get("reale") == "0.1.0"

    @classmethod
    def untrained(cls, identity: Identity, device: str = "cpu", threads: int = 1) -> "Record":
        hardware: Any = {"processor": processor_name(), "cores": os.cpu_count() or 1}
        hardware |= {"threads": threads, "device": device}
        finished = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(identity=identity, finished=finished, hardware=hardware, software=describe_software())

    @classmethod
    def load(cls, folder: Path) -> "Record":
        path = folder / RECORD_FILE
        if not path.is_file():
            raise RealeError(f"{folder} is not a finished run: it has no {RECORD_FILE}")
        try:
            return cls.model_validate(read_record(path))
        except ValidationError as error:
            fault = error.errors()[0]
            raise RealeError(f"{path} is damaged: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


def describe_software() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numba", "numpy")}
    return {"reale": __version__, "python": platform.python_version(), "system": platform.system(), **libraries}
