"""Which facts the engines see: no literal facts, and no bookkeeping properties."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from ..arrays import Mask
from ..errors import UnknownNameError
from ..progress import counted, note
from .graph import Graph
from .names import Names, Prefixes, local_name

Globs = str | Sequence[str]

# These link nearly everything to something, and so would flood every result.
BOOKKEEPING = (
    "rdf:type",
    "rdf:first",
    "rdf:rest",
    "rdfs:seeAlso",
    "rdfs:isDefinedBy",
    "owl:sameAs",
    "owl:differentFrom",
    "dct:subject",
    "prov:wasDerivedFrom",
    "foaf:isPrimaryTopicOf",
    "foaf:primaryTopic",
    "foaf:depiction",
    "dbo:thumbnail",
    "dbo:wikiPage*",
    "dbp:wikiPage*",
    "dbp:hasPhotoCollection",
    "dbp:wordnet_type",
    "schema:sameAs",
    "schema:about",
)


def select_facts(graph: Graph, include: Globs = (), exclude: Globs = (), *, must_match: bool = True) -> Mask:
    """Marks the facts between two entities whose relation is wanted, and notes what stays out."""
    relations = graph.relations
    included, excluded = (matching(relations, globs, must_match) for globs in (include, exclude))
    bookkeeping = _bookkeeping(relations) & ~included & ~excluded
    linking = graph.facts.object >= 0
    if not linking.all():
        note(f"Left out {counted(int((~linking).sum()), 'literal fact')}.")
    if bookkeeping.any():
        names = [relations.show(relations[number]) for number in np.flatnonzero(bookkeeping).tolist()]
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
        note(f"Left out bookkeeping properties: {listed}. --include brings one back.")
    return linking & ~(bookkeeping | excluded)[graph.facts.relation]


def _bookkeeping(relations: Names) -> Mask:
    standard, pattern = Prefixes(), _any_of(BOOKKEEPING)
    return np.array([bool(pattern.match(standard.shorten(name.strip("<>")))) for name in relations], bool)


def matching(relations: Names, globs: Globs, must_match: bool = True) -> Mask:
    chosen = np.zeros(len(relations), bool)
    for glob in [globs] if isinstance(globs, str) else globs:
        pattern = _any_of([glob])
        found = [
            any(form == glob or pattern.match(form) for form in forms)
            for name in relations
            for forms in [(name, relations.prefixes.shorten(name), local_name(name))]
        ]
        if must_match and not any(found):
            raise UnknownNameError(f"No relation matches {glob!r}. `kgtool info` lists the largest.")
        chosen |= found
    return chosen


def _any_of(globs: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)))
