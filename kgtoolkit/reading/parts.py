"""What every reader hands on: facts whose terms are still text, each distinct text stored once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Mask, Strings, encode, strings, take
from ..errors import InputError, OptionError, require_choice
from ..store.dates import check_format
from ..store.graph import NO_SPLIT, Graph
from ..store.timeline import UNITS, Precision


@dataclass(frozen=True)
class ReadOptions:
    """How to read. See `kgtoolkit.load`."""

    skip_bad_lines: bool = False
    encoding: str = "utf-8"
    columns: str | Sequence[str] | None = None
    date_format: str | None = None
    time_unit: str = "auto"
    threads: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        require_choice("time_unit", self.time_unit, ["auto", *UNITS])
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise OptionError(f"There is no encoding named {self.encoding!r}.") from None
        if self.date_format:
            check_format(self.date_format)


class Column(NamedTuple):
    """Row `i` holds `texts[codes[i]]`. A text may be listed twice."""

    texts: Strings
    codes: Ints

    @classmethod
    def of(cls, texts: pa.Array | pa.ChunkedArray) -> "Column":
        return cls(*encode(texts))

    @classmethod
    def blank(cls, rows: int) -> "Column":
        return cls(strings([""]), np.zeros(rows, np.int32))

    def text(self, row: int) -> str:
        return str(self.texts[int(self.codes[row])].as_py())

    def to_list(self) -> list[str]:
        return list(take(self.texts, self.codes).to_pylist())

    def rows(self, chosen: Mask | Ints | slice) -> "Column":
        """Some of the rows, and only the texts that they use."""
        codes = self.codes[chosen]
        used = np.zeros(len(self.texts), bool)
        used[codes] = True
        if used.all():
            return Column(self.texts, codes)
        return Column(take(self.texts, np.flatnonzero(used)), (np.cumsum(used, dtype=np.int32) - 1)[codes])


@dataclass
class Part:
    """Some facts of one source. Blank times and graph names mean "none"."""

    subject: Column
    relation: Column
    object: Column
    is_literal: Mask  # for each of `object.texts`
    start: Column | None = None
    end: Column | None = None
    graph_name: Column | None = None
    split: int | Ints = NO_SPLIT
    place: Callable[[int], str] = str  # where a row came from, for messages
    has_named_times: bool = False  # a header or the user has said that the times are times
    time_kind: str = ""  # what its numbers are said to be: years, steps, dates or ids
    has_blank_nodes: bool = False  # in a table, `_:b0` is a name like any other
    prefixes: dict[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph) -> "Part":
        """A graph as one source among others."""
        facts, entities, timeline = graph.facts, graph.entities, graph.timeline
        terms = pa.concat_arrays([entities.texts, graph.literals.texts])
        columns = Column(entities.texts, facts.subject), Column(graph.relations.texts, facts.relation)
        part = cls(*columns, Column(terms, graph.object_terms()), np.arange(len(terms)) >= len(entities))
        if len(timeline):
            moments = strings(["", *(timeline[moment] for moment in range(len(timeline)))])
            part.start, part.end = Column(moments, facts.start + 1), Column(moments, facts.end + 1)
            part.time_kind = "steps" if timeline.unit == Precision.STEP else "years"
        if len(graph.graph_names):
            part.graph_name = Column(pa.concat_arrays([strings([""]), graph.graph_names.texts]), facts.graph_name + 1)
        part.split, part.prefixes, part.labels = facts.split, entities.prefixes.declared, entities.labels
        part.has_named_times = part.has_blank_nodes = True
        return part

    def __len__(self) -> int:
        return len(self.subject.codes)


class BadLines:
    """Raises at the first broken line or, if the user chose so, counts them."""

    def __init__(self, skip: bool, can_skip: bool = True) -> None:
        self.skip = skip
        self._advice = "Fix the line or pass --skip-bad-lines" if can_skip else "Fix the line"
        self.count = 0
        self.first: str | None = None

    def report(self, place: str, problem: str, count: int = 1) -> None:
        if not self.skip:
            raise InputError(f"{place}: {problem}. {self._advice}.")
        self.count += count
        self.first = self.first or f"{place}: {problem}"
