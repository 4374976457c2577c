"""The reasons for an answer: known facts, the rule that leads from them, and both in words."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..arrays import Ints, places_in_groups, strings
from ..embed.device import CPU, running_on
from ..evaluation.known import Queries
from ..results import Table
from ..store.events import Events, Vocabulary
from ..store.names import Names
from ..store.timeline import NO_TIME

if TYPE_CHECKING:
    from ..history.history import Witness

Reasons = list[list[dict[str, Any]]]  # for each answer, the strongest first

_MOST_REASONS = 3


def spelt_events(events: Events, vocabulary: Vocabulary) -> list[list[str]]:
    """Each as subject, relation and object, and then its time, or its start and end."""
    entities, relations, steps = vocabulary
    times = {step: steps[step] for step in np.union1d(events.first, events.last).tolist() if step != NO_TIME}
    columns = entities.spell(events.subject), relations.spell(events.relation), entities.spell(events.object)
    rows = zip(*(column.to_pylist() for column in columns), events.first.tolist(), events.last.tolist(), strict=True)
    return [
        [*names]
        if first == NO_TIME
        else [*names, times[first]]
        if first == last
        else [*names, times[first], times[last]]
        for *names, first, last in rows
    ]


def reasons_in_time(
    witness: "Witness", queries: Queries, answers: Ints, most: int, shown: tuple[Events, Vocabulary] | None = None
) -> Reasons:
    """`shown` are the witness's events as the graph has them, if those differ."""
    from ..rules.listing import Speller
    from ..rules.temporal_listing import gap_in_words, timed_atoms, timed_texts

    cited, vocabulary = witness.cited(queries, answers), witness.archive.vocabulary
    events, names = shown or (witness.archive.events, vocabulary)
    cited = cited.rows(places_in_groups(cited.row) < most)
    rules, unit = witness.history.rules.rows(cited.rule[cited.rule >= 0]), vocabulary.steps.unit
    texts = timed_texts(Speller(*vocabulary[:2]), timed_atoms(rules), witness.gaps_of(rules), unit).to_pylist()
    measures = zip(
        texts,
        rules.smoothed_confidence().round(6).tolist(),
        rules.support.tolist(),
        rules.body_size.tolist(),
        strict=True,
    )
    companions = iter(spelt_events(events.rows(cited.companion[cited.companion >= 0]), names))
    found: Reasons = [[] for _ in answers]
    for fact, row, _, companion, effect, gap, rule in zip(
        spelt_events(events.rows(cited.event), names), *(column.tolist() for column in cited), strict=True
    ):
        text, confidence, support, body_size = next(measures) if rule >= 0 else (None,) * 4
        is_itself = effect == np.inf
        found[row].append(
            {
                "facts": [fact, next(companions)] if companion >= 0 else [fact],
                "rule": text,
                "confidence": confidence,
                "support": support,
                "body_size": body_size,
                "when": "known" if is_itself else None if gap != gap else gap_in_words(int(gap), int(gap), unit),
                "effect": None if is_itself else round(effect, 3),
            }
        )
    return found


def facts_in_words(reason: dict[str, Any], show: Callable[[str], str] = str) -> str:
    """
    >>> facts_in_words({"facts": [["Ada", "visits", "Bo", "2024-03-04"]], "when": "1 day before"})
    'visits(Ada, Bo) at 2024-03-04 (1 day before)'
    """
    texts = [
        f"{show(relation)}({show(subject)}, {show(object_)})"
        + ("", " at {}", " from {} to {}")[len(times)].format(*times)
        for subject, relation, object_, *times in reason["facts"]
    ]
    texts[0] += f" ({reason['when']})" if reason.get("when") else ""
    return " & ".join(texts)


def in_words(reason: dict[str, Any]) -> str:
    if reason["rule"] is None:
        return f"{facts_in_words(reason)}."
    cases = f"{reason['support']:,} of {reason['body_size']:,} cases"
    return f"{facts_in_words(reason)}. The rule {reason['rule']} held in {cases}."


class Explained(Table):
    """A row's `evidence` is a list of reasons in JSON and in Python, and the facts of the best one in a table.

    It is worked out for the rows that are read: `explain` gets their range, and how many reasons are wanted.
    """

    def __init__(
        self, columns: dict[str, pa.Array], explain: Callable[[slice, int], Reasons], entities: Names, **names: Names
    ) -> None:
        super().__init__(columns, **names)
        self._explain, self._entities, self._rows_at_once = explain, entities, 5000

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        show = self._entities.show if short else str
        texts = (facts_in_words(best[0], show) if best else "" for best in self._reasons(start, stop, 1))
        return super().table(start, stop, short=short).append_column("evidence", strings(texts))

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        rows = zip(super().table(start, stop).to_pylist(), self._reasons(start, stop, _MOST_REASONS), strict=True)
        return [row | {"evidence": [{"text": in_words(one)} | one for one in reasons]} for row, reasons in rows]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the evidence itself, and not the model that would work it out."""
        reasons = self._reasons(0, None, _MOST_REASONS)
        return vars(self) | {"_explain": partial(_stored_reasons, reasons)}

    def _reasons(self, start: int, stop: int | None, most: int) -> Reasons:
        rows, size = range(len(self))[start:stop], self._rows_at_once
        parts = (self._explain(slice(first, min(first + size, rows.stop)), most) for first in rows[::size])
        with running_on(CPU):
            return [reasons for part in parts for reasons in part]


def _stored_reasons(reasons: Reasons, rows: slice, most: int) -> Reasons:
    return [of_row[:most] for of_row in reasons[rows]]
