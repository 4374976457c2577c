"""Names: stored once, shown short, and found however a user types them."""

import difflib
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Strings, encode, strings, take, to_numpy
from ..errors import UnknownNameError

WELL_KNOWN_PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "prov": "http://www.w3.org/ns/prov#",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dct": "http://purl.org/dc/terms/",
    "schema": "http://schema.org/",
    "dbo": "http://dbpedia.org/ontology/",
    "dbp": "http://dbpedia.org/property/",
    "dbr": "http://dbpedia.org/resource/",
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
    "yago": "http://yago-knowledge.org/resource/",
    "ex": "http://example.org/",
}
_NAMESPACE = re.compile(r"[a-zA-Z][\w+.-]*://(?:[^#]*#|.*/)")


class Prefixes:
    """Short names for namespaces.

    >>> prefixes = Prefixes({"my": "http://my.test/terms#"})
    >>> prefixes.shorten("http://my.test/terms#knows"), prefixes.expand("rdfs:label")
    ('my:knows', 'http://www.w3.org/2000/01/rdf-schema#label')
    """

    def __init__(self, declared: Mapping[str, str] | None = None) -> None:
        self.declared = dict(declared or {})
        self._namespaces = WELL_KNOWN_PREFIXES | self.declared
        self._longest_first = sorted(self._namespaces.items(), key=lambda item: len(item[1]))[::-1]

    def covering(self, iris: Iterable[str]) -> "Prefixes":
        """These prefixes, and a new one, named after the host, for each namespace that lacks one."""
        declared = dict(self.declared)
        known = tuple(self._namespaces.values())
        spaces = {found[0] for iri in iris if not iri.startswith(known) and (found := _NAMESPACE.match(iri))}
        for namespace in sorted(spaces):
            words = re.findall(r"[a-z][a-z0-9]*", namespace.split("/")[2].lower().removeprefix("www."))
            stem = prefix = words[0] if words else "ns"
            number = 1
            while prefix in declared or prefix in WELL_KNOWN_PREFIXES:
                number += 1
                prefix = f"{stem}{number}"
            declared[prefix] = namespace
        return Prefixes(declared)

    def used_by(self, names: Iterable[str]) -> dict[str, str]:
        """The declared prefixes, and the well-known ones that shorten one of the names."""
        used = {short.partition(":")[0] for name in names if (short := self.shorten(name)) != name}
        return {prefix: self._namespaces[prefix] for prefix in sorted(used)} | self.declared

    def shorten(self, name: str) -> str:
        for prefix, namespace in self._longest_first:
            if name.startswith(namespace):
                return f"{prefix}:{name[len(namespace) :]}"
        return name

    def expand(self, name: str) -> str:
        prefix, colon, rest = name.partition(":")
        return self._namespaces[prefix] + rest if colon and prefix in self._namespaces else name


def local_name(name: str) -> str:
    """
    >>> [local_name(name) for name in ("http://a.test/b#c", "<actedIn>", "dbo:team", "Make a visit")]
    ['c', 'actedIn', 'team', 'Make a visit']
    """
    if name.startswith("<") and name.endswith(">"):
        name = name[1:-1]
    found = _NAMESPACE.match(name) or re.match(r"[a-zA-Z]\w*:(?=\S+$)", name)
    return name[found.end() :] if found else name


def unify_sorted(parts: Sequence[Strings]) -> tuple[Strings, list[Ints]]:
    """The distinct texts of several arrays in order, and each array as ids among them.

    With ids in the names' own order, the order of a file's lines cannot show in any result.
    """
    texts, codes = encode(pa.chunked_array(parts, pa.large_string()))
    order = to_numpy(pc.array_sort_indices(texts))
    ids = np.empty(len(order), np.int32)
    ids[order] = np.arange(len(order))
    return take(texts, order), np.split(ids[codes], np.cumsum([len(part) for part in parts])[:-1])


