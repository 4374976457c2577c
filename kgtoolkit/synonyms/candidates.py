"""The pairs worth a close look: a few for each property, so that their number grows as that of the properties."""

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, Mask, distinct_rows
from ..parallel import in_order
from .kernels import largest_per_row
from .usage import Usage, shares_of

_BY_USE, _BY_OBJECTS, _BY_FACTS, _BY_NAME = 16, 24, 12, 8  # candidates for each property
_TRAITS_PER_LABEL, _LABELS_PER_TRAIT = 16, 128
_ROWS_AT_ONCE = 256


def candidate_pairs(usage: Usage, eligible: Mask, names: sparse.csr_array | None = None) -> tuple[Ints, Ints]:
    """Pairs of labels, in both of their orientations where that may matter. See `oriented`."""
    is_open = sparse.diags_array(np.repeat(eligible, 2).astype(np.float32), format="csr")
    ends = [shares_of(p) @ sparse.diags_array(np.sqrt(p.weights)) for p in (*usage.contexts.values(), usage.bodies)]
    *ends, rules = (unit_rows(largest_per_row(is_open @ view, _TRAITS_PER_LABEL)) for view in (usage.sample, *ends))
    backwards = np.arange(len(usage.sizes)) ^ 1
    uses = sparse.hstack([*ends, *(view[backwards] for view in ends), rules], format="csr")
    by_use = nearest(uses[::2], uses, _BY_USE + 2, usage.threads)
    objects = sparse.hstack([view[1::2] for view in ends], format="csr")
    by_objects = nearest(objects, objects, _BY_OBJECTS + 1, usage.threads)

    common = (is_open @ usage.common_facts @ is_open)[::2].tocoo()
    common.data = common.data / np.sqrt(usage.sizes[common.col])
    by_facts = largest_per_row(common.tocsr(), _BY_FACTS + 1).tocoo()
    found = [(2 * table.row, table.col) for table in (by_use, by_facts)] + [(2 * by_objects.row, 2 * by_objects.col)]
    if names is not None:
        names = is_open[::2, ::2] @ names
        by_name = nearest(names, names, _BY_NAME + 1, usage.threads)
        is_close = by_name.data > 0.4
        found.append((2 * by_name.row[is_close], 2 * by_name.col[is_close]))
    return oriented(usage, *map(np.concatenate, zip(*found, strict=True)))


def oriented(usage: Usage, first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Each distinct pair once: the smaller property first, and both read from the end that has more entities.

    An inverse pair brings its direct twin, which wins where properties are symmetric.
    """
    first, second = np.tile(first.astype(np.int64), 2), np.append(second, second & ~1 | first & 1)
    first, second = first[first >> 1 != second >> 1], second[first >> 1 != second >> 1]
    sizes, counts = usage.sizes, usage.source_counts
    is_swapped = (sizes[second] < sizes[first]) | ((sizes[second] == sizes[first]) & (second < first))
    first, second = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
    first, second = first & ~1, second ^ (first & 1)
    is_turned = counts[first ^ 1] * counts[second ^ 1] > counts[first] * counts[second]
    first, second = distinct_rows([first ^ is_turned, second ^ is_turned])[0]
    return first, second


def unit_rows(table: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(table.power(2).sum(axis=1))
    return (sparse.diags_array(1 / np.maximum(lengths, 1e-9)) @ table).astype(np.float32)


def nearest(asking: sparse.csr_array, offered: sparse.csr_array, count: int, threads: int | None) -> sparse.coo_array:
    """The largest products of each asking row. A trait that very many rows have leads only to its strongest."""
    by_trait = largest_per_row(offered.T.tocsr(), _LABELS_PER_TRAIT)

    def block(start: int) -> sparse.csr_array:
        return largest_per_row(asking[start : start + _ROWS_AT_ONCE] @ by_trait, count)

    return sparse.vstack(list(in_order(block, range(0, asking.shape[0], _ROWS_AT_ONCE), threads)), format="coo")


def entries(table: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    return table[rows, columns] if len(rows) else np.empty(0)
