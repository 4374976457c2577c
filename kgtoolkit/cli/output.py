"""Where results go and in which format."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Strings, joined, strings
from ..errors import JobError, OptionError
from ..files import check_target, replacing
from ..progress import counted, note
from ..reading.streams import COMPRESSIONS, stem_and_format
from ..results import TOP_ROWS, Result
from .options import Options

_EXTENSIONS = {".tsv": "tsv", ".txt": "tsv", ".csv": "csv", ".json": "json", ".parquet": "parquet"}


@dataclass(frozen=True)
class Output:
    format: str
    path: Path | None
    rows_shown: int

    @classmethod
    def chosen(cls, options: Options) -> "Output":
        """Takes `--format` and `--output` out of `options`, and fails now if they would fail after the work."""
        format_, path = options.pop("format", None), options.pop("output", None)
        if path is not None:
            path = Path(path)
            check_target(path)
            format_ = format_ or _EXTENSIONS.get(stem_and_format(path)[1])
            if format_ is None:
                raise OptionError(
                    f"Cannot tell the format of {path}. End it in {', '.join(_EXTENSIONS)}, or pass --format."
                )
        return cls(format_ or ("table" if sys.stdout.isatty() else "tsv"), path, options.get("top") or TOP_ROWS)

    def protect(self, inputs: Iterable[Path]) -> None:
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
            chunks = [_parquet(result)]
        else:
            chunks = _delimited(result, self.format)
        self.write_bytes(chunks)
        if self.path:
            note(f"Wrote {counted(len(result), 'row')} to {self.path}.")

    def write_bytes(self, chunks: Iterable[bytes]) -> None:
        if self.path is None:
            try:
                sys.stdout.buffer.writelines(chunks)
                sys.stdout.buffer.flush()
            except BrokenPipeError:
                raise
            except OSError as error:
                raise JobError(f"Cannot write the result: {error.strerror}.") from error
            return
        compression = COMPRESSIONS.get(self.path.suffix.lower())
        with replacing(self.path) as scratch, pa.output_stream(scratch.open("wb"), compression) as stream:
            for chunk in chunks:
                stream.write(chunk)


def _dumps(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _json(result: Result) -> Iterator[bytes]:
    """One row a line."""
    yield b"["
    for start, stop in result.blocks():
        lines = ",".join(f"\n{_dumps(record)}" for record in result.records(start, stop))
        yield (f",{lines}" if start else lines).encode()
    yield b"\n]\n"


def _parquet(result: Result) -> bytes:
    import pyarrow.parquet

    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(result.table(), sink)
    return bytes(sink.getvalue())


def _delimited(result: Result, format_: str) -> Iterator[bytes]:
    separator = "," if format_ == "csv" else "\t"
    for start, stop in result.blocks():
        table = result.table(start, stop)
        if start == 0:
            yield f"{separator.join(table.column_names)}\n".encode()
        if len(table):
            cells = [_cells(column.combine_chunks(), format_) for column in table.columns]
            lines = joined(joined(*cells, separator=separator), "\n")
            yield lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _cells(values: pa.Array, format_: str) -> Strings:
    if pa.types.is_large_list(values.type):
        return pc.binary_join(values.cast(pa.large_list(pa.large_string())), strings([" "])[0])
    texts = values.cast(pa.large_string())
    if texts.null_count:
        texts = pc.coalesce(texts, strings([""])[0])
    if not pa.types.is_large_string(values.type):
        return texts
    if format_ == "csv":  # A spreadsheet would run a name such as =SUM(A1) as a formula.
        texts = pc.replace_substring_regex(texts, r"^([=+@\t\r]|-.*[^0-9.-])", r"'\1")
    needs_quotes = pc.match_substring_regex(texts, r'[",\r\n]' if format_ == "csv" else r'^"|[\t\r\n]')
    if not needs_quotes.true_count:
        return texts
    return pc.if_else(needs_quotes, joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
