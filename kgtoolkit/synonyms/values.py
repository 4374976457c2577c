"""Dates, numbers and texts: when two are the same value, and the traits by which unequal ones resemble each other."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ..arrays import Floats, Ints, Mask, Strings, encode, matches, take, to_arrow, to_numpy
from ..store.graph import Graph

TEXT, NUMBER, DATE = range(3)

_NUMBER = r"^[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,2})?$"
_DATE = r"^(-?\d{3,4})-(\d\d?)(?:-(\d\d?))?(?:[T Z+].*)?$"
_LONGEST, _WORDS = 60, 8  # of a text, so much is looked at


class Values(NamedTuple):
    """The terms that are values: literals, and plain names that are never a subject, as tables hold their values."""

    terms: Ints  # sorted, as in `Graph.object_terms`
    texts: Strings  # without quotes, tag and type

    @classmethod
    def of(cls, graph: Graph) -> "Values":
        is_subject = np.zeros(len(graph.entities), bool)
        is_subject[graph.facts.subject] = True
        leaves = np.flatnonzero(~is_subject)
        leaves = leaves[~matches(take(graph.entities.texts, leaves), r"^([A-Za-z][\w+.-]*://|_:|urn:)")]
        texts = pa.concat_arrays([take(graph.entities.texts, leaves), graph.literals.texts])
        texts = pc.replace_substring_regex(texts, r'(?s)^"(.*)"(@[\w-]+|\^\^[^"]+)?$', r"\1")
        terms = np.append(leaves, len(graph.entities) + np.arange(len(graph.literals)))
        return cls(terms, pc.utf8_trim_whitespace(texts))

    def representatives(self, term_count: int) -> Ints:
        """For each term the first that has its value, so that `"7"^^xsd:int` agrees with `"7.0"`."""
        same = np.arange(term_count, dtype=np.int32)
        if len(self.terms):
            plain = pc.replace_substring_regex(self.texts, r"^(-?\d{4}-\d\d-\d\d)(T00:00:00(\.0+)?)?Z?$", r"\1")
            is_number = matches(plain, _NUMBER) & ~matches(plain, r"^(0\d|\d{16})")  # Those are codes.
            numbers = to_arrow(_numbers(plain, is_number)).cast(pa.large_string())
            codes = encode(pc.replace_with_mask(pc.utf8_lower(plain), to_arrow(is_number), numbers))[1]
            same[self.terms] = self.terms[np.unique(codes, return_index=True)[1]][codes]
        return same

    def traits(self, uses: Floats) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Coarse and fine traits, each as (terms, traits), for the terms that have `uses`."""
        chosen = np.flatnonzero(uses[self.terms])
        terms, texts = self.terms[chosen], pc.utf8_slice_codeunits(take(self.texts, chosen), 0, _LONGEST)
        is_number, is_date = matches(texts, _NUMBER), matches(texts, _DATE)
        numbers, is_text = _numbers(texts, is_number), ~is_number & ~is_date
        coarse = [(terms, is_number + 2 * is_date), (terms[is_number], (numbers % 1 == 0).astype(int))]
        fine = []
        for these, sizes in ((terms[is_number], numbers), (terms[is_date], _years(texts.filter(to_arrow(is_date))))):
            coarse += [(these, _quantiles(sizes, uses[these], bins)) for bins in (4, 12, 36)]
            fine += [(these, _quantiles(sizes, uses[these], bins)) for bins in (7, 21, 63, 189)]

        terms, texts = terms[is_text], texts.filter(to_arrow(is_text))
        shapes = pc.utf8_slice_codeunits(texts, 0, 24)
        for pattern, mark in ((r"\p{Lu}+", "A"), (r"[\p{Ll}\p{Lo}\pM]+", "a"), (r"\d+", "9")):
            shapes = pc.replace_substring_regex(shapes, pattern, mark)
        lengths = np.log2(1 + to_numpy(pc.utf8_length(texts)))
        coarse += [(terms, encode(pc.utf8_slice_codeunits(shapes, 0, size))[1]) for size in (2, 8)]
        coarse += [(terms, (2 * lengths).astype(int)), (terms, to_numpy(pc.count_substring(texts, " ")))]
        texts = pc.utf8_lower(texts)
        fine += [(terms, encode(pc.utf8_slice_codeunits(texts, *ends))[1]) for ends in ((0, 2), (-2, _LONGEST))]
        words = pc.list_slice(pc.split_pattern_regex(texts, r"[^\pL\d]+"), 0, _WORDS)
        fine.append((terms[to_numpy(pc.list_parent_indices(words))], encode(pc.list_flatten(words))[1]))
        return _indicators(coarse, len(uses)), _indicators(fine, len(uses))


def value_forms(texts: Strings) -> Ints:
    """For each text `NUMBER`, `DATE` or `TEXT`.

    >>> value_forms(pa.array(["Oslo", "-1.5", "2001-02-03"])).tolist() == [TEXT, NUMBER, DATE]
    True
    """
    return np.select([matches(texts, _NUMBER), matches(texts, _DATE)], [NUMBER, DATE], TEXT)


def _numbers(texts: Strings, is_number: Mask) -> Floats:
    return to_numpy(texts.filter(to_arrow(is_number)).cast(pa.float64())).astype(float)


def _years(dates: Strings) -> Floats:
    year, month, day = (
        to_numpy(pc.replace_substring_regex(dates, _DATE, part).cast(pa.float64())) for part in (r"\1", r"\2", r"0\3")
    )
    return year + (31 * month + day - 32) / 372


def _quantiles(sizes: Floats, uses: Floats, bins: int) -> Ints:
    """Bins that hold equally many facts, so that they are narrow where the graph's values crowd."""
    rank = np.unique(sizes, return_inverse=True)[1]
    mass = np.bincount(rank, uses)
    return ((np.cumsum(mass) - mass / 2) * bins / max(mass.sum(), 1)).astype(int)[rank]


def _indicators(groups: list[tuple[Ints, Ints]], rows: int) -> sparse.csr_array:
    offsets = np.cumsum([0] + [codes.max(initial=0) + 1 for _, codes in groups])
    terms = np.concatenate([terms for terms, _ in groups])
    traits = np.concatenate([codes + offset for (_, codes), offset in zip(groups, offsets, strict=False)])
    return sparse.csr_array((np.ones(len(terms), np.float32), (terms, traits)), (rows, offsets[-1])).sign()
