"""Graphs with planted synonyms, inverses and sub-properties. Every property gets an opaque name."""

import dataclasses
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

import kgtoolkit as kg
from kgtoolkit.arrays import first_rows, strings
from kgtoolkit.store.graph import Facts
from kgtoolkit.store.names import Names, unify_sorted

XSD = "http://www.w3.org/2001/XMLSchema#"


class Part(NamedTuple):
    """A new property. Those of one `meaning` are synonyms; `parent` is the meaning that it is a sub-property of."""

    subject: np.ndarray
    object: np.ndarray
    meaning: object
    is_flipped: bool = False
    parent: object = None

    def __len__(self) -> int:
        return len(self.subject)

    def rows(self, chosen: np.ndarray, **changes: object) -> "Part":
        return Part(**self._asdict() | {"subject": self.subject[chosen], "object": self.object[chosen]} | changes)

    def flipped(self) -> "Part":
        return Part(self.object, self.subject, self.meaning, not self.is_flipped, self.parent)


class Planted(NamedTuple):
    graph: kg.Graph
    parts: list[Part]  # by relation id

    def truth(self) -> dict[tuple[str, str], str]:
        """The kind of each related pair. A sub-property comes first, and other pairs in the order of their names."""
        by_meaning, found = {}, {}
        for name, part in zip(self.graph.relations, self.parts, strict=True):
            by_meaning.setdefault(part.meaning, []).append((name, part))
        for name, part in zip(self.graph.relations, self.parts, strict=True):
            for other, twin in by_meaning[part.meaning]:
                if name < other:
                    found[name, other] = "equivalent" if part.is_flipped == twin.is_flipped else "inverse"
            found |= {(name, other): "subproperty" for other, _ in by_meaning.get(part.parent, [])}
        return found


def parts_of(graph: kg.Graph) -> list[Part]:
    subject, relation, object_ = (column[first_rows(graph.facts[:3])] for column in graph.facts[:3])
    return [Part(subject, object_, number).rows(relation == number) for number in range(len(graph.relations))]


def planted(graph: kg.Graph, parts: Sequence[Part], chance: np.random.Generator) -> Planted:
    parts = [parts[number] for number in chance.permutation(len(parts)) if len(parts[number])]
    subject, object_ = (np.concatenate([part[end] for part in parts]).astype(np.int32) for end in (0, 1))
    relation = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts)))
    rows = first_rows([subject, relation, object_])
    none = np.full(len(rows), -1, np.int32)
    facts = Facts(subject[rows], relation[rows], object_[rows], none, none, none, none.astype(np.int8))
    names = Names("relation", strings(f"R{number:05}" for number in range(len(parts))))
    return Planted(dataclasses.replace(graph, relations=names, facts=facts, files=()), parts)


def draws(keys: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """A number from 0 to 1 for each row, the same for equal keys."""
    distinct, number = np.unique(keys, return_inverse=True)
    return chance.random(len(distinct))[number]


def unit_of(part: Part, by: str) -> np.ndarray:
    return np.arange(len(part)) if by == "triple" else getattr(part, by)


def split(
    part: Part, chance: np.random.Generator, by: str = "subject", shares: Sequence[float] = (1, 1), overlap: float = 0
) -> list[Part]:
    """Each subject, object or triple goes to one new property, or with chance `overlap` to all."""
    way = np.searchsorted(np.cumsum(shares) / sum(shares), draws(unit_of(part, by), chance))
    is_common = draws(unit_of(part, by), chance) < overlap
    return [part.rows((way == number) | is_common) for number in range(len(shares))]


def under_one_parent(
    children: Sequence[Part], chance: np.random.Generator, by: str = "triple", share: float = 1, *, moved: bool = False
) -> list[Part]:
    """The children, and a new parent that has that `share` of their facts too, or in their place if `moved`."""
    meaning = "parent", children[0].meaning
    taken = [draws(unit_of(child, by), chance) < share for child in children]
    ends = (np.concatenate([child[end][rows] for child, rows in zip(children, taken, strict=True)]) for end in (0, 1))
    left = [child.rows(~(rows & moved), parent=meaning) for child, rows in zip(children, taken, strict=True)]
    return [*left, Part(*ends, meaning)]


def with_values(graph: kg.Graph, count: int, chance: np.random.Generator) -> tuple[kg.Graph, list[Part], list[str]]:
    """Made-up date, number and text properties. About six describe the subjects of one real property."""
    large = [part for part in parts_of(graph) if len(np.unique(part.subject)) >= 300]
    hosts = [np.unique(large[number].subject)[:4000] for number in chance.integers(len(large), size=count // 6 + 1)]
    kinds = [("date", "number", "text")[number % 3] for number in range(count)]
    subjects, texts = [], []
    for kind in kinds:
        host = hosts[chance.integers(len(hosts))]
        host = host[chance.random(len(host)) < chance.uniform(max(0.2, 250 / len(host)), 1)]
        subjects.append(np.append(host, host[chance.random(len(host)) < chance.choice([0, 0, 0.1])]))
        texts.append(strings({"date": _dates, "number": _numbers, "text": _texts}[kind](len(subjects[-1]), chance)))
    literals, ids = unify_sorted(texts)
    parts = [Part(subjects[number], ~ids[number], ("value", number)) for number in range(count)]
    return dataclasses.replace(graph, literals=Names("literal", literals)), parts, kinds


def _dates(count: int, chance: np.random.Generator) -> list[str]:
    years = np.clip(chance.normal(chance.uniform(1880, 2010), chance.uniform(5, 50), count), 1500, 2030)
    days = [date(2000, 1, 1) + timedelta(int((year - 2000) * 365.25)) for year in years]
    if chance.random() < 0.25:
        return [f'"{day.year}"^^<{XSD}gYear>' for day in days]
    return [f'"{day}"^^<{XSD}date>' for day in days]


def _numbers(count: int, chance: np.random.Generator) -> list[str]:
    sizes, digits = chance.lognormal(chance.uniform(0, 12), chance.choice([0.07, 0.3, 1, 2]), count), chance.integers(3)
    return [f'"{size:.{digits}f}"^^<{XSD}{"decimal" if digits else "integer"}>' for size in sizes]


def _texts(count: int, chance: np.random.Generator) -> list[str]:
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    # Several properties draw on one vocabulary, as a name and a spouse's name do.
    speech = np.random.default_rng(chance.integers(8))
    words = ["".join(speech.choice(syllables, speech.integers(1, 5))) for _ in range(speech.choice([12, 300, 5000]))]
    style, length = chance.integers(4), chance.choice([1, 2, 2, 3, 9])
    if style == 0:
        stem = chance.choice(["", "https://", *words[:3]])
        return [f'"{stem}{chance.choice(words[:40]).upper()[:2]}-{chance.integers(10**5)}"' for _ in range(count)]
    picks = (len(words) * chance.random((count, length)) ** chance.choice([1, 3])).astype(int)
    return ['"' + " ".join(words[n] if style == 1 else words[n].title() for n in row) + '"@en' for row in picks]
