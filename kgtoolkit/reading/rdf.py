"""RDF files. Everything becomes lines of canonical N-Quads, which pyarrow splits into terms.

Most lines of a dump are canonical already, and one regular expression proves it. The others, and
whole Turtle and RDF/XML documents, go through pyoxigraph. Its lenient mode reads the sloppy IRIs of
real dumps, but also accepts two lines spliced together, so its output is checked again.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Strings, matches, strings, take, to_arrow, to_numpy
from ..errors import InputError, JobError
from ..parallel import in_order
from .parts import BadLines, Column, Part, ReadOptions
from .streams import BLOCK_BYTES, raw_blocks, text_blocks

LINE_FORMATS = {".nt": "nt", ".ntriples": "nt", ".nq": "nq", ".nquads": "nq"}
DOCUMENT_FORMATS = {".ttl": "ttl", ".turtle": "ttl", ".trig": "trig", ".rdf": "rdf", ".owl": "rdf", ".xml": "rdf"}

IRI = r"<[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>\\]*>"
NODE = rf"(?:{IRI}|_:[^\x00-\x20]+)"
LITERAL = rf'"(?:[^"\\]|\\.)*"(?:@[a-z0-9-]+|\^\^{IRI})?'
_STATEMENT = rf"^{NODE} {IRI} (?:{NODE}|{LITERAL})(?: {NODE})? \.\n$"

# Terms that pyoxigraph would write back unchanged.
_PLAIN_NODE = rf"(?:{IRI}|_:[A-Za-z0-9]+)"
_PLAIN_LITERAL = r'"(?:[^"\\\x00-\x1f\x7f\x{fffe}\x{ffff}]|\\["\\nrt])*"' + rf"(?:@[a-z]+(?:-[a-z0-9]+)*|\^\^{IRI})?"
_PLAIN_TRIPLE = rf"^{_PLAIN_NODE} {IRI} (?:{_PLAIN_NODE}|{_PLAIN_LITERAL})"
_PLAIN = {"nt": rf"{_PLAIN_TRIPLE} \.\n$", "nq": rf"{_PLAIN_TRIPLE}(?: {_PLAIN_NODE})? \.\n$"}
STRING_TYPE = "http://www.w3.org/2001/XMLSchema#string"
_BROKEN_IRI = "an IRI is relative, or holds a blank, a backslash or an angle bracket"

Problems = list[tuple[int, str]]


def read_lines(path: Path, syntax: str, options: ReadOptions, bad_lines: BadLines) -> Iterator[Part]:
    """N-Triples or N-Quads."""

    def read_block(block: bytes) -> tuple[Part, int, Problems]:
        lines = _lines(block)
        canonical, problems = _canonical(lines, syntax)
        return split_statements(canonical), len(lines), problems

    first_line = 1
    for part, count, problems in in_order(read_block, text_blocks(path, options.encoding), options.threads):
        for line, problem in problems:
            bad_lines.report(f"{path}, line {first_line + line}", problem)
        first_line += count
        yield part


def read_document(path: Path, syntax: str, options: ReadOptions, bad_lines: BadLines) -> Iterator[Part]:
    """Turtle, TriG or RDF/XML. Relative IRIs are resolved against the file's own address."""
    import pyoxigraph

    if syntax == "rdf":
        _check_xml(path)
    parser = pyoxigraph.parse(
        io.BufferedReader(_BlockReader(text_blocks(path, options.encoding)), BLOCK_BYTES),
        format=pyoxigraph.RdfFormat.from_extension(syntax),
        base_iri=path.resolve().as_uri(),
        lenient=True,
    )
    statements = _StatementWriter(path, options, bad_lines)
    try:
        pyoxigraph.serialize(parser, statements, pyoxigraph.RdfFormat.N_QUADS)  # type: ignore[arg-type]
    except SyntaxError as error:
        place = f"{path}, line {error.lineno}" if error.lineno else path
        raise InputError(f"{place}: {_reason(error)}. Fix the file.") from error
    statements.finish()
    statements.parts[0].prefixes = parser.prefixes
    yield from statements.parts


def split_statements(lines: Strings) -> Part:
    """Canonical lines as facts. No subject or predicate holds a blank, so the first two blanks end them."""
    fields = pc.split_pattern(lines, " ", max_splits=2)
    subject, relation, rest = (
        Column.of(take(fields.values, np.arange(position, 3 * len(lines), 3))) for position in range(3)
    )
    objects = pc.binary_slice(rest.texts.view(pa.large_binary()), 0, -len(" .\n")).view(pa.large_string())
    graph_name = None
    if matches(objects, rf" {NODE}$").any():
        terms = pc.extract_regex(objects, rf"^(?P<object>{NODE}|{LITERAL}) ?(?P<graph>.*)$")
        objects, graph_name = terms.field("object"), Column(_unbracketed(terms.field("graph")), rest.codes)
    is_literal = to_numpy(pc.starts_with(objects, '"'))
    if is_literal.any():
        objects = without_string_type(objects)
    return Part(
        Column(_unbracketed(subject.texts), subject.codes),
        Column(_unbracketed(relation.texts), relation.codes),
        Column(_unbracketed(objects), rest.codes),
        is_literal,
        graph_name=graph_name,
        has_blank_nodes=True,
    )


