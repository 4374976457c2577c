"""The measures of given rules, whatever their shape, counted one starting entity at a time."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ..arrays import Ints, expand_ranges
from .compiling import kernel
from .grounding import Search, bind, forget_found, new_search, solve, unbind
from .rule import Counted, judged_labels
from .short_rules import are_short, measure_short
from .tasks import Workers
from .traits import NO_TRAIT, Traits
from .walking import ABSENT, group_of, holds

Output = TypeVar("Output")

_STARTS_OF_A_PIECE = 20_000


class Shares(NamedTuple):
    """What one starting entity adds to one rule's measures."""

    rule: Ints
    start: Ints
    support: Ints
    body_size: Ints
    pca_body_size: Ints


def measure(traits: Traits, atoms: Ints, injective: bool, threads: int | None) -> Counted:
    """The rules, in their order, with their counts on the graph."""
    is_short = are_short(atoms)
    counts = np.zeros((4, len(atoms)), np.int64)
    for chosen, measure_them in ((is_short, measure_short), (~is_short, _measure_any)):
        if chosen.any():
            counts[:, chosen] = measure_them(traits, atoms[chosen], injective, Workers(threads))[1:]
    return Counted(atoms, *counts)


def _measure_any(traits: Traits, atoms: Ints, injective: bool, workers: Workers) -> Counted:
    def add_up(shares: Shares) -> tuple[int, Ints]:
        low = int(shares.rule.min()) if len(shares.rule) else 0
        return low, np.array([np.bincount(shares.rule - low, counts) for counts in shares[2:]], np.int64)

    sums = np.zeros((3, len(atoms)), np.int64)
    for low, part in for_shares(traits, atoms, atoms[:, 0, 2] >= 0, injective, workers, add_up):
        sums[:, low : low + part.shape[1]] += part
    return Counted(atoms, sums[0], traits.index.relation_sizes[atoms[:, 0, 1]], sums[1], sums[2])


def for_shares(
    traits: Traits, atoms: Ints, from_object: Ints, injective: bool, workers: Workers, use: Callable[[Shares], Output]
) -> list[Output]:
    """`use` for blocks of shares. Each rule starts from its head's subject or, where that is set, its object."""
    subject, relation, object_ = atoms[:, 0].T
    label = 2 * relation + from_object
    judged = judged_labels(atoms, traits.index.functional_labels)
    trait = traits.required(atoms, np.where(from_object, object_, subject))
    sizes = np.where(trait == NO_TRAIT, 0, traits.holders.sizes(trait))
    rule_of, number = expand_ranges(0 * sizes, -(-sizes // _STARTS_OF_A_PIECE))
    low = traits.holders.starts[trait[rule_of]] + number * _STARTS_OF_A_PIECE
    high = np.minimum(low + _STARTS_OF_A_PIECE, traits.holders.starts[trait[rule_of] + 1])
    labels, atoms = np.stack([label, judged], axis=1, dtype=np.int64), np.ascontiguousarray(atoms, np.int32)

    def count(start: int, stop: int) -> Output:
        piece, position = expand_ranges(low[start:stop], high[start:stop])
        shares = Shares(rule_of[start + piece], traits.holders.items[position], *np.zeros((3, len(piece)), np.int64))
        _count(workers.scratch("search", lambda: new_search(traits, injective, workers.stop)), atoms, labels, shares)
        return use(shares)

    return workers.split("Measuring rules", high - low, count)


@kernel
def _count(search: Search, atoms: Ints, labels: Ints, shares: Shares) -> None:
    by_label = search.by_label
    for row in range(len(shares.rule)):
        rule, start = shares.rule[row], shares.start[row]
        label, judged = labels[rule, 0], labels[rule, 1]
        unbind(search)
        forget_found(search)
        bind(search, atoms[rule, 0, 2 * (label & 1)], start)
        count = solve(search, atoms[rule, 1:], atoms[rule, 0, 2 - 2 * (label & 1)])
        facts = group_of(by_label, start, label) if count else ABSENT
        shares.body_size[row] = count
        for number in range(count):
            end = search.found[number]
            shares.support[row] += facts != ABSENT and holds(by_label, facts, end)
            shares.pca_body_size[row] += (facts if judged == label else group_of(by_label, end, judged)) != ABSENT
        if search.stop[0]:
            return
