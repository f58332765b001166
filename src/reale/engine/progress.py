"""How far a run has come, and the checkpoint that lets it go on from there.

An epoch's random draws depend on the seed and the epoch's number alone, so that number is the random state.
"""

import json
import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from reale.files import atomic

log = logging.getLogger(__name__)


class Epoch(NamedTuple):
    epoch: int
    loss: float
    seconds: float  # training alone
    valid_mrr: float | None


@dataclass
class Progress:
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    valid: dict[str, float] | None = None  # the metrics at the best epoch
    earlier_seconds: float = 0.0  # spent before the checkpoint that this attempt began from
    failure: str | None = None

    def fail(self, reason: str) -> None:
        self.valid, self.failure = None, reason


class Checkpoint:
    def __init__(self, path: Path, interval_seconds: float) -> None:
        self.path, self.interval_seconds, self.saved_at = path, interval_seconds, time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self.saved_at >= self.interval_seconds

    @property
    def is_due_at_the_end(self) -> bool:
        return time.monotonic() - self.saved_at >= self.interval_seconds / 10

    def for_stage(self, name: str) -> "Checkpoint":
        return Checkpoint(self.path.with_stem(f"{self.path.stem}-{name}"), self.interval_seconds)

    def save(self, progress: Progress, groups: dict[str, dict[str, Tensor]]) -> None:
        tensors = {f"{key}/{name}": value.cpu().contiguous() for key in groups for name, value in groups[key].items()}
        try:
            with atomic(self.path) as scratch:
                safetensors.torch.save_file(tensors, scratch, {"progress": json.dumps(vars(progress))})
        except (OSError, SafetensorError) as error:
            log.warning("could not save %s, so an interruption would lose the latest epochs: %s", self.path, error)
        self.saved_at = time.monotonic()

    def load(self) -> tuple[Progress, dict[str, dict[str, Tensor]]] | None:
        if not self.path.exists():
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                progress = Progress(**json.loads(file.metadata()["progress"]))
                for key in file.keys():  # noqa: SIM118 (the file is not iterable)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            log.warning("%s is damaged, so training starts again: %s", self.path, error)
            self.path.unlink()
            return None
        progress.history = [Epoch(*epoch) for epoch in progress.history]
        log.info("resuming after epoch %d", len(progress.history))
        return progress, groups
