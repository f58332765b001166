"""Refusing an output that would replace what a command reads, or what a run's folder holds."""

import gzip
from pathlib import Path

from reale.data.loading import data_files, locate
from reale.errors import RealeError
from reale.runs.folder import RESERVED
from reale.runs.records import RECORD_FILE

RANKS_HEADER = b"fact,relation,arity,position,rank"


def check_ranks_file(path: Path, data: str, holds_tables: bool) -> None:
    if path.exists() and any(map(path.samefile, _files_of(data, holds_tables))):
        raise RealeError(f"--ranks {path} would replace the data. Choose another file")
    for place in (path, path.resolve()):
        is_taken = place.name in RESERVED or (place.exists() and not _holds_ranks(place))
        if is_taken and (place.parent / RECORD_FILE).exists():
            raise RealeError(f"--ranks {path} would replace a file in a run's folder. Choose another file")


def _files_of(data: str, holds_tables: bool) -> list[Path]:
    if not holds_tables:
        return data_files(locate(data))
    path = Path(data.removeprefix("sqlite:///"))
    return list(path.iterdir()) if path.is_dir() else [path] * path.exists()


def _holds_ranks(path: Path) -> bool:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return file.read(len(RANKS_HEADER)) == RANKS_HEADER
