"""A file's bytes, decompressed, in UTF-8, and in blocks of whole lines."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from ..progress import task

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
BLOCK_BYTES = 1 << 22


def stem_and_format(path: Path) -> tuple[str, str]:
    """
    >>> stem_and_format(Path("Train.NT.gz"))
    ('train', '.nt')
    """
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    return plain.stem.lower(), plain.suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the failures of reading `path` into our own error."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "correctly encoded")
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, such as cp1252 or utf-16."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def raw_blocks(path: Path) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file, task(f"Reading {path.name}", size or None) as advance:
        compression = COMPRESSIONS.get(path.suffix.lower())
        stream = pa.CompressedInputStream(file, compression) if compression else file
        position = 0
        while block := stream.read(BLOCK_BYTES):
            if size:
                advance(file.tell() - position)
                position = file.tell()
            yield block


def text_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """Blocks of valid UTF-8 without a byte order mark. Each ends with a line."""
    name = codecs.lookup(encoding).name
    rest: list[bytes] = []
    for text in codecs.iterdecode(raw_blocks(path), "utf-8-sig" if name == "utf-8" else name):
        block = text.encode()
        # A final \r may be half of \r\n.
        cut = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if cut:
            yield _with_unix_line_ends(b"".join([*rest, memoryview(block)[:cut]]))
            rest = []
        rest.append(block[cut:])
    if any(rest):
        yield _with_unix_line_ends(b"".join([*rest, b"\n"]))


def _with_unix_line_ends(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def write_blocks(path: Path, blocks: Iterable[bytes], advance: Callable[[], None] = lambda: None) -> None:
    """Compressed, if the file's name says so."""
    with pa.output_stream(path.open("wb"), COMPRESSIONS.get(path.suffix.lower())) as stream:
        for block in blocks:
            stream.write(block)
            advance()
