"""Where results go and in which format."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ..errors import OptionError
from ..files import PathLike, check_target, replacing, user_path, writing
from ..parallel import in_order
from ..progress import counted, note, printable, task
from ..reading.delimited import delimited, parquet_bytes
from ..reading.streams import stem_and_format, write_blocks
from ..results import TOP_ROWS, Result
from .options import RULE_FORMATS, Options

_EXTENSIONS = {".tsv": "tsv", ".txt": "tsv", ".csv": "csv", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx"}


@dataclass(frozen=True)
class Output:
    format: str
    path: Path | None
    rows_shown: int
    threads: int | None

    @classmethod
    def chosen(cls, options: Options) -> "Output":
        """Takes `--format` and `--output` out of `options`, and fails now if they would fail after the work."""
        format_, path = options.pop("format", None), options.pop("output", None)
        if path is not None:
            path = user_path(path)
            check_target(path)
            format_ = format_ or _EXTENSIONS.get(stem_and_format(path)[1])
            if format_ is None:
                raise OptionError(f"Cannot tell the format of {path}. End it in {', '.join(_EXTENSIONS)}.")
        format_ = format_ or ("table" if sys.stdout.isatty() else "tsv")
        return cls(format_, path, options.get("top") or TOP_ROWS, options.get("threads"))

    def protect(self, inputs: Iterable[PathLike]) -> None:
        if self.path:
            check_target(self.path, inputs)

    def write(self, result: Result, *, document: Any = None, title: str | None = None) -> None:
        """`document` is what JSON holds, if that is not the list of the result's rows."""
        if self.format == "table":
            from .tables import render

            shown = len(result) if self.path else self.rows_shown
            chunks: Iterable[bytes] = [render(result, shown, title, to_terminal=self.path is None).encode()]
        elif self.format == "json":
            chunks = _json(result) if document is None else [_dumps(document, indent=2).encode(), b"\n"]
        elif self.format == "parquet":
            chunks = [parquet_bytes(result.table())]
        elif self.format == "xlsx":
            from ..reading.workbooks import workbook_bytes

            chunks = [workbook_bytes(result.table())]
        elif self.format in RULE_FORMATS:
            from ..rules.files import rule_file

            chunks = rule_file(cast(Any, result), self.format)
        else:
            chunks = self._delimited(result)
        if self.path is None:
            with writing("the result"):
                if sys.stdout.isatty() and self.format != "table":
                    chunks = map(_for_terminal, chunks)
                sys.stdout.buffer.writelines(chunks)
                sys.stdout.buffer.flush()
            return
        with replacing(self.path) as scratch, task("Writing", len(list(result.blocks())) + 1) as advance:
            write_blocks(scratch, chunks, advance)
        note(f"Wrote {counted(len(result), 'row')} to {self.path}.")

    def _delimited(self, result: Result) -> Iterator[bytes]:
        def block(rows: tuple[int, int]) -> bytes:
            return delimited(result.table(*rows), "," if self.format == "csv" else "\t", header=rows[0] == 0)

        return in_order(block, result.blocks(), self.threads)


def _for_terminal(chunk: bytes) -> bytes:
    return re.sub(r"[^\t\n]+", lambda text: printable(text[0]), chunk.decode()).encode()


def _dumps(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _json(result: Result) -> Iterator[bytes]:
    """One row a line."""
    yield b"["
    for start, stop in result.blocks():
        lines = ",".join(f"\n{_dumps(record)}" for record in result.records(start, stop))
        yield (f",{lines}" if start else lines).encode()
    yield b"\n]\n"
