"""A file's bytes, decompressed, in UTF-8, and in blocks of whole lines."""

import codecs
import io
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..progress import task
from . import limits

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
BLOCK_BYTES = 1 << 20


def stem_and_format(path: Path) -> tuple[str, str]:
    """
    >>> stem_and_format(Path("Train.NT.gz"))
    ('train', '.nt')
    """
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    return plain.stem.lower(), plain.suffix.lower()


@contextmanager
def reading(path: Path, encoding_option: str = "--encoding") -> Iterator[None]:
    """Turns the failures of reading `path` into our own error."""
    try:
        yield
    except UnicodeError as error:
        encoding, near = getattr(error, "encoding", "correctly encoded"), ""
        if isinstance(error, UnicodeDecodeError):
            near = f" (see {repr(error.object[max(error.start - 15, 0) : error.end + 15])[1:]})"
        raise InputError(
            f"{path} is not {encoding} text{near}. Name its encoding, such as cp1252 or utf-16, with {encoding_option}."
        ) from error
    except OSError as error:
        is_archive = error.errno is None and path.suffix.lower() in COMPRESSIONS
        advice = " The archive is cut off or damaged, or is none: get it again." if is_archive else ""
        raise InputError(f"Cannot read {path}: {error.strerror or error}.{advice}") from error


def raw_blocks(path: Path) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file, task(f"Reading {path.name}", size or None) as advance:
        compression = COMPRESSIONS.get(path.suffix.lower())
        stream = pa.CompressedInputStream(file, compression) if compression else file
        position = unpacked = 0
        while block := stream.read(BLOCK_BYTES):
            if size:  # A pipe has neither size nor position.
                advance(file.tell() - position)
                position, unpacked = file.tell(), unpacked + len(block)
                limits.check_expansion(path, position, unpacked)
            yield block


def utf8_blocks(path: Path, encoding: str) -> Generator[bytes, None, None]:
    """Blocks of valid UTF-8 without a byte order mark."""
    for number, text in enumerate(codecs.iterdecode(raw_blocks(path), encoding)):
        yield (text if number else text.removeprefix("\ufeff")).encode()


def text_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """Like `utf8_blocks`, but each ends with a line, and every line with \\n."""
    if codecs.lookup(encoding).name != "utf-8":
        yield from whole_lines(path, utf8_blocks(path, encoding))
        return
    for number, block in enumerate(whole_lines(path, raw_blocks(path))):
        try:
            cut_at(block, np.array([0, len(block)])).validate(full=True)  # ten times as fast as decoding
        except pa.ArrowInvalid:
            block.decode()  # raises the error that says where
        yield block if number else block.removeprefix(codecs.BOM_UTF8)


def whole_lines(path: Path, blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest: list[bytes] = []
    for block in with_unix_line_ends(blocks):
        cut = block.rfind(b"\n") + 1
        if sum(map(len, rest)) + (block.find(b"\n") if cut else len(block)) > limits.LINE_BYTES:
            start = b"".join(rest)[:40].decode(errors="ignore")
            raise InputError(
                f"{path}: the line that starts with {start!r} is longer than {limits.LINE_BYTES >> 20} MiB. "
                "Shorten or remove it."
            )
        if cut:
            yield b"".join([*rest, memoryview(block)[:cut]])
            rest = []
        rest.append(block[cut:])
    if any(rest):
        yield b"".join([*rest, b"\n"])


def with_unix_line_ends(blocks: Iterable[bytes]) -> Iterator[bytes]:
    is_after_return = False
    for block in blocks:
        whole = block.removeprefix(b"\n") if is_after_return else block
        is_after_return = block.endswith(b"\r")
        yield whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in whole else whole


def lines_of(block: bytes) -> pa.Array:
    """The lines of a block, each with its line end, without copying them."""
    return cut_at(block, np.append(0, np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1))


def cut_at(block: bytes, offsets: np.ndarray) -> pa.Array:
    offsets = offsets.astype(np.int64, copy=False)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(block))


def as_file(blocks: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_BlockReader(blocks), BLOCK_BYTES)


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._block = filter(None, blocks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._block.readinto(buffer)):
            self._block = io.BytesIO(next(self._blocks, b""))
            size = self._block.readinto(buffer)
        return size


def write_blocks(path: Path, blocks: Iterable[bytes], advance: Callable[[], None] = lambda: None) -> None:
    """Compressed, if the file's name says so."""
    stream = pa.output_stream(path.open("wb"), COMPRESSIONS.get(path.suffix.lower()))
    try:
        for block in blocks:
            stream.write(block)
            advance()
    except BaseException:
        # After Ctrl-C or a full disk, a bz2 stream cannot be closed either. That error would hide the first.
        with suppress(pa.ArrowException, OSError):
            stream.close()
        raise
    stream.close()
