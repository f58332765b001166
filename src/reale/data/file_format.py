"""The options for reading facts."""

from dataclasses import dataclass, field
from typing import Any

from reale.errors import RealeError

FORMATS = "facts", "triples", "statements", "rdf"
RELATION_NAMES = {"relation", "predicate"}  # what a header may call the relation's column


@dataclass(frozen=True)
class FileFormat:
    """What cannot be seen in a file itself."""

    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool | None = None  # None looks for one
    relation: str | None = None  # the relation of a table that has no column for it
    relation_column: int | None = None  # counted from 1
    format: str | None = None  # None reads facts, and refuses what looks like anything else
    row_ids: bool | None = None  # whether the first column only numbers the rows; None looks at it
    usual_separator: str | None = None  # of the file that this one goes with; it is used if it occurs

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise RealeError(f"--format must be one of {', '.join(FORMATS)} or table, not '{self.format}'")
        if self.format not in (None, "facts") and self.relation is not None:
            raise RealeError(f"this format names its own relations: give either --format {self.format} or --relation")

    @property
    def starts_with_subject(self) -> bool:
        return self.format in ("triples", "statements")

    @property
    def locates_relation(self) -> bool:
        return bool(self.format or self.relation_column) or self.relation is not None

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        return {name: value for name, value in vars(self).items() if value != getattr(FileFormat, name)}


@dataclass(frozen=True)
class Origin:
    """How a data set was read. A run remembers this, to read the files that it is given later."""

    options: dict[str, Any] = field(default_factory=dict)
    columns: tuple[str, ...] = ()  # of the training facts' header
    file_hashes: tuple[str, ...] = ()
