"""The loops of the combined method. Each runs over rows of a sparse table, never over all pairs of rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, Mask, starts_of
from ..rules.compiling import kernel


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


@kernel
def meet(edges: Edges, firsts: Ints, seconds: Ints, counts: Floats, examples: Ints) -> None:
    """Fills a row of `counts` as in `Meeting`, and one of `examples` with two rows that agree and two that clash."""
    for pair in range(len(firsts)):
        j, j_end = edges.first_row[seconds[pair]], edges.first_row[seconds[pair] + 1]
        for i in range(edges.first_row[firsts[pair]], edges.first_row[firsts[pair] + 1]):
            stride = 1
            while j < j_end and edges.sources[j] < edges.sources[i]:  # Doubling strides pass a long label quickly.
                if j + stride < j_end and edges.sources[j + stride] < edges.sources[i]:
                    j, stride = j + stride, 2 * stride
                else:
                    j, stride = j + 1, 1
            if j == j_end:
                break
            if edges.sources[j] != edges.sources[i]:
                continue
            mine, theirs, common = edges.first_target[i], edges.first_target[j], 0
            x_facts, y_facts = edges.last_target[i] - mine, edges.last_target[j] - theirs
            while mine < edges.last_target[i] and theirs < edges.last_target[j]:
                x, y = edges.targets[mine], edges.targets[theirs]
                mine, theirs, common = mine + (x <= y), theirs + (y <= x), common + (x == y)
            found = 1, min(common, 1), common, x_facts, y_facts, x_facts * y_facts
            for column in range(len(found)):
                counts[pair, column] += found[column]
            column = 0 if common else 2
            if examples[pair, column] < 0:
                examples[pair, column], examples[pair, column + 1] = i, j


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
