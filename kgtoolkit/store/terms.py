"""Names and literals as RDF terms, in the syntax of N-Triples."""

import re
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow.compute as pc

from ..arrays import Strings, joined, matches, strings, take, to_arrow
from ..errors import JobError, OptionError
from ..progress import note

if TYPE_CHECKING:
    from .graph import Graph

STRING_TYPE = "http://www.w3.org/2001/XMLSchema#string"

IRI = r"<[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>\\]*>"
_LABEL_START = (
    r"A-Za-z0-9_\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{2ff}\x{370}-\x{37d}\x{37f}-\x{1fff}\x{200c}\x{200d}"
    r"\x{2070}-\x{218f}\x{2c00}-\x{2fef}\x{3001}-\x{d7ff}\x{f900}-\x{fdcf}\x{fdf0}-\x{fffd}\x{10000}-\x{effff}"
)
_BLANK_NODE = rf"_:[{_LABEL_START}](?:\.*[{_LABEL_START}\x{{b7}}\x{{300}}-\x{{36f}}\x{{203f}}\x{{2040}}-])*"
_ESCAPE = r"""\\(?:[tbnrf"'\\]|u[0-9A-Fa-f]{4}|U000[0-9A-Fa-f]{5})"""
LITERAL = rf'"(?:[^"\\\n\r]|{_ESCAPE})*"(?:@[A-Za-z]+(?:-[A-Za-z0-9]+)*|\^\^{IRI})?'


class Terms(NamedTuple):
    entities: Strings
    relations: Strings
    graph_names: Strings


def rdf_terms(graph: "Graph", base: str | None) -> Terms:
    """The graph's names as terms, with `base` before those that are no IRIs. Refuses what RDF cannot hold."""
    if base is not None and (not base or base[-1] not in "/#:_="):
        raise OptionError(f"--base must end in a separator, as in {base or 'http://example.org'}/.")
    if len(graph.timeline):
        raise JobError("RDF has no place for the facts' times. Use a table, such as .tsv or .parquet, or .kg.")
    if not (is_valid := matches(graph.literals.texts, f"^{LITERAL}$")).all():
        raise JobError(f"{graph.literals[int(is_valid.argmin())]} is no RDF literal. Use a table instead.")
    node = f"(?:{IRI}|{_BLANK_NODE})"
    entities, graph_names = (_terms(names.texts, base, node) for names in (graph.entities, graph.graph_names))
    terms = Terms(entities, _terms(graph.relations.texts, base, IRI), graph_names)
    if (graph.facts.split >= 0).any():
        note("RDF has no place for splits, so train, valid and test become one graph.")
    return terms


def are_iris(relations: Strings) -> bool:
    """A table with such relations is RDF, where quotes alone make a literal."""
    return bool(matches(relations, r"^[A-Za-z][A-Za-z0-9+.-]*://").all())


def without_string_type(terms: Strings) -> Strings:
    """A literal is the same term with that type as without it."""
    if not pc.ends_with(terms, "#string>").true_count:
        return terms
    return pc.replace_substring_regex(terms, rf'"\^\^<{re.escape(STRING_TYPE)}>$', '"')


def with_string_type(literals: Strings) -> Strings:
    return pc.replace_substring_regex(literals, '"$', f'"^^<{STRING_TYPE}>')


def literal_parts(literal: str) -> tuple[str, str | None, str | None]:
    r"""Lexical form, language and datatype.

    >>> literal_parts(r'"a \"b\""@en'), literal_parts('"7"^^<a:number>')
    (('a "b"', 'en', None), ('7', None, 'a:number'))
    """
    found = re.fullmatch(r'"(.*)"(?:@([A-Za-z0-9-]+)|\^\^<?(.*?)>?)?', literal, re.DOTALL)
    if not found:
        return literal, None, None
    return re.sub(_ESCAPE, lambda escape: escape[0].encode().decode("unicode_escape"), found[1]), found[2], found[3]


def _terms(names: Strings, base: str | None, pattern: str) -> Strings:
    terms = pc.if_else(pc.starts_with(names, "_:"), names, joined("<", names, ">"))
    is_term = matches(terms, f"^{pattern}$")
    if is_term.all():
        return terms
    others = take(names, np.flatnonzero(~is_term)).to_pylist()
    if base is None:
        raise JobError(f"{others[0]!r} is no IRI. Pass --base, such as http://example.org/, to make it one.")
    minted = strings(f"<{base}{quote(name, safe='')}>" for name in others)
    terms = pc.replace_with_mask(terms, to_arrow(~is_term), minted)
    if not matches(minted, f"^{IRI}$").all() or len(pc.unique(terms)) < len(terms):
        raise OptionError(f"--base {base} must be an absolute IRI that the graph's own IRIs do not start with.")
    return terms
