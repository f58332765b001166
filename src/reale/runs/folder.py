"""Writing a run's files, so that no file of anyone else's is replaced, and checking them when they are read."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from reale.errors import RealeError
from reale.files import digest, file_digest, read_json, write_bytes, write_json
from reale.runs.records import HISTORY_FILE, MODEL_FILES, RANKS_FILE, RECORD_FILE, TEST_FILE, THEOREMS_FILE, Record

LOCK_FILE = ".lock"
JOURNAL_FILE = ".writing.json"  # the checksums of files that are being written, and that no record lists yet
RESERVED = (RECORD_FILE, HISTORY_FILE, *MODEL_FILES, TEST_FILE, RANKS_FILE, THEOREMS_FILE, LOCK_FILE, JOURNAL_FILE)
EMPTY = hashlib.sha256().hexdigest()
CHECKPOINT = r"checkpoint-[0-9a-f]{12}(-more)?(-\d)?\.safetensors"
SCRATCH = rf"\.partial-[0-9a-f]{{8}}\.({'|'.join(map(re.escape, RESERVED))}|{CHECKPOINT})"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """The block in which to train into this folder, which no other command then can."""
    check_ownership(folder, [LOCK_FILE])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / LOCK_FILE, blocking=False):
            remove_scratch_files(folder)
            yield
    except Timeout:
        raise RealeError(f"another command is training into {folder}") from None


def check_ownership(folder: Path, names: Iterable[str]) -> None:
    """Refuse to replace a file with one of these names, unless a run wrote it."""
    record = Record.load(folder) if (folder / RECORD_FILE).exists() else None
    if record and not record.checksums:  # format 1 cannot tell
        return
    ours = {EMPTY, *_journal(folder), *(record.checksums.values() if record else [])}
    for path in (folder / name for name in names):
        if path.exists() and file_digest(path) not in ours:
            raise RealeError(f"{path} is not as a run wrote it, and would be replaced. Choose another folder")


def _journal(folder: Path) -> list[str]:
    return read_json(folder / JOURNAL_FILE) if (folder / JOURNAL_FILE).exists() else []


def write_run(folder: Path, record: Record, contents: Mapping[str, bytes]) -> Record:
    """Write these files, and then the record with their checksums, since a record says that the run is whole."""
    check_ownership(folder, contents)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    write_json(folder / JOURNAL_FILE, [*_journal(folder), *checksums.values()])
    for name, content in contents.items():
        write_bytes(folder / name, content)
    checksums = record.checksums | checksums | {"identity": digest(record.identity.model_dump())}
    record = record.model_copy(update={"checksums": checksums})
    write_json(folder / RECORD_FILE, record.model_dump())
    (folder / JOURNAL_FILE).unlink()
    return record


def write_new_run(folder: Path, record: Record, contents: Mapping[str, bytes]) -> None:
    if (folder / RECORD_FILE).exists():
        raise RealeError(f"{folder} already holds a run. Choose another folder, or remove it")
    write_run(folder, record.model_copy(update={"checksums": {}}), contents)


def verify(folder: Path, record: Record) -> None:
    if missing := [name for name in MODEL_FILES if not (folder / name).exists()]:
        raise RealeError(f"{folder} has no {missing[0]}. The workflow keeps the weights only of selected trials")
    if not record.checksums:
        return
    if record.checksums.get("identity") != digest(read_json(folder / RECORD_FILE)["identity"]):
        raise RealeError(f"{folder / RECORD_FILE} is damaged: its identity does not match its checksum")
    for name in MODEL_FILES:
        if record.checksums.get(name) != file_digest(folder / name):
            raise RealeError(f"{folder / name} is damaged or from another run: it does not match its checksum")


def remove_scratch_files(folder: Path) -> None:
    """Clear what killed writers left. No other writer may be at work there."""
    for path in folder.iterdir():
        if re.fullmatch(SCRATCH, path.name):
            path.unlink()


def remove_checkpoints(folder: Path) -> None:
    for path in folder.iterdir():
        if re.fullmatch(CHECKPOINT, path.name):
            with suppress(SafetensorError), safe_open(path, "np") as file:
                if "progress" in (file.metadata() or {}):
                    path.unlink()
