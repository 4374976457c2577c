"""Steps on an index that all kernels share."""

from ..arrays import Ints
from ..store.index import Adjacency
from .compiling import step

ABSENT = -1
SEARCH_COST = 8  # of a binary search, in sequential reads


@step
def position_in(values: Ints, low: int, high: int, wanted: int) -> int:
    """Where `wanted` is in the sorted `values[low:high]`, or ABSENT."""
    size = high - low
    if size == 0:
        return ABSENT
    while size > 1:
        half = size >> 1
        low = low + half if values[low + half] <= wanted else low
        size -= half
    return low if values[low] == wanted else ABSENT


@step
def group_of(adjacency: Adjacency, entity: int, key: int) -> int:
    return position_in(adjacency.keys, adjacency.first_group[entity], adjacency.first_group[entity + 1], key)


@step
def group_count(adjacency: Adjacency, entity: int) -> int:
    return adjacency.first_group[entity + 1] - adjacency.first_group[entity]


@step
def groups(adjacency: Adjacency, entity: int) -> range:
    return range(adjacency.first_group[entity], adjacency.first_group[entity + 1])


@step
def edges(adjacency: Adjacency, group: int) -> range:
    """The positions of a group's members."""
    return range(adjacency.first_member[group], adjacency.first_member[group + 1])


@step
def group_size(adjacency: Adjacency, group: int) -> int:
    return adjacency.first_member[group + 1] - adjacency.first_member[group]


@step
def holds(adjacency: Adjacency, group: int, member: int) -> bool:
    low, high = adjacency.first_member[group], adjacency.first_member[group + 1]
    return position_in(adjacency.members, low, high, member) != ABSENT


@step
def is_either(entity: int, one: int, other: int) -> bool:
    return entity == one or entity == other  # numba's `in` refuses integers of two widths.