class Names:
    """The names of one kind of thing, sorted. A name's position is its id."""

    def __init__(
        self, kind: str, texts: Strings, prefixes: Prefixes | None = None, labels: Mapping[str, str] | None = None
    ) -> None:
        self.kind = kind
        self.texts = texts
        self.prefixes = prefixes or Prefixes()
        self.labels = labels if labels is not None else {}

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, number: int) -> str:
        return str(self.texts[int(number)].as_py())

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts.to_pylist())

    def subset(self, ids: Ints) -> "Names":
        return Names(self.kind, take(self.texts, ids), self.prefixes, self.labels)

    def joined_with(self, other: "Names", texts: Strings) -> "Names":
        """`texts` with the prefixes and labels of both."""
        prefixes = Prefixes(other.prefixes.declared | self.prefixes.declared)
        return Names(self.kind, texts, prefixes, {**self.labels, **other.labels})

    def show(self, name: str) -> str:
        """A name as tables show it: with its prefix, and with its label if that says more."""
        short, label = self.prefixes.shorten(name), self.labels.get(name)
        if label is None or _squashed(label) == _squashed(local_name(name)):
            return short
        return f"{short} ({label})"

    def spell(self, ids: Ints, *, short: bool = False) -> Strings:
        """The names of many ids, in full or as tables show them."""
        texts = take(self.texts, ids)
        return strings(map(self.show, texts.to_pylist())) if short else texts

    def position(self, typed: str) -> int:
        """Like `find`, but -1 where that would fail."""
        bare = typed[1:-1] if typed.startswith("<") and typed.endswith(">") else typed
        for name in dict.fromkeys((typed, bare, f"<{bare}>", self.prefixes.expand(bare), self.prefixes.shorten(bare))):
            position = bisect_left(self, name)
            if position < len(self) and self[position] == name:
                return position
        candidates = self._aliases.get(_spaced(typed), [])
        return candidates[0] if len(candidates) == 1 else -1

    def find(self, typed: str, *, suggest: bool = True) -> int:
        """The id for a full name, a prefixed one, or an unambiguous local name or label.

        >>> Names("relation", strings(["http://dbpedia.org/ontology/team"])).find("team")
        0
        """
        typed = str(typed)
        if (position := self.position(typed)) >= 0:
            return position
        if candidates := self._aliases.get(_spaced(typed)):
            shown = ", ".join(self.show(self[number]) for number in candidates[:8])
            raise UnknownNameError(f"{typed!r} could be any of {shown}. Give the {self.kind}'s full name.")
        closest = self._closest(local_name(typed)) if suggest else []
        hint = f" Closest: {', '.join(closest)}." if closest else ""
        raise UnknownNameError(f"No {self.kind} named {typed!r}.{hint}")

    @cached_property
    def _aliases(self) -> dict[str, list[int]]:
        aliases: dict[str, list[int]] = {}
        for number, name in enumerate(self):
            for alias in {_spaced(local_name(name)), _spaced(self.labels.get(name, name))}:
                aliases.setdefault(alias, []).append(number)
        return aliases

    def _closest(self, typed: str) -> list[str]:
        by_folded = {alias.casefold(): numbers for alias, numbers in self._aliases.items()}
        folded = typed.casefold()
        containing = sorted((alias for alias in by_folded if folded and folded in alias), key=len)
        similar = difflib.get_close_matches(folded, by_folded, n=3, cutoff=0.7)
        numbers = dict.fromkeys(n for alias in similar[:1] + containing[:2] + similar for n in by_folded[alias])
        return [self.show(self[number]) for number in list(numbers)[:3]]


def _spaced(name: str) -> str:
    """Nobody types the no-break spaces, curly apostrophes or separate accents that some names hold."""
    return " ".join(
        name.split() if name.isascii() else unicodedata.normalize("NFC", name).replace("\u2019", "'").split()
    )


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
