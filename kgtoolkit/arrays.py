"""Small operations on numpy and pyarrow arrays that several parts share.

pyarrow imports pandas, for a third of a second, as soon as it converts a Python object or calls
`to_numpy`. The bridges here go through buffers instead, so that mining never pays for that.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[Any]  # any integer type: ids are 32-bit, counts and keys 64-bit
Floats = NDArray[Any]
Mask = NDArray[np.bool_]
Strings: TypeAlias = pa.Array  # always large_string


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A numeric or boolean arrow array without nulls, as a read-only numpy array."""
    if len(array) == 0:
        return np.empty(0, bool if pa.types.is_boolean(array.type) else np.int32)
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def to_arrow(array: NDArray[Any], missing: Mask | None = None) -> pa.Array:
    if array.dtype == bool:
        return to_arrow(array.view(np.uint8), missing).cast(pa.bool_())
    validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(array))
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [validity, data])


def strings(texts: Iterable[str]) -> Strings:
    encoded = [text.encode() for text in texts]
    offsets = starts_of(np.array([len(text) for text in encoded], np.int64))
    return pa.LargeStringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def joined(*parts: Strings | str, separator: str = "") -> Strings:
    """Row-wise concatenation of string arrays and constant texts."""
    columns = [strings([part])[0] if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*columns)


def as_bytes(texts: Strings) -> bytes:
    """Freshly made texts, one after the other."""
    return bytes(texts.buffers()[2][: pc.sum(pc.binary_length(texts)).as_py()]) if len(texts) else b""


def take(array: pa.Array, ids: Ints) -> pa.Array:
    return array.take(to_arrow(ids))


def matches(texts: Strings, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def encode(texts: pa.Array | pa.ChunkedArray) -> tuple[Strings, Ints]:
    """The distinct texts, and for each given one its position among them."""
    if len(texts) == 0:
        return strings([]), np.empty(0, np.int32)
    encoded = texts.dictionary_encode()
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]  # They share one dictionary.
    return chunks[-1].dictionary.cast(pa.large_string()), np.concatenate([to_numpy(c.indices) for c in chunks])


def starts_of(sizes: Ints) -> Ints:
    """Where each of some consecutive groups starts, and lastly where they end.

    >>> starts_of(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every position in the ranges, and before that the number of the range that each belongs to.

    >>> [part.tolist() for part in expand_ranges(np.array([5, 0]), np.array([7, 1]))]
    [[0, 0, 1], [5, 6, 0]]
    """
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts - starts_of(sizes)[:-1])[owners]


def places_in_groups(groups: Ints) -> Ints:
    """For sorted numbers, how many equal ones come before each.

    >>> places_in_groups(np.array([3, 3, 7])).tolist()
    [0, 1, 0]
    """
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def changes(*columns: NDArray[Any]) -> Mask:
    """Marks the rows that differ from the row before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def row_keys(columns: Sequence[Ints]) -> Ints:
    """One integer per row, which orders and compares as the rows do."""
    keys, span = np.zeros(len(columns[0]), np.int64), 1
    for column in columns if len(keys) else ():
        low, high = int(column.min()), int(column.max())
        if low == high:
            continue
        if span * (high - low + 1) >= 2**63:
            distinct, keys = np.unique(keys, return_inverse=True)
            span = len(distinct)
        keys *= high - low + 1
        keys += column
        keys -= low
        span *= high - low + 1
    return keys


def first_rows(columns: Sequence[Ints]) -> Ints:
    """The position of the first copy of each distinct row, in the rows' sorted order."""
    keys = row_keys(columns)
    order = np.argsort(keys)
    if not len(order):
        return order
    return np.minimum.reduceat(order, np.flatnonzero(changes(keys[order])))


def distinct_rows(columns: Sequence[Ints]) -> tuple[list[Ints], Ints]:
    """The distinct rows in order, as columns, and for each given row its number among them."""
    keys = row_keys(columns)
    order = np.argsort(keys)
    first = changes(keys[order])
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.cumsum(first) - 1
    return [column[order[first]] for column in columns], numbers


def sort_rows(columns: Sequence[Ints]) -> list[Ints]:
    """Columns of non-negative ids with their rows in order. Sorting packed rows beats `lexsort` tenfold."""
    widths = [int(column.max(initial=0)).bit_length() for column in columns]
    if sum(widths) > 63:
        order = np.argsort(row_keys(columns))
        return [column[order] for column in columns]
    keys = columns[0].astype(np.int64)
    for column, width in zip(columns[1:], widths[1:], strict=True):
        keys <<= width
        keys |= column
    keys.sort()
    unpacked = []
    for column, width in zip(columns[::-1], widths[::-1], strict=True):
        unpacked.append((keys & ((1 << width) - 1)).astype(column.dtype))
        keys >>= width
    return unpacked[::-1]
