"""The one store of triples and quadruples that feeds both engines."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Mask, strings, take, to_arrow
from ..progress import counted
from .dates import column_names
from .names import Names
from .terms import are_iris, with_string_type
from .timeline import NO_TIME, Precision, Timeline

if TYPE_CHECKING:
    import networkx
    import pandas
    import rdflib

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
        return self.table(exact=True).to_pandas()

    def to_rdflib(self, *, base: str | None = None) -> "rdflib.Graph":
        """A `Dataset` if there are graph names. `base` is put before the names that are no IRIs. Times are refused."""
        from .exporting import to_rdflib

        return to_rdflib(self, base)

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """An edge for each fact, with the other columns of `to_frame` as its attributes."""
        from .exporting import to_networkx

        return to_networkx(self)

    def sample(self, facts: int, *, seed: int = 0) -> "Graph":
        """A graph of that many of the facts, which keeps every relation and the neighbourhoods of its facts."""
        from .sampling import sample

        return sample(self, facts, seed)

    def labelled(self, labels: Mapping[str, str]) -> "Graph":
        """With these labels, by full name, in place of its own."""
        entities, relations = (Names(n.kind, n.texts, n.prefixes, labels) for n in (self.entities, self.relations))
        return replace(self, entities=entities, relations=relations)

    def subgraph(self, kept: Mask) -> "Graph":
        """Some of the facts, and only the names and times that they use."""
        subject, relation, object_, start, end, graph_name, split = (column[kept] for column in self.facts)
        entities, (subject, linked) = _used(len(self.entities), subject, object_)
        literals, (stated,) = _used(len(self.literals), ~object_)
        relations, (relation,) = _used(len(self.relations), relation)
        graph_names, (graph_name,) = _used(len(self.graph_names), graph_name)
        moments, (start, end) = _used(len(self.timeline), start, end)
        unit = self.timeline.unit if len(moments) else Precision.STEP
        return replace(
            self,
            entities=self.entities.subset(entities),
            relations=self.relations.subset(relations),
            literals=self.literals.subset(literals),
            graph_names=self.graph_names.subset(graph_names),
            timeline=Timeline(self.timeline.values[moments], self.timeline.precisions[moments], unit),
            facts=Facts(subject, relation, np.where(object_ < 0, ~stated, linked), start, end, graph_name, split),
        )

    def table(self, *, exact: bool = False) -> pa.Table:
        """With `exact`, literals get a type and times another header where they would else be misread."""
        facts, literals = self.facts, self.literals.texts
        if exact and not are_iris(self.relations.texts):
            literals = with_string_type(literals)
        terms = pa.concat_arrays([self.entities.texts, literals])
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
        renamed = column_names(self.timeline) if exact else {}
        return pa.Table.from_arrays(list(columns.values()), [renamed.get(name, name) for name in columns])


def _used(count: int, *columns: Ints) -> tuple[Ints, list[Ints]]:
    """The ids that the columns hold, and the columns as positions among those. Negative ids become -1."""
    columns = tuple(np.maximum(column, -1) for column in columns)
    is_used = np.zeros(count + 1, bool)
    for column in columns:
        is_used[column] = True
    positions = np.cumsum(is_used, dtype=np.int32) - 1
    positions[-1] = -1
    return np.flatnonzero(is_used[:-1]), [positions[column] for column in columns]
