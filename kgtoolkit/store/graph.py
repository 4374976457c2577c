"""The one store of triples and quadruples that feeds both engines."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Ints, strings, take, to_arrow
from ..progress import counted
from .names import Names
from .timeline import NO_TIME, Precision, Timeline

if TYPE_CHECKING:
    import pandas

SPLITS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)
NO_SPLIT = DEFAULT_GRAPH = -1


class Facts(NamedTuple):
    """One row per distinct fact, sorted by these columns."""

    subject: Ints
    relation: Ints
    object: Ints  # an entity's id, or ~id of a literal
    start: Ints  # a moment or NO_TIME; a fact at one time has end == start
    end: Ints
    graph_name: Ints  # or DEFAULT_GRAPH
    split: Ints  # TRAIN, VALID, TEST or NO_SPLIT


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A knowledge graph. Get one from `kgtoolkit.load`."""

    entities: Names
    relations: Names
    literals: Names  # in N-Triples syntax
    graph_names: Names
    timeline: Timeline
    facts: Facts
    duplicates: int = 0
    skipped_lines: int = 0
    files: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.facts.subject)

    def __repr__(self) -> str:
        sizes = [counted(len(self), "fact"), counted(len(self.entities), "entity", "entities")]
        sizes += [counted(len(self.relations), "relation"), counted(len(self.timeline.steps), "timestamp")]
        return f"<Graph: {', '.join(sizes)}>"

    def info(self) -> dict[str, Any]:
        """The figures that `kgtool info` prints."""
        timeline, steps = self.timeline, self.timeline.steps
        return {
            "facts": len(self),
            "entities": len(self.entities),
            "relations": len(self.relations),
            "timestamps": len(steps),
            "first_time": timeline[0] if len(timeline) else None,
            "last_time": timeline[-1] if len(timeline) else None,
            "time_unit": Precision(steps.unit).name.lower() if len(timeline) else None,
            "literal_facts": int((self.facts.object < 0).sum()),
            "duplicates": self.duplicates,
            "skipped_lines": self.skipped_lines,
        }

    def relation_sizes(self) -> Ints:
        return np.bincount(self.facts.relation, minlength=len(self.relations))

    def object_terms(self) -> Ints:
        """Each fact's object as a position among the entities and then the literals."""
        return np.where(self.facts.object < 0, len(self.entities) + ~self.facts.object, self.facts.object)

    def to_frame(self) -> "pandas.DataFrame":
        """The facts by name. Times, graph names and splits get columns if the graph has any."""
        return self.table().to_pandas()

    def table(self) -> pa.Table:
        facts = self.facts
        terms = pa.concat_arrays([self.entities.texts, self.literals.texts])
        columns = {
            "subject": take(self.entities.texts, facts.subject),
            "relation": take(self.relations.texts, facts.relation),
            "object": take(terms, self.object_terms()),
        }
        moments = strings(self.timeline[moment] for moment in range(len(self.timeline)))
        times = {"start": facts.start, "end": facts.end}
        for name, ids in ({"time": facts.start} if np.array_equal(facts.start, facts.end) else times).items():
            if len(moments):
                columns[name] = moments.take(to_arrow(ids, missing=ids == NO_TIME))
        for name, texts, ids in (
            ("graph", self.graph_names.texts, facts.graph_name),
            ("split", strings(SPLITS), facts.split),
        ):
            if (ids >= 0).any():
                columns[name] = texts.take(to_arrow(ids, missing=ids < 0))
        return pa.Table.from_arrays(list(columns.values()), list(columns))
