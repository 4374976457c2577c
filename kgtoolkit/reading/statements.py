"""N-Triples and N-Quads, with no Python object per fact.

A block is cut at its blanks without copying, and only its distinct terms are checked. Most lines of a dump
turn out canonical. The others go through pyoxigraph, whose lenient mode reads the sloppy IRIs of real dumps,
but also accepts two lines spliced together, so its output is checked again.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Mask, Strings, encode, matches, take, to_numpy
from ..parallel import in_order
from ..store.terms import IRI, without_string_type
from .parts import BadLines, Column, Part, ReadOptions
from .streams import cut_at, lines_of

LINE_FORMATS = {".nt": "nt", ".ntriples": "nt", ".nq": "nq", ".nquads": "nq"}

_NODE = rf"(?:{IRI}|_:[^\x00-\x20]+)"
_OBJECT = rf'(?:{_NODE}|"(?:[^"\\]|\\.)*"(?:@[a-z0-9-]+|\^\^{IRI})?)'
STATEMENT = rf"^{_NODE} {IRI} {_OBJECT}(?: {_NODE})? \.\n$"
BROKEN_IRI = "an IRI is relative, or holds a blank, a backslash or an angle bracket"
TRIPLE_TERMS = "triple terms (RDF 1.2) are not supported"

# Terms that pyoxigraph would write back unchanged.
_PLAIN_NODE = rf"(?:{IRI}|_:[A-Za-z0-9]+)"
_PLAIN_LITERAL = r'"(?:[^"\\\x00-\x1f\x7f\x{fffe}\x{ffff}]|\\["\\nrt])*"' + rf"(?:@[a-z]+(?:-[a-z0-9]+)*|\^\^{IRI})?"
_PLAIN_OBJECT = {
    "nt": rf"^(?:{_PLAIN_NODE}|{_PLAIN_LITERAL})[ \t]$",
    "nq": rf"^(?:{_PLAIN_NODE}|{_PLAIN_LITERAL})(?: {_PLAIN_NODE})?[ \t]$",
}

Problems = list[tuple[int, str]]


def read_lines(
    path: Path, blocks: Iterable[bytes], syntax: str, options: ReadOptions, bad_lines: BadLines
) -> Iterator[Part]:
    def read_block(block: bytes) -> tuple[list[Part], int, Problems]:
        if block.isspace():
            return [], block.count(b"\n"), []
        pieces, codes = _cut(block)
        plain = _plain_lines(pieces, codes, syntax)
        if plain.all():
            return [_part(pieces, codes)], len(plain), []
        others = np.flatnonzero(~plain)
        canonical, problems = _rewritten(take(lines_of(block), others).view(pa.large_binary()).to_pylist(), syntax)
        parts = [_part(pieces, codes[plain]), split_statements(canonical)]
        return parts, len(plain), [(int(others[line]), problem) for line, problem in problems]

    first_line = 1
    for parts, count, problems in in_order(read_block, blocks, options.threads):
        for line, problem in problems:
            bad_lines.report(f"{path}, line {first_line + line}", problem)
        first_line += count
        yield from parts


def starts_with_statement(block: bytes) -> bool:
    """Dumps also come through pipes, and under names that do not give their format."""
    node = rb"(?:<[A-Za-z][\w+.-]*:[^<>\s]*>|_:\S+)"
    return bool(re.match(rb'(?:\s|#.*)*+%s[ \t]+%s[ \t]+[<"_].*\. *\n' % (node, node), block))


def split_statements(block: bytes) -> Part:
    """Canonical lines as facts."""
    return _part(*_cut(block))


def without_triple_terms(text: bytes) -> bytes:
    """pyoxigraph overflows the stack on deeply nested ones. In a literal, this escape means the same."""
    return text.replace(b"<<", rb"<\u003C")


def reason(error: SyntaxError) -> str:
    text = re.sub(r"^Parser error .*?[0-9]: | \(line [0-9]+\)$", "", error.msg).rstrip(".")
    return text[:1].lower() + text[1:200]


def _cut(block: bytes) -> tuple[Strings, Ints]:
    """The distinct pieces, and each line's four: subject, predicate, object with graph name, and the end.

    Each piece keeps the blank that ends it. No subject or predicate holds one.
    """
    text = np.frombuffer(block, np.uint8)
    blanks = np.flatnonzero(text <= ord(" "))
    last = np.flatnonzero(text[blanks] == ord("\n"))
    first = np.append(0, last + 1)[:-1]
    second = np.minimum(first + 1, last)
    ends = blanks[np.stack([first, second, np.maximum(last - 1, second), last], axis=1)] + 1
    pieces, codes = encode(cut_at(block, np.append(0, ends)))
    return pieces, codes.reshape(-1, 4)


def _plain_lines(pieces: Strings, codes: Ints, syntax: str) -> Mask:
    is_iri = matches(pieces, rf"^{IRI}[ \t]$")
    others = np.flatnonzero(~is_iri)
    texts = take(pieces, others)
    is_subject, is_object, is_end = is_iri.copy(), is_iri.copy(), np.zeros_like(is_iri)
    is_subject[others] = matches(texts, rf"^{_PLAIN_NODE}[ \t]$")
    is_object[others] = matches(texts, _PLAIN_OBJECT[syntax])
    is_end[others] = matches(texts, r"^\.\n$")
    return is_subject[codes[:, 0]] & is_iri[codes[:, 1]] & is_object[codes[:, 2]] & is_end[codes[:, 3]]


def _part(pieces: Strings, codes: Ints) -> Part:
    subject, relation, object_ = (Column(pieces, codes[:, position].copy()).rows(slice(None)) for position in range(3))
    objects, graph_name = object_.texts, None
    inner = np.flatnonzero(to_numpy(pc.find_substring(objects, " ")) + 1 < to_numpy(pc.binary_length(objects)))
    if matches(take(objects, inner), rf" {_NODE}[ \t]$").any():
        terms = pc.extract_regex(objects, rf"^(?P<object>{_OBJECT}[ \t])(?P<graph>.*)$")
        objects, graph_name = terms.field("object"), Column(_names(terms.field("graph")), object_.codes)
    return Part(
        Column(_names(subject.texts), subject.codes),
        Column(_names(relation.texts), relation.codes),
        Column(without_string_type(_names(objects)), object_.codes),
        to_numpy(pc.starts_with(objects, '"')),
        graph_name=graph_name,
        has_blank_nodes=True,
    )


def _names(pieces: Strings) -> Strings:
    """Without the final blank, and an IRI without its brackets."""
    raw, is_iri = pieces.view(pa.large_binary()), pc.starts_with(pieces, "<")
    names = pc.binary_slice(raw, 1, -2)
    return (pc.if_else(is_iri, names, pc.binary_slice(raw, 0, -1)) if is_iri.false_count else names).view(pieces.type)


def _rewritten(lines: list[bytes], syntax: str) -> tuple[bytes, Problems]:
    """The statements of the sound lines in canonical form, and what is wrong with the others."""
    canonical, problem = _parsed(b"".join(lines), syntax)
    if not problem:
        return canonical, []
    # A parser that goes on after an error loses lines, so each line now gets its own.
    outcomes = [_parsed(line.removeprefix(codecs.BOM_UTF8), syntax) for line in lines]
    return b"".join(good for good, _ in outcomes), [(line, why) for line, (_, why) in enumerate(outcomes) if why]


def _parsed(text: bytes, syntax: str) -> tuple[bytes, str | None]:
    import pyoxigraph

    formats, problem = pyoxigraph.RdfFormat, BROKEN_IRI
    try:
        quads = pyoxigraph.parse(without_triple_terms(text), format=formats.from_extension(syntax), lenient=True)
        canonical = pyoxigraph.serialize(quads, format=formats.N_QUADS) or b""
        if matches(lines_of(canonical), STATEMENT).all():
            return canonical, None
    except SyntaxError as error:
        problem = reason(error)
    if text.startswith((b"@prefix", b"@base", b"PREFIX")):
        problem = "this is Turtle, which is read from a file that ends in .ttl"
    return b"", TRIPLE_TERMS if b"<<(" in text or b"<< " in text else problem
