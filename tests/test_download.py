import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reale.data import public
from reale.data.loading import load_dataset
from reale.errors import RealeError

CONTENT = b"sold\tdrew\talex\tbook\n"
SHA256 = "sha256:" + hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """A loopback origin for the data set 'tiny'. It gives its `replies` in turn, repeating the last."""
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            reply = server.replies[min(len(server.paths), len(server.replies)) - 1]
            if reply == "silence":
                return finished.wait(5)
            if isinstance(reply, int):
                return self.send_error(reply)
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"whole": CONTENT, "truncated": CONTENT[:7], "wrong": CONTENT.upper()}[reply])

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.paths, server.replies, server.url = [], ["whole"], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.delenv("REALE_DATA_MIRROR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(public, "ORIGIN", server.url)
    monkeypatch.setattr(public, "WAITS_SECONDS", (0, 0, 0))
    monkeypatch.setattr(public, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setitem(
        public.FILES, "tiny", [public.PinnedFile("tiny", "train.txt", "a/b", "c0", "x y/t.txt", SHA256)]
    )
    yield server
    finished.set()
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(server):
    assert (public.fetch("tiny") / "train.txt").read_bytes() == CONTENT
    assert load_dataset("tiny").vocabulary.relations == ["sold"]
    assert server.paths == ["/a/b/c0/x%20y/t.txt"]


@pytest.mark.parametrize("fault", [503, "truncated", "silence"])
def test_a_passing_fault_is_retried(server, fault):
    server.replies = [fault, fault, "whole"]
    assert (public.fetch("tiny") / "train.txt").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [(404, "404", 1), ("truncated", "7 bytes", 3), ("wrong", "hash", 3), ("silence", "timed out", 3)],
)
def test_a_failure_names_the_file_its_address_and_a_cure_that_works(server, fault, cause, attempts):
    server.replies = [fault]
    with pytest.raises(RealeError) as error:
        public.fetch("tiny")
    destination = public.cache_folder() / "tiny/train.txt"
    for part in (cause, "train.txt of tiny", f"{server.url}/a/b/c0/", str(destination), "REALE_DATA_MIRROR"):
        assert part in str(error.value)
    assert len(server.paths) == attempts and not public.cache_folder().exists()
    destination.parent.mkdir(parents=True)
    destination.write_bytes(CONTENT)
    assert public.fetch("tiny") == destination.parent


def test_a_mirror_may_be_a_url(server, monkeypatch):
    monkeypatch.setenv("REALE_DATA_MIRROR", f"{server.url}/copy/")
    public.fetch("tiny")
    assert server.paths == ["/copy/tiny/train.txt"]


def test_a_mirror_folder_and_the_cache_are_checked_too(server, monkeypatch, tmp_path):
    monkeypatch.setenv("REALE_DATA_MIRROR", str(tmp_path))
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/train.txt").write_bytes(b"other")
    with pytest.raises(RealeError, match="hash"):
        public.fetch("tiny")
    (tmp_path / "tiny/train.txt").write_bytes(CONTENT)
    (public.fetch("tiny") / "train.txt").write_bytes(b"edited")
    with pytest.raises(RealeError, match="not the file pinned"):
        public.fetch("tiny")
    assert server.paths == []


def test_a_file_may_be_pinned_by_its_git_blob_id():
    pinned = public.PinnedFile("", "", "", "", "", "git-blob:ce013625030ba8dba906f756967f9e9ca394464a")
    assert pinned.matches(b"hello\n") and not pinned.matches(b"hello")
