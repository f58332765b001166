"""Putting off SIGTERM and Ctrl-C until the training state is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class StopRequests:
    """Inside this block, a request to stop waits for `check`. A second Ctrl-C does not.

    The block then ends as it would have at once: Ctrl-C in `KeyboardInterrupt`, and SIGTERM by exiting.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self.is_interruptible = False
        self.previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self.previous = {number: signal.signal(number, self._receive) for number in (signal.SIGTERM, signal.SIGINT)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self.previous.items():
            signal.signal(number, handler)
        if self.received:
            raise (KeyboardInterrupt() if self.received == signal.SIGINT else SystemExit(128 + self.received)) from None

    def _receive(self, number: int, _: object) -> None:
        self.received = number
        # Schedulers send SIGTERM to every process of a job, and those pass it on, so only Ctrl-C may insist.
        signal.signal(signal.SIGINT, self.previous[signal.SIGINT])
        if self.is_interruptible:
            self.is_interruptible = False
            raise Stopped

    def check(self) -> None:
        if self.received:
            raise Stopped

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """For long work that changes no state."""
        self.is_interruptible = True
        try:
            self.check()
            yield
        finally:
            self.is_interruptible = False


class Stopped(BaseException):
    """The process was asked to stop, at a moment when its state could be saved."""
