from collections.abc import Iterable
from difflib import get_close_matches


class RealeError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""

    @classmethod
    def unknown(cls, what: str, label: str, known: Iterable[str]) -> "RealeError":
        spellings = {other.casefold(): other for other in known}
        close = [f"'{spellings[match]}'" for match in get_close_matches(label.casefold(), spellings)]
        return cls(f"unknown {what} '{label}'" + (f". Did you mean {' or '.join(close)}?" if close else ""))


class NonFiniteError(RealeError):
    """A loss or a score is infinite or not a number, so no rank from this model means anything."""

    def __init__(self, message: str = "the model gives a score that is not finite") -> None:
        super().__init__(message)
