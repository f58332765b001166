"""Reading records, and writing files so that they appear whole or not at all."""

from __future__ import annotations

import csv
import gzip
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from reale.errors import RealeError

if TYPE_CHECKING:
    import pandas as pd

FORMULA_START = r"^(?=[=+\-@\t\r])(?!-[0-9]+(?:\.[0-9]+)?\Z)"  # a negative number is only that


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` when the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())  # or a crash could leave the new name on an empty file
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) if error.errno else error from None
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_new_files(texts: Mapping[Path, str]) -> None:
    """None is written if one would replace other data."""
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise RealeError(f"{path} already holds other data. Choose another folder, or remove it")
    for path, text in texts.items():
        write_text(path, text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise RealeError(f"{path} is damaged: {error}") from error


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.replace(FORMULA_START, "'", regex=True)
    table.columns = table.columns.str.replace(FORMULA_START, "'", regex=True)
    return table.to_csv(index=False, float_format=float_format, lineterminator="\n")


def csv_cells(texts: Iterable[str]) -> list[str]:
    """Each text as `csv_text` would write it."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows([re.sub(FORMULA_START, "'", text)] for text in texts)
    return [line.removesuffix("\r\n") for line in lines]


def write_csv(path: Path, table: pd.DataFrame, float_format: str | None = None) -> None:
    """Compressed, if the name ends in .gz."""
    content = csv_text(table, float_format).encode()
    write_bytes(path, gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content)


def digest(value: Any) -> str:
    """A short hash of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def source_digest(*paths: Path) -> str:
    """A short hash of Python files. A folder stands for all the Python files in it."""
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    return digest([file.read_text(encoding="utf-8") for file in files])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
