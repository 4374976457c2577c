"""Sums over classes. A class is the set of entities that a body about ?a alone holds for.

Each entity has weighted features. A target names three of them, whose sums over a class are the support,
body size and PCA body size of one rule. So one pass over a class's members judges all its rules.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints, starts_of
from .compiling import kernel
from .grounding import Search, forget_found, new_search, solve, unbind
from .rule import A
from .tasks import Workers
from .traits import Lists, Traits

_FOUND_AT_ONCE = 1 << 18


class Targets(NamedTuple):
    """Target number `t` has its support in feature `t`. At most two other features each come after those."""

    features: Lists  # of each entity
    weights: Ints  # beside `features.items`
    needed: Ints  # support
    body: Ints  # a feature
    pca_body: Ints
    confidences: Ints  # (2, 2) the least standard and PCA confidence, as numerator and denominator

    @classmethod
    def of(
        cls, entities: int, entries: tuple[Ints, Ints, Ints], targets: tuple[Ints, Ints, Ints], confidences: Ints
    ) -> "Targets":
        """From (entity, feature, weight) and (needed, body, pca_body) as columns."""
        entity, feature, weight = (column[entries[2] > 0] for column in entries)
        order = np.argsort(entity, kind="stable")
        features = Lists(starts_of(np.bincount(entity, minlength=entities)), feature[order].astype(np.int32))
        needed, body, pca_body = (column.astype(np.int64) for column in targets)
        return cls(features, weight[order].astype(np.int32), needed, body, pca_body, confidences)


class Sums(NamedTuple):
    of_class: Ints
    target: Ints
    support: Ints
    body_size: Ints
    pca_body_size: Ints


def passing_sums(traits: Traits, classes: Ints, targets: Targets, injective: bool, workers: Workers) -> Sums:
    """Each class and target that pass the thresholds. `classes` are bodies. Runs on the calling thread."""
    count = 3 * len(targets.needed) + 1
    sums, touched = workers.scratch(f"sums {count}", lambda: np.zeros((2, count + 1), np.int64))
    search = workers.scratch(f"search {injective}", lambda: new_search(traits, injective, workers.stop))
    found = np.empty((_FOUND_AT_ONCE + len(targets.needed), 5), np.int64)
    parts, done, classes = [found[:0]], 0, np.ascontiguousarray(classes, np.int32)
    while done < len(classes) and not workers.stop[0]:
        done, size = _sum_classes(search, classes, done, targets, sums, touched, found)
        parts.append(found[:size].copy())
    return Sums(*np.concatenate(parts).T)


@kernel
def _sum_classes(
    search: Search, classes: Ints, first: int, targets: Targets, sums: Ints, touched: Ints, found: Ints
) -> tuple[int, int]:
    """Goes on until `found` may overflow. Returns the next class, and the number of rows written."""
    features, least, size = targets.features, targets.confidences, 0
    for number in range(first, len(classes)):
        if size + len(targets.needed) > len(found) or search.stop[0]:
            return number, size
        unbind(search)
        forget_found(search)
        count = 0
        for member in search.found[: solve(search, classes[number], A)]:
            for entry in range(features.starts[member], features.starts[member + 1]):
                touched[count] = feature = features.items[entry]
                count += sums[feature] == 0
                sums[feature] += targets.weights[entry]
        for target in touched[:count]:
            if target < len(targets.needed) and sums[target] >= targets.needed[target]:
                support, body, pca_body = sums[target], sums[targets.body[target]], sums[targets.pca_body[target]]
                if support * least[0, 1] >= body * least[0, 0] and support * least[1, 1] >= pca_body * least[1, 0]:
                    found[size, 0], found[size, 1] = number, target
                    found[size, 2], found[size, 3], found[size, 4] = support, body, pca_body
                    size += 1
        for feature in touched[:count]:
            sums[feature] = 0
    return len(classes), size
