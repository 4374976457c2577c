"""Groups of equivalent properties, formed so that a chain of likely pairs does not join unlike ends."""

from collections import defaultdict
from collections.abc import Iterable

LIKELY = 0.7  # the score from which a pair is more than a suggestion to look at
SURE_OF_KIND = 0.4  # the same for an inverse or a sub-property, whose scores are scaled down

Pair = tuple[int, int]


def form_groups(
    scores: dict[Pair, float], accepted: Iterable[Pair] = (), apart: Iterable[Pair] = ()
) -> list[list[int]]:
    """Accepted pairs go first, then the best. Two groups join if the pairs between them are likely on average.

    A pair without a score counts as 0, and a pair that is kept `apart` never shares a group.

    >>> form_groups({(0, 1): 0.9, (1, 2): 0.8, (2, 3): 0.75})
    [[0, 1], [2, 3]]
    """
    barred: dict[int, set[int]] = defaultdict(set)
    for one, other in apart:
        barred[one].add(other)
        barred[other].add(one)
    likely = sorted((pair for pair, score in scores.items() if score >= LIKELY), key=lambda pair: -scores[pair])
    group_of: dict[int, set[int]] = {}
    refused: set[tuple[int, ...]] = set()
    for pair, is_accepted in [*((pair, True) for pair in accepted), *((pair, False) for pair in likely)]:
        # Only the smaller group is walked, so that a long chain of accepted pairs costs no more than its length.
        smaller, larger = sorted((group_of.setdefault(member, {member}) for member in pair), key=len)
        attempt = next(iter(smaller)), len(smaller), next(iter(larger)), len(larger)  # Groups only ever grow.
        if smaller is larger or attempt in refused:
            continue
        is_barred = any(not barred[member].isdisjoint(larger) for member in smaller)
        between = (scores.get((one, other)) or scores.get((other, one), 0) for one in smaller for other in larger)
        if not is_barred and (is_accepted or sum(between) >= LIKELY * len(smaller) * len(larger)):
            larger |= smaller
            group_of.update(dict.fromkeys(smaller, larger))
        else:
            refused.add(attempt)
    groups = {id(group): group for group in group_of.values() if len(group) > 1}
    return sorted(map(sorted, groups.values()))
