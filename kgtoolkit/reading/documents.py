"""Turtle, TriG and RDF/XML. pyoxigraph turns them into N-Quads, and back."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import as_bytes, encode, joined, matches, to_arrow
from ..errors import InputError, JobError
from . import limits, statements
from .parts import BadLines, Column, Part, ReadOptions
from .streams import BLOCK_BYTES, as_file, cut_at, lines_of, text_blocks, utf8_blocks, with_unix_line_ends

DOCUMENT_FORMATS = {".ttl": "ttl", ".turtle": "ttl", ".n3": "ttl", ".trig": "trig"}
DOCUMENT_FORMATS |= dict.fromkeys((".rdf", ".rdfs", ".owl", ".xml"), "rdf")

_RANDOM_LABEL = "^_:[0-9a-f]{24,32}$"
_ENTITY = re.compile(rb"""<!ENTITY[\s%]*+(\S+)\s+(?:"([^"]*)"|'([^']*)'|(SYSTEM|PUBLIC))""")


def read_document(path: Path, syntax: str, options: ReadOptions, bad_lines: BadLines) -> list[Part]:
    """DBpedia calls its N-Triples Turtle. As lines they are read faster, and a broken one can be skipped."""
    if syntax != "ttl" or not path.is_file() or not _starts_as_lines(path, options):
        return _parsed(path, syntax, options, bad_lines)
    broken, parts, line_error = BadLines(bad_lines.skip), [], None
    try:
        parts = list(statements.read_lines(path, text_blocks(path, options.encoding), "nt", options, broken))
        if not broken.count:
            return parts
    except InputError as error:
        line_error = error
    try:
        return _parsed(path, syntax, options, BadLines(skip=False))  # It may go on as true Turtle.
    except InputError as error:
        if line_error and str(line_error).partition(": ")[0] == str(error).partition(": ")[0]:
            raise line_error from None
        if not line_error and broken.count <= max(sum(map(len, parts)) // 100, 2):
            bad_lines.count, bad_lines.first = bad_lines.count + broken.count, bad_lines.first or broken.first
            return parts
        if line_error:
            raise
    return _parsed(path, syntax, options, bad_lines)


def _starts_as_lines(path: Path, options: ReadOptions) -> bool:
    with closing(utf8_blocks(path, options.encoding)) as blocks:
        first = next(blocks, b"")[: 1 << 16].replace(b"\r", b"")
    return statements.starts_with_statement(first) and not re.search(rb"[;,\[]\n|\n(?i:@?prefix|@?base)", first)


def _parsed(path: Path, syntax: str, options: ReadOptions, bad_lines: BadLines) -> list[Part]:
    """Relative IRIs are resolved against the file's own address."""
    import pyoxigraph

    blocks: Iterator[bytes] = utf8_blocks(path, options.encoding)
    first = next(blocks, b"")
    if syntax == "rdf" and re.match(rb"\s*(@prefix|@base|PREFIX|#)", first):
        syntax = "ttl"  # Ontology editors call both .owl.
    writer, turtle = _StatementWriter(path, options, bad_lines), _Turtle()
    blocks = map(writer.count_source, chain([first], blocks))
    parser = pyoxigraph.parse(
        as_file(_checked_xml(path, blocks) if syntax == "rdf" else turtle.watch(blocks)),
        format=pyoxigraph.RdfFormat.from_extension(syntax),
        base_iri=path.resolve().as_uri(),
        lenient=True,
    )
    try:
        pyoxigraph.serialize(parser, writer, pyoxigraph.RdfFormat.N_QUADS)  # type: ignore[arg-type]
        if turtle.may_escape_letters:
            _refuse_escaped_letters(path, syntax, options)
    except SyntaxError as error:
        place = f"{path}, line {error.lineno}" if error.lineno else path
        hint = f" Note that {statements.TRIPLE_TERMS}." if turtle.may_nest else ""
        raise InputError(f"{place}: {statements.reason(error)}. Fix the file.{hint}") from error
    except MemoryError as error:
        if "buffer" not in str(error):
            raise
        raise InputError(f"{path}: a term is longer than {limits.LINE_BYTES >> 20} MiB, or never ends.") from error
    writer.finish()
    writer.parts[0].prefixes = parser.prefixes
    _number_anonymous_nodes(writer.parts)
    return writer.parts


def as_document(blocks: Iterator[bytes], syntax: str, prefixes: dict[str, str]) -> bytes:
    """Blocks of N-Quads as Turtle, TriG or RDF/XML."""
    import pyoxigraph

    formats, valid = pyoxigraph.RdfFormat, {}
    for prefix, namespace in prefixes.items():
        with suppress(ValueError):  # A sloppy namespace is written out in full.
            valid[prefix] = pyoxigraph.NamedNode(namespace).value
    quads = pyoxigraph.parse(as_file(blocks), format=formats.N_QUADS, lenient=True)
    try:
        return pyoxigraph.serialize(quads, format=formats.from_extension(syntax), prefixes=valid) or b""
    except (SyntaxError, ValueError, OSError) as error:
        raise JobError(f"This syntax cannot hold the graph ({error}). Write .nt or .nq.") from error


class _Turtle:
    """Looks out for what pyoxigraph's lenient mode would get wrong."""

    may_nest = may_escape_letters = False

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            text = cut_at(block, np.array([0, len(block)]))
            self.may_escape_letters |= b"\\" in block and bool(matches(text, r"(^|[\s;,])[\w.-]*:[\w.-]*\\[uU]")[0])
            safe = statements.without_triple_terms(block)
            self.may_nest |= len(safe) > len(block)
            yield safe


def _refuse_escaped_letters(path: Path, syntax: str, options: ReadOptions) -> None:
    r"""Only the strict parser objects to `ex:Caf\u00e9`. The lenient one reads `ex:Cafu00e9`."""
    import pyoxigraph

    text = as_file(_Turtle().watch(utf8_blocks(path, options.encoding)))
    quads = pyoxigraph.parse(text, format=pyoxigraph.RdfFormat.from_extension(syntax), base_iri="file:///")
    while True:
        try:
            if next(quads, None) is None:
                return
        except SyntaxError as error:
            if "allowed to be escaped" in error.msg:
                raise


def _checked_xml(path: Path, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """pyoxigraph takes a cut-off document for a whole one, names no lines, and expands entities without end."""
    parser, held, roots = expat.ParserCreate("utf-8"), bytearray(), []

    def meet_root(name: str, attributes: dict[str, str]) -> None:
        roots.append(name)
        parser.StartElementHandler = None
        if name == "Ontology" and "ontologyIRI" in attributes:
            raise InputError(f"{path} is OWL/XML, not RDF. Save it as RDF/XML or Turtle.")

    parser.StartElementHandler = meet_root
    try:
        for block in with_unix_line_ends(blocks):
            if re.search(rb"""parseType\s*=\s*["']Triple""", block):
                raise InputError(f"{path}: {statements.TRIPLE_TERMS}.")
            is_prolog = not roots
            parser.Parse(block)
            held += block
            if roots:
                if is_prolog:
                    _check_entities(path, bytes(held))
                    held = bytearray(re.sub(rb"^<\?xml\s[^>]*>", b"", held))  # It may name another encoding.
                yield bytes(held)
                held.clear()
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise InputError(f"{path}, line {error.lineno}: broken XML, {reason}. Fix the file.") from error


def _check_entities(path: Path, prolog: bytes) -> None:
    sizes: dict[bytes, int] = {}
    total = 0
    for name, text, other_text, outside in _ENTITY.findall(prolog):
        if outside:
            raise InputError(f"{path}: the entity {name.decode()} names another file, which is never opened.")
        text += other_text
        sizes[name] = len(text) + sum(sizes.get(used, 0) for used in re.findall(rb"&([^;&]+);", text))
        if (total := total + sizes[name]) > limits.XML_ENTITY_BYTES:
            raise InputError(f"{path}: its entities expand to more than {limits.XML_ENTITY_BYTES >> 20} MiB.")


def _number_anonymous_nodes(parts: list[Part]) -> None:
    """The parser names `[]` at random, and names decide ids. Numbers make each reading the same."""
    slots = [(part, role) for part in parts for role in ("subject", "object", "graph_name") if getattr(part, role)]
    texts = [getattr(part, role).texts for part, role in slots]
    are_blank = [column.filter(pc.starts_with(column, "_:")) for column in texts]
    blank = encode(pa.chunked_array(are_blank))[0]
    random = blank.filter(to_arrow(matches(blank, _RANDOM_LABEL)))
    if not len(random):
        return
    prefix = "_:anon"
    while pc.starts_with(blank, prefix).true_count:
        prefix += "x"
    positions = pc.index_in(pa.concat_arrays(texts), random)
    start = 0
    for (part, role), column in zip(slots, texts, strict=True):
        numbered = joined(prefix, positions[start : start + len(column)].cast(pa.large_string()))
        setattr(part, role, Column(pc.coalesce(numbered, column), getattr(part, role).codes))
        start += len(column)


class _StatementWriter:
    """Receives pyoxigraph's N-Quads and turns them into parts, a block at a time."""

    def __init__(self, path: Path, options: ReadOptions, bad_lines: BadLines) -> None:
        self.parts: list[Part] = []
        self._path, self._options, self._bad_lines = path, options, bad_lines
        self._pending, self._read, self._written = bytearray(), 0, 0

    def count_source(self, block: bytes) -> bytes:
        self._read += len(block)
        return block

    def write(self, data: bytes) -> int:
        self._pending += data
        self._written += len(data)
        if len(self._pending) > BLOCK_BYTES and b"\n" in data:
            # Long prefixes are a kind of compression.
            limits.check_expansion(self._path, self._read, self._written, "Save it as N-Triples")
            self.finish()
        return len(data)

    def flush(self) -> None:
        """pyoxigraph asks for this method."""

    def finish(self) -> None:
        cut = self._pending.rfind(b"\n") + 1
        block = bytes(self._pending[:cut])
        del self._pending[:cut]
        lines = lines_of(block)
        valid = matches(lines, statements.STATEMENT)
        if not valid.all():
            statement = lines[int(valid.argmin())].as_py()
            place = str(self._path) if self._bad_lines.count else self._place_of(statement)
            problem = statements.TRIPLE_TERMS if "<<" in statement else statements.BROKEN_IRI
            self._bad_lines.report(place, problem, int((~valid).sum()))
            block = as_bytes(lines.filter(to_arrow(valid)))
        self.parts.append(statements.split_statements(block))

    def _place_of(self, statement: str) -> str:
        """The parser does not say where a statement stood, so look for the broken end of its IRI."""
        broken = re.search(r"<[^>]*?([^/#>]*[ <\\][^>]*)>", statement[:500])
        line = 1
        for block in text_blocks(self._path, self._options.encoding) if broken else ():
            if broken and (position := block.find(broken[1].encode())) >= 0:
                line += block.count(b"\n", 0, position)
                return f"{self._path}, line {line}"
            line += block.count(b"\n")
        return f"{self._path}, statement {statement.strip()[:200]}"
