"""The loops of the combined method. Each runs over rows of a sparse table, never over all pairs of rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, Mask, starts_of
from ..rules.compiling import kernel, step


class Profiles(NamedTuple):
    """For each label, the share of its facts that have each trait."""

    first: Ints  # (labels + 1,)
    traits: Ints  # sorted within a label
    shares: Floats
    sampled: Floats  # (labels,) how many facts the shares come from
    weights: Floats  # (traits,)
    mentions: Ints  # (traits, 3) the relations that a trait speaks of, or -1


class Edges(NamedTuple):
    """For each label its sources in order, and for each of those its targets in order."""

    first_row: Ints
    sources: Ints
    first_target: Ints
    last_target: Ints  # exclusive
    targets: Ints


class Likeness(NamedTuple):
    """Weighted sums over the traits of two profiles, with shares x and y."""

    xy: Floats
    xx: Floats
    yy: Floats
    x: Floats
    y: Floats
    x_covered: Floats  # x, as far as four times y reaches
    y_covered: Floats
    surprise: Floats  # squared differences, in units of their variance by chance
    counted: Floats  # what `surprise` would be by chance
    x_excess: Floats  # the largest x - y, less two standard errors
    y_excess: Floats
    x_trait: Floats  # where that is, or -1
    y_trait: Floats


class Meeting(NamedTuple):
    """Counts over the sources that two labels share."""

    sources: Floats
    agreeing: Floats  # those with a target in common
    facts: Floats  # common facts
    x_facts: Floats
    y_facts: Floats
    fact_pairs: Floats


@kernel
def compare_profiles(profiles: Profiles, firsts: Ints, seconds: Ints, sums: Floats) -> None:
    """Fills a row of `sums` as in `Likeness`. Traits that mention either of the two relations are passed over."""
    for pair in range(len(firsts)):
        one, other = firsts[pair], seconds[pair]
        i, i_end = profiles.first[one], profiles.first[one + 1]
        j, j_end = profiles.first[other], profiles.first[other + 1]
        m, n = profiles.sampled[one], profiles.sampled[other]
        chance, part = 1 / m + 1 / n, m / (m + n)
        xy = xx = yy = xs = ys = x_covered = y_covered = surprise = counted = x_excess = y_excess = 0.0
        x_trait = y_trait = -1.0
        while i < i_end or j < j_end:
            mine = profiles.traits[i] if i < i_end else len(profiles.weights)
            theirs = profiles.traits[j] if j < j_end else len(profiles.weights)
            trait = min(mine, theirs)
            x = profiles.shares[i] if mine == trait else 0.0
            y = profiles.shares[j] if theirs == trait else 0.0
            i += mine == trait
            j += theirs == trait
            is_own = False
            for position in range(3):
                relation = profiles.mentions[trait, position]
                is_own |= (relation == one >> 1) | (relation == other >> 1)
            if is_own:
                continue
            weight, pooled = profiles.weights[trait], part * x + (1 - part) * y
            xy, xx, yy = xy + weight * x * y, xx + weight * x * x, yy + weight * y * y
            xs, ys = xs + weight * x, ys + weight * y
            x_covered, y_covered = x_covered + weight * min(x, 4 * y), y_covered + weight * min(y, 4 * x)
            variance = (pooled * (1 - pooled) + 0.01) * chance
            surprise, counted = surprise + pooled * (x - y) ** 2 / variance, counted + pooled
            if (x - y) ** 2 > 4 * variance:
                excess = abs(x - y) - 2 * variance**0.5
                if x > y and excess > x_excess:
                    x_excess, x_trait = excess, float(trait)
                elif y > x and excess > y_excess:
                    y_excess, y_trait = excess, float(trait)
        found = xy, xx, yy, xs, ys, x_covered, y_covered, surprise, counted, x_excess, y_excess, x_trait, y_trait
        for column in range(len(found)):
            sums[pair, column] = found[column]


@step
def _skip_below(values: Ints, position: int, end: int, wanted: int) -> int:
    """The first position before `end` whose value is at least `wanted`, or `end`. The values are sorted.

    Strides double, so that the long list of a hub is not read through for each short list that it meets.
    """
    stride = 1
    while position < end and values[position] < wanted:
        if position + stride < end and values[position + stride] < wanted:
            position += stride
            stride *= 2
        else:
            position += 1
            stride = 1
    return position


@step
def _next_common(values: Ints, i: int, i_end: int, j: int, j_end: int) -> tuple[int, int]:
    """The next positions in two sorted ranges that hold one value, or else the two ends."""
    while i < i_end and j < j_end:
        if values[i] == values[j]:
            return i, j
        if values[i] < values[j]:
            i = _skip_below(values, i + 1, i_end, values[j])
        else:
            j = _skip_below(values, j + 1, j_end, values[i])
    return i_end, j_end


@step
def _count_common(values: Ints, i: int, i_end: int, j: int, j_end: int) -> int:
    i, j = _next_common(values, i, i_end, j, j_end)
    count = 0
    while i < i_end:
        count += 1
        i, j = _next_common(values, i + 1, i_end, j + 1, j_end)
    return count


@kernel
def count_overlaps(first: Ints, members: Ints, ones: Ints, others: Ints, counts: Ints) -> None:
    """For pairs of sets, the members in both. Set `n` is `members[first[n] : first[n + 1]]`, in order."""
    for pair in range(len(ones)):
        one, other = ones[pair], others[pair]
        counts[pair] = _count_common(members, first[one], first[one + 1], first[other], first[other + 1])


@kernel
def meet(edges: Edges, firsts: Ints, seconds: Ints, counts: Floats, examples: Ints) -> None:
    """Fills a row of `counts` as in `Meeting`, and one of `examples` with two rows that agree and two that clash."""
    for pair in range(len(firsts)):
        i, i_end = edges.first_row[firsts[pair]], edges.first_row[firsts[pair] + 1]
        j, j_end = edges.first_row[seconds[pair]], edges.first_row[seconds[pair] + 1]
        i, j = _next_common(edges.sources, i, i_end, j, j_end)
        while i < i_end:
            x_start, x_end = edges.first_target[i], edges.last_target[i]
            y_start, y_end = edges.first_target[j], edges.last_target[j]
            common = _count_common(edges.targets, x_start, x_end, y_start, y_end)
            x_facts = x_end - x_start
            y_facts = y_end - y_start
            found = 1, min(common, 1), common, x_facts, y_facts, x_facts * y_facts
            for column in range(len(found)):
                counts[pair, column] += found[column]
            column = 0 if common else 2
            if examples[pair, column] < 0:
                examples[pair, column], examples[pair, column + 1] = i, j
            i, j = _next_common(edges.sources, i + 1, i_end, j + 1, j_end)


class _Rows(NamedTuple):
    """A sparse table as kernels read it."""

    first: Ints  # (rows + 1,)
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, table: sparse.csr_array) -> "_Rows":
        return cls(table.indptr.astype(np.int64), table.indices.astype(np.int64), table.data.astype(float))


@kernel
def _add_products(left: _Rows, right: _Rows, rows: Ints, columns: Ints, sums: Floats) -> None:
    for entry in range(len(rows)):
        for link in range(left.first[rows[entry]], left.first[rows[entry] + 1]):
            middle = left.columns[link]
            end = right.first[middle + 1]
            position = _skip_below(right.columns, right.first[middle], end, columns[entry])
            if position < end and right.columns[position] == columns[entry]:
                sums[entry] += left.values[link] * right.values[position]


def product_entries(left: sparse.csr_array, right: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    """`(left @ right)[rows, columns]` without the whole product, which one long row of `right` can make dense.

    >>> table = sparse.csr_array([[1, 2], [0, 3]])
    >>> product_entries(table, table, np.array([0, 1]), np.array([1, 0])).tolist()
    [8.0, 0.0]
    """
    sums = np.zeros(len(rows))
    _add_products(_Rows.of(left), _Rows.of(right.sorted_indices()), rows, columns, sums)
    return sums


@kernel
def _mark_largest(first: Ints, values: Floats, best: Ints, is_kept: Mask) -> None:
    for row in range(len(first) - 1):
        if first[row + 1] - first[row] <= len(best):
            continue
        size = 0
        for entry in range(first[row], first[row + 1]):
            is_kept[entry] = False
            if size == len(best) and values[entry] <= values[best[size - 1]]:
                continue
            size = min(size + 1, len(best))
            place = size - 1
            while place and values[best[place - 1]] < values[entry]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = entry
        for entry in best:
            is_kept[entry] = True


def largest_per_row(table: sparse.csr_array, count: int) -> sparse.csr_array:
    """Of equal entries the earlier ones stay.

    >>> largest_per_row(sparse.csr_array([[1, 3, 2], [0, 1, 0]]), 2).toarray().tolist()
    [[0, 3, 2], [0, 1, 0]]
    """
    is_kept, best = np.ones(table.nnz, bool), np.empty(count, np.int64)
    _mark_largest(table.indptr.astype(np.int64), table.data.astype(np.float32), best, is_kept)
    first = starts_of(np.minimum(np.diff(table.indptr), count))
    return sparse.csr_array((table.data[is_kept], table.indices[is_kept], first), table.shape)
