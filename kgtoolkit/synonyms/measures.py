"""What the facts say about pairs of labels, as numbers that mean the same in every graph."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Ints
from ..parallel import in_order
from .kernels import Likeness, Meeting, Profiles, compare_profiles, meet
from .usage import Usage

Measures = dict[str, Floats]

_PAIRS_AT_ONCE = 4096


def _in_blocks(work: Callable[[slice], None], count: int, threads: int | None) -> None:
    list(in_order(work, (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, count, _PAIRS_AT_ONCE)), threads))


def likeness(profiles: Profiles, first: Ints, second: Ints, threads: int | None) -> Likeness:
    sums = np.zeros((len(first), len(Likeness._fields)))
    _in_blocks(lambda rows: compare_profiles(profiles, first[rows], second[rows], sums[rows]), len(first), threads)
    return Likeness(*sums.T)


def meeting(usage: Usage, first: Ints, second: Ints) -> tuple[Meeting, Ints]:
    """And for each pair, rows of `usage.edges` as `meet` gives them, or -1."""
    counts, examples = np.zeros((len(first), len(Meeting._fields))), np.full((len(first), 4), -1)

    def work(rows: slice) -> None:
        meet(usage.edges, first[rows], second[rows], counts[rows], examples[rows])

    _in_blocks(work, len(first), usage.threads)
    return Meeting(*counts.T), examples


def cosine(sums: Likeness) -> Floats:
    return sums.xy / np.maximum(np.sqrt(sums.xx * sums.yy), 1e-9)


def measure(usage: Usage, first: Ints, second: Ints) -> Measures:
    """The pairs are as `oriented` gives them. x is the smaller property and y the larger."""
    found = _named("rules", _alike(usage.bodies, first, second, usage.threads))
    for end, turn in (("source", 0), ("target", 1)):
        for name, profiles in usage.contexts.items():
            found |= _named(f"{end}_{name}", _alike(profiles, first ^ turn, second ^ turn, usage.threads))
        found |= _named(end, _met(usage, first ^ turn, second ^ turn))

    x_size, y_size = usage.sizes[first], usage.sizes[second]
    found |= {"x_size": np.log(np.minimum(x_size, 2000)) / 5, "size_ratio": np.sqrt(x_size / y_size)}
    common, against = (meeting(usage, first, second ^ turn)[0].facts for turn in (0, 1))
    found |= {"x_contained": common / x_size, "y_contained": common / y_size}
    found["against"] = np.sqrt(against / x_size)
    forwards = np.arange(0, len(usage.sizes), 2)
    symmetric_facts = meeting(usage, forwards, forwards + 1)[0].facts
    for side, label, size in (("x", first, x_size), ("y", second, y_size)):
        found[f"{side}_symmetry"] = np.sqrt(symmetric_facts[label >> 1] / size)

    likenesses = [values for name, values in found.items() if name.endswith("_cosine")]
    overall = np.mean(likenesses, axis=0)
    best = np.zeros(len(usage.sizes) // 2)
    for label in (first, second):
        np.maximum.at(best, label >> 1, overall)
    return found | {"x_behind": 4 * (best[first >> 1] - overall), "y_behind": 4 * (best[second >> 1] - overall)}


def _named(prefix: str, measures: Measures) -> Measures:
    return {f"{prefix}_{name}": values for name, values in measures.items()}


def _alike(profiles: Profiles, first: Ints, second: Ints, threads: int | None) -> Measures:
    sums, m, n = likeness(profiles, first, second, threads), profiles.sampled[first], profiles.sampled[second]
    # Without each fact's product with itself, two samples of one property reach 1 however small they are.
    xx, yy = (sums.xx * m - sums.x) / np.maximum(m - 1, 1), (sums.yy * n - sums.y) / np.maximum(n - 1, 1)
    return {
        "cosine": cosine(sums),
        "unbiased": np.minimum(2 * sums.xy / np.maximum(xx + yy, 1e-6), 1.2),
        "x_covered": sums.x_covered / np.maximum(sums.x, 1e-9),
        "y_covered": sums.y_covered / np.maximum(sums.y, 1e-9),
        "surprise": np.log1p(sums.surprise / np.maximum(sums.counted, 1e-9)) / 3,
        "x_excess": np.sqrt(sums.x_excess),
        "y_excess": np.sqrt(sums.y_excess),
        "known": np.tanh(np.minimum(sums.counted, np.minimum(sums.x, sums.y))),
    }


def _met(usage: Usage, first: Ints, second: Ints) -> Measures:
    met, m, n = meeting(usage, first, second)[0], usage.sizes[first].astype(float), usage.sizes[second].astype(float)
    x_pairs, y_pairs = usage.fact_pairs[first], usage.fact_pairs[second]
    # Were they one property, two of its facts would meet at a source this often.
    expected = m * n * (x_pairs + y_pairs) / np.maximum(m * (m - 1) + n * (n - 1), 1)
    differing, x_sources, y_sources = (
        met.fact_pairs - met.facts,
        usage.source_counts[first],
        usage.source_counts[second],
    )
    return {
        "cosine": met.fact_pairs / np.sqrt((x_pairs + m) * (y_pairs + n)),
        "meeting": np.clip(np.log((differing + 1) / (expected + 1)) / 3, -1.5, 1.5),
        "too_often": np.tanh(np.maximum(differing - expected, 0) / np.sqrt(expected + 1) / 8),
        "expected": np.minimum(np.log1p(expected) / 6, 1.5),
        "x_shared": met.sources / x_sources,
        "y_shared": met.sources / y_sources,
        "agreeing": met.agreeing / (met.sources + 1),
        "clashing": (met.sources - met.agreeing) / (met.sources + 1),
        "shared": np.tanh(np.log1p(met.sources) / 4),
        "x_confirmed": met.facts / (met.x_facts + 1),
        "y_confirmed": met.facts / (met.y_facts + 1),
        "x_single": x_sources / m,
        "y_single": y_sources / n,
        "x_variety": np.minimum(np.log(m * m / (x_pairs + m)) / 5, 1.3),
        "y_variety": np.minimum(np.log(n * n / (y_pairs + n)) / 5, 1.3),
    }
