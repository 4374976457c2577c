"""Which entities are alike: those with the same partners, or whose partners are alike.

Event data names one actor in many ways, such as a state, its government and its president. Each entity gets a
random direction, and then the mean of its partners' directions, three times over.
"""

import zlib

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..store.events import Events
from ..store.names import Names

DIMENSIONS = 64
_ODD = 0x9E3779B97F4A7C15  # scatters the bits of whatever it multiplies


def directions_of(entities: Names) -> Floats:
    """From a hash of each name, so that new entities leave the others' directions as they are."""
    hashes = np.array([zlib.crc32(name.encode()) for name in entities], np.uint64)
    bits = (hashes[:, None] + np.arange(DIMENSIONS, dtype=np.uint64) * np.uint64(1 << 32)) * np.uint64(_ODD)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(_ODD)
    return _unit((bits >> np.uint64(40)).astype(np.float32) - (1 << 23))


def likeness_of(events: Events, directions: Floats) -> Floats:
    """(entities, DIMENSIONS) of length 1, or 0 for an entity with no event. Alike ones have a high inner product."""
    edges, count = events.both_ways(), len(directions)
    links = sparse.csr_array((np.ones(edges.size, np.float32), (edges.subject, edges.object)), (count, count))
    links.data = np.log1p(links.data)
    degrees = links.sum(axis=1)[:, None]
    damping = (degrees + 1) ** -0.25  # Sharing a hub says little.
    first = _unit(_unit(links @ (directions * damping)) + 0.5 * directions)
    second = _unit(links @ (first * damping**2))
    mixed = _unit(first + 2 * (second + _unit(links @ (second * damping**2))))
    return _unit(mixed - (degrees * mixed).sum(axis=0) / (degrees.sum() + 1)) * (degrees > 0)


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
