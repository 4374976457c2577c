import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import kgtoolkit as kg
from kgtoolkit.reading.catalogue import CATALOGUE, Download


@pytest.fixture
def served(tmp_path, write, monkeypatch):
    """The folder behind a data set named `tiny`, on a server on loopback."""
    files = [write(f"served/{split}.txt", f"a\tr\t{split}\n") for split in ("train", "valid", "test")]
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    checksums = tuple(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    monkeypatch.setitem(CATALOGUE, "tiny", Download(f"http://127.0.0.1:{server.server_port}/{{split}}.txt", checksums))
    monkeypatch.setenv("KGTOOL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("KGTOOL_DATA", raising=False)
    yield tmp_path / "served"
    server.shutdown()
    server.server_close()


def test_a_data_set_is_downloaded_once(served):
    assert len(kg.load("tiny")) == 3
    for file in served.iterdir():
        file.unlink()
    assert len(kg.load("tiny")) == 3


def test_a_wrong_checksum_is_refused_and_not_kept(served, tmp_path):
    (served / "valid.txt").write_text("x\ty\tz\n")
    with pytest.raises(kg.InputError, match="checksum"):
        kg.load("tiny")
    assert not (tmp_path / "cache" / "tiny" / "valid.txt").exists()


def test_a_failed_download_names_the_way_without_a_network(served):
    (served / "train.txt").unlink()
    with pytest.raises(kg.InputError, match="KGTOOL_DATA"):
        kg.load("tiny")


def test_the_users_own_copy_comes_first(served, write, monkeypatch):
    monkeypatch.setenv("KGTOOL_DATA", str(write("own/tiny/train.txt", "own\tr\tcopy\n").parents[1]))
    assert list(kg.load("tiny").entities) == ["copy", "own"]


def test_the_cache_may_start_with_a_tilde(served, tmp_path, monkeypatch):
    monkeypatch.chdir(served)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KGTOOL_CACHE", "~/cache")
    assert kg.load("TINY").files[0].parent == tmp_path / "cache" / "tiny"
