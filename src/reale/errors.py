class RealeError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""


class NonFiniteError(RealeError):
    """A loss or a score is infinite or not a number, so no rank from this model means anything."""
