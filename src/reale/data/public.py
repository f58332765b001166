"""The public data sets: where each file is pinned, and fetching it into a checked local cache."""

import csv
import hashlib
import logging
import os
import tarfile
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from reale.errors import RealeError
from reale.files import write_bytes

log = logging.getLogger(__name__)

ORIGIN = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30
WAITS_SECONDS = (0, 1, 4)  # before each attempt
LARGEST_FILE = 2**26


class PinnedFile(NamedTuple):
    dataset: str
    file: str
    repository: str
    commit: str
    path: str
    checksum: str
    format: str = ""

    @property
    def url(self) -> str:
        return f"{ORIGIN}/{self.repository}/{self.commit}/{quote(self.path)}"

    def matches(self, content: bytes) -> bool:
        if self.checksum.startswith("git-blob:"):
            return self.checksum == "git-blob:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return self.checksum == "sha256:" + hashlib.sha256(content).hexdigest()


FILES: dict[str, list[PinnedFile]] = {}
for _row in csv.DictReader(Path(__file__).with_name("sources.csv").read_text().splitlines()):
    FILES.setdefault(_row["dataset"], []).append(PinnedFile(**_row))


def cache_folder() -> Path:
    return Path(os.environ.get("REALE_DATA_CACHE") or "~/.cache/reale").expanduser()


def fetch(dataset: str) -> Path:
    """A folder with the data set's files, each checked against its pinned hash."""
    for pinned in FILES[dataset]:
        path = cache_folder() / dataset / pinned.file
        if not path.exists():
            write_bytes(path, _obtain(pinned, path))
        elif not pinned.matches(path.read_bytes()):
            raise RealeError(f"{path} is not the file pinned at {pinned.url}. Remove it, and it is fetched again")
        if path.name.endswith(".tar.gz"):
            _unpack(path)
    return cache_folder() / dataset


def _unpack(archive: Path) -> None:
    with tarfile.open(archive) as members:
        for member in members:
            if file := members.extractfile(member):
                path, content = archive.with_name(Path(member.name).name), file.read()
                if not path.exists():
                    write_bytes(path, content)
                elif path.read_bytes() != content:
                    raise RealeError(f"{path} is not the file in {archive.name}. Remove it, and it is unpacked again")


def _obtain(pinned: PinnedFile, destination: Path) -> bytes:
    mirror = os.environ.get("REALE_DATA_MIRROR", "").rstrip("/")
    address = f"{mirror}/{pinned.dataset}/{pinned.file}" if mirror else pinned.url
    is_remote = "://" in address
    log.info("fetching %s", address)
    for wait in WAITS_SECONDS if is_remote else (0,):
        time.sleep(wait)
        try:
            source = urlopen(address, timeout=TIMEOUT_SECONDS) if is_remote else Path(address).expanduser().open("rb")
            with source:
                content = source.read(LARGEST_FILE)
        except (OSError, HTTPException) as error:
            problem = str(error)
            if isinstance(error, HTTPError) and error.code == HTTPStatus.NOT_FOUND:
                break
        else:
            if pinned.matches(content):
                return content
            problem = f"its {len(content):,} bytes do not match the pinned hash, so it is cut short or another file"
    raise RealeError(
        f"could not get {pinned.file} of {pinned.dataset} from {address}: {problem}.\n"
        f"To supply it by hand, save {pinned.url} as {destination}, "
        f"or set REALE_DATA_MIRROR to a folder or URL that holds {pinned.dataset}/{pinned.file}."
    )
