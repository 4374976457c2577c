"""`--method combined`: the evidence for each pair, weighed into a score and a kind.

Two properties can show that they mean the same in two ways. They are *twins* if their facts look like two samples of
one property, which the network judges. Or they come from different sources and describe different subjects, but have
like objects and *agree* wherever they meet. Names, and what the pair's other synonyms have met, are added to both.
All evidence is in log odds.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaln, expit

from ..arrays import Floats, Ints, Mask, changes
from .candidates import candidate_pairs, oriented
from .kernels import Meeting, largest_per_row, product_entries
from .measures import measure, meeting
from .network import log_odds
from .usage import Usage
from .wording import Wording

EQUIVALENT, INVERSE, SUBPROPERTY = range(3)

# The share of shared subjects that agree follows these Beta distributions.
_AMONG_SYNONYMS, _AMONG_OTHERS = (3, 0.2), (0.3, 2)
_SAME_NAME, _SURE_TWIN, _FULL_AGREEMENT = 12, 9, 4  # the most that each can give
_BORROWED_SUBJECTS = 5  # what the meetings of one synonym count for, at most
_LINKS = 24  # synonyms and rivals of a property that count
_CONTAINED = 0.85  # of a sub-property's facts, those that its parent has too
# Graphs often keep both directions, or both levels, on purpose, so these come after the sure equivalents.
_SCALES = np.array([1, 0.5, 0.8])


class Scored(NamedTuple):
    """Pairs of labels. The first is read forwards, and is the sub-property if the pair has one."""

    first: Ints
    second: Ints
    score: Floats
    kind: Ints

    def rows(self, chosen: Ints | Mask | slice) -> "Scored":
        return Scored(*(column[chosen] for column in self))


def score_pairs(usage: Usage, wording: Wording, eligible: Mask, asked: tuple[int, int] | None = None) -> Scored:
    """Each candidate pair once, in its better orientation. The relations `asked` are a candidate in any case."""
    first, second = candidate_pairs(usage, eligible, wording.vectors)
    if asked is not None and usage.index.relation_sizes[list(asked)].all():
        first, second = oriented(usage, np.append(first, 2 * asked[0]), np.append(second, 2 * asked[1] + 1))
    measures, is_turned = measure(usage, first, second), first & 1
    first, second = first ^ is_turned, second ^ is_turned
    is_inverse, shared = second & 1 == 1, _Shared.of(meeting(usage, first, second)[0])
    names = np.where(is_inverse, 0, wording.similarity(first >> 1, second >> 1))
    verdicts = log_odds(measures)
    verdicts[:, 1:] -= 5 * shared.clash[:, None]  # A parent has its sub-property's values.

    views = ("roles_cosine", "company_cosine", "cosine")
    objects = np.mean([np.where(is_turned, measures[f"source_{v}"], measures[f"target_{v}"]) for v in views], axis=0)
    alike = 0.3 + np.log(objects + 0.1) + 2.5 * measures["rules_cosine"] ** 3 - 3 * is_inverse
    # Like names mean little where the objects are unlike, as with `party` and `part`.
    named = _SAME_NAME * names**2.3 * np.where(names == 1, 1, np.minimum(0.4 + 3 * objects, 1))
    evidence = _evidence(first, second, shared, alike, np.logaddexp.reduce(verdicts, axis=1), named)

    # Under one name, a property that lies within another has only been filled in less often.
    inner, outer = measures["x_contained"], measures["y_contained"]
    is_contained = (inner >= _CONTAINED) & (outer < _CONTAINED * inner) & (names < 0.85)
    is_nested = (verdicts.argmax(axis=1) > 0) & (verdicts.max(axis=1) > 0) & (names < 0.7)
    kind = np.where(is_inverse, INVERSE, np.where(is_contained | is_nested, SUBPROPERTY, EQUIVALENT))
    is_swapped = np.where(kind == SUBPROPERTY, (verdicts.argmax(axis=1) == 2) & ~is_contained, second < first)
    a, b = np.where(is_swapped, second, first) & ~1, np.where(is_swapped, first, second) & ~1 | is_inverse
    scored = Scored(a, b, _SCALES[kind] * expit((evidence - 1) / 1.5), kind)

    # A symmetric property is its own inverse, so its synonyms fit both ways.
    is_symmetric = np.minimum(measures["x_symmetry"], measures["y_symmetry"]) > 0.3
    # Inverses have like names too, as `influenced` and `influencedBy` do, so where values clash the facts decide.
    fit = evidence - named * shared.clash * (names < 1) * (measures["against"] > 0.3)
    order = np.lexsort([-np.where(is_inverse & is_symmetric, -np.inf, fit), second >> 1, first])
    return scored.rows(order[changes(first[order], second[order] >> 1)])


class _Shared(NamedTuple):
    """The subjects that have both properties."""

    subjects: Floats
    agreeing: Floats  # One that agrees on only some of its values counts for less.
    clash: Floats  # from 0 to 1

    @classmethod
    def of(cls, met: Meeting) -> "_Shared":
        confirmed = met.facts / np.maximum(np.minimum(met.x_facts, met.y_facts), 1)
        agreeing = (met.agreeing + met.sources * confirmed) / 2
        return cls(met.sources, agreeing, 1 - np.exp(np.minimum(agreement(agreeing, met.sources), 0)))


def _evidence(first: Ints, second: Ints, shared: _Shared, alike: Floats, twin: Floats, named: Floats) -> Floats:
    is_direct, (subjects, agreeing, clash) = second & 1 == 0, shared
    twin = twin + clash * _trust_in_clashing(twin, clash * is_direct)
    ends, shape = (first >> 1, second >> 1), (max(first.max(initial=0), second.max(initial=0)) // 2 + 1,) * 2

    def total(agreeing: Floats, subjects: Floats) -> Floats:
        agreed = _at_most(_FULL_AGREEMENT, alike + agreement(agreeing, subjects))
        return np.logaddexp(agreed, _at_most(_SURE_TWIN, 4 * twin)) + named

    def table(values: Floats) -> sparse.csr_array:
        rows = is_direct & (values > 0.01)
        half = sparse.csr_array((values[rows], (ends[0][rows], ends[1][rows])), shape)
        return half + half.T

    def through(links: Floats, values: Floats) -> Floats:
        """Sums, over third properties, of the link to one of the pair times the value with the other."""
        tables = largest_per_row(table(links), _LINKS), table(values)
        return (product_entries(*tables, *ends) + product_entries(*tables, *ends[::-1])) * is_direct

    links, weight = expit(total(agreeing, subjects)) ** 4, np.minimum(0.5, _BORROWED_SUBJECTS / (subjects + 1))
    found = total(agreeing + through(links, weight * agreeing), subjects + through(links, weight * subjects))
    # Of rivals that clash with each other, at most one can be a property's synonym.
    return found - 0.4 * np.log1p(through(np.exp(np.minimum(found, 5)), clash * expit(-found)))


def _trust_in_clashing(twin: Floats, clash: Floats) -> float:
    """Twins clash where facts were dealt out one by one, and then most of them are sure ones.

    Where the pairs that clash are only ever fairly like twins, they are look-alikes, such as two directions.
    """
    sure, likely = (1 + clash @ expit(twin - bar) for bar in (3, 0))
    return min(0.0, 2 * float(np.log(2 * sure / likely)))


def agreement(agreeing: Floats, shared: Floats) -> Floats:
    """How much likelier it is among synonyms that so many of the shared subjects agree, as a logarithm.

    >>> agreement(np.array([0, 9, 3]), np.array([0, 10, 10])).round(1).tolist()
    [0.0, 2.8, -2.5]
    """
    same, other = (
        betaln(a + agreeing, b + shared - agreeing) - betaln(a, b) for a, b in (_AMONG_SYNONYMS, _AMONG_OTHERS)
    )
    return same - other


def _at_most(limit: float, log_odds: Floats) -> Floats:
    """Bent towards the limit, so that the order stays."""
    return log_odds / np.hypot(1, np.maximum(log_odds, 0) / limit)