def without_string_type(terms: Strings) -> Strings:
    """A literal is the same term with that type as without it."""
    return pc.replace_substring_regex(terms, rf'"\^\^<{re.escape(STRING_TYPE)}>$', '"')


def as_document(statements: Iterator[bytes], syntax: str, prefixes: dict[str, str]) -> bytes:
    """Blocks of N-Quads as Turtle, TriG or RDF/XML."""
    import pyoxigraph

    formats = pyoxigraph.RdfFormat
    quads = pyoxigraph.parse(io.BufferedReader(_BlockReader(statements)), format=formats.N_QUADS, lenient=True)
    try:
        return pyoxigraph.serialize(quads, format=formats.from_extension(syntax), prefixes=prefixes) or b""
    except (SyntaxError, ValueError, OSError) as error:
        raise JobError(f"This syntax cannot hold the graph ({error}). Write .nt or .nq.") from error


def _unbracketed(terms: Strings) -> Strings:
    inner = pc.binary_slice(terms.view(pa.large_binary()), 1, -1).view(pa.large_string())
    return pc.if_else(pc.starts_with(terms, "<"), inner, terms)


def _lines(block: bytes) -> Strings:
    """The lines of a block, each with its line end, without copying them."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
    offsets = np.concatenate([[0], ends]).astype(np.int64)
    return pa.LargeStringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(block))


def _canonical(lines: Strings, syntax: str) -> tuple[Strings, Problems]:
    plain = matches(lines, _PLAIN[syntax])
    if plain.all():
        return lines, []
    others = np.flatnonzero(~plain)
    texts = take(lines, others).to_pylist()
    rewritten, problem = _rewritten("".join(texts), syntax)
    problems = []
    if problem:
        # A parser that goes on after an error loses lines, so each line now gets its own.
        outcomes = [_rewritten(text, syntax) for text in texts]
        rewritten = pa.concat_arrays([good for good, _ in outcomes])
        problems = [(int(line), why) for line, (_, why) in zip(others, outcomes, strict=True) if why]
    return pa.concat_arrays([lines.filter(to_arrow(plain)), rewritten]), problems


def _rewritten(text: str, syntax: str) -> tuple[Strings, str | None]:
    """The statements of some lines in canonical form, or else what is wrong with them."""
    import pyoxigraph

    try:
        quads = pyoxigraph.parse(text, format=pyoxigraph.RdfFormat.from_extension(syntax), lenient=True)
        lines = _lines(pyoxigraph.serialize(quads, format=pyoxigraph.RdfFormat.N_QUADS) or b"")
    except SyntaxError as error:
        return strings([]), _reason(error)
    valid = matches(lines, _STATEMENT)
    return (lines, None) if valid.all() else (strings([]), _unsupported(lines[int(valid.argmin())].as_py()))


def _unsupported(statement: str) -> str:
    return "triple terms (RDF 1.2) are not supported" if " <<( " in statement else _BROKEN_IRI


def _reason(error: SyntaxError) -> str:
    reason = re.sub(r"^Parser error .*?[0-9]: ", "", error.msg).rstrip(".")
    return reason[:1].lower() + reason[1:200]


def _check_xml(path: Path) -> None:
    """pyoxigraph takes a cut-off document for a whole one, and names no lines."""
    parser = expat.ParserCreate()
    try:
        for block in raw_blocks(path):
            parser.Parse(block)
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise InputError(f"{path}, line {error.lineno}: broken XML, {reason}. Fix the file.") from error


class _BlockReader(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = blocks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._block.readinto(buffer)):
            self._block = io.BytesIO(next(self._blocks, b""))
            size = self._block.readinto(buffer)
        return size


class _StatementWriter:
    """Receives pyoxigraph's N-Quads and turns them into parts, a block at a time."""

    def __init__(self, path: Path, options: ReadOptions, bad_lines: BadLines) -> None:
        self.parts: list[Part] = []
        self._path, self._options, self._bad_lines = path, options, bad_lines
        self._pending = bytearray()

    def write(self, data: bytes) -> int:
        self._pending += data
        if len(self._pending) > BLOCK_BYTES and b"\n" in data:
            self.finish()
        return len(data)

    def flush(self) -> None:
        """pyoxigraph asks for this method."""

    def finish(self) -> None:
        cut = self._pending.rfind(b"\n") + 1
        lines = _lines(bytes(self._pending[:cut]))
        del self._pending[:cut]
        valid = matches(lines, _STATEMENT)
        if not valid.all():
            statement = lines[int(valid.argmin())].as_py()
            place = str(self._path) if self._bad_lines.count else self._place_of(statement)
            self._bad_lines.report(place, _unsupported(statement), int((~valid).sum()))
        self.parts.append(split_statements(lines.filter(to_arrow(valid))))

    def _place_of(self, statement: str) -> str:
        """The parser does not say where a statement stood, so look for the broken end of its IRI."""
        broken = re.search(r"<[^>]*?([^/#>]*[ <\\][^>]*)>", statement)
        line = 1
        for block in text_blocks(self._path, self._options.encoding) if broken else ():
            if broken and (position := block.find(broken[1].encode())) >= 0:
                line += block.count(b"\n", 0, position)
                return f"{self._path}, line {line}"
            line += block.count(b"\n")
        return f"{self._path}, statement {statement.strip()[:200]}"
