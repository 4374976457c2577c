"""The parts of all sources become one Graph: names turn into ids, and repeated facts into one."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ..arrays import Ints, Strings, first_rows, strings, to_arrow
from ..progress import counted, note
from ..store.graph import DEFAULT_GRAPH, NO_SPLIT, TRAIN, Facts, Graph
from ..store.names import Names, Prefixes, unify_sorted
from ..store.timeline import NO_TIME, Precision, Timeline
from .labels import stated_labels
from .parts import BadLines, Column, Part, ReadOptions
from .times import UNREADABLE, read_times


def assemble(parts: list[Part], options: ReadOptions, bad_lines: BadLines, files: tuple[Path, ...]) -> Graph:
    """Empties `parts` on the way, to free their memory."""
    rows, pool = sum(map(len, parts)), pa.default_memory_pool()
    relations, relation = _sorted_ids([part.relation for part in parts])
    for part in parts:
        part.relation = Column.blank(0)
    pool.release_unused()
    entities, literals, subject, object_ = _terms(parts)
    graph_names, graph_name = strings([]), np.broadcast_to(np.int32(DEFAULT_GRAPH), rows)
    if any(part.graph_name for part in parts):
        graph_names, graph_name = _sorted_ids([part.graph_name or Column.blank(len(part)) for part in parts])
        if graph_names[0].as_py() == "":
            graph_names, graph_name = graph_names[1:], graph_name - 1
    timeline = Timeline(np.empty(0, np.int64), np.empty(0, np.int8), Precision.STEP)
    start = end = np.broadcast_to(np.int32(NO_TIME), rows)
    if any(part.start for part in parts):
        timeline, start, end = read_times(parts, options, bad_lines)
    split = np.concatenate([np.broadcast_to(np.int8(part.split), len(part)) for part in parts])
    if (split != NO_SPLIT).any():
        split = np.maximum(split, TRAIN)
    declared = {prefix: space for part in parts for prefix, space in part.prefixes.items()}
    kept_labels = {name: label for part in parts for name, label in part.labels.items()}
    parts.clear()
    pool.release_unused()

    facts = Facts(subject, relation, object_, start, end, graph_name, split)
    if (np.diff(facts.split) < 0).any():  # Of a repeated fact the first copy stays: train's, if it has one.
        facts = Facts(*(column[np.argsort(facts.split, kind="stable")] for column in facts))
    readable = (facts.start != UNREADABLE) & (facts.end != UNREADABLE)
    kept = first_rows(facts[:-1])
    kept = kept if readable.all() else kept[readable[kept]]
    facts, repeats = Facts(*(column[kept] for column in facts)), int(readable.sum()) - len(kept)

    _note_losses(bad_lines, repeats, options)
    prefixes = Prefixes(declared).covering(relations.to_pylist())
    labels = stated_labels(facts, entities, relations, literals) | kept_labels
    graph = Graph(
        Names("entity", entities, prefixes, labels),
        Names("relation", relations, prefixes, labels),
        Names("literal", literals),
        Names("graph", graph_names, prefixes),
        timeline,
        facts,
        duplicates=repeats,
        skipped_lines=bad_lines.count,
        files=files,
    )
    return graph if readable.all() else graph.subgraph(np.ones(len(graph), bool))


def _terms(parts: list[Part]) -> tuple[Strings, Strings, Ints, Ints]:
    """Entities, literals, and the ids of all subjects and objects."""
    entity_objects = [
        part.object.texts.filter(to_arrow(~part.is_literal)) if part.is_literal.any() else part.object.texts
        for part in parts
    ]
    entities, ids = unify_sorted([part.subject.texts for part in parts] + entity_objects)
    literals, literal_ids = unify_sorted([part.object.texts.filter(to_arrow(part.is_literal)) for part in parts])
    subjects, objects = [], []
    for number, part in enumerate(parts):
        terms = np.empty(len(part.is_literal), np.int32)
        terms[~part.is_literal], terms[part.is_literal] = ids[len(parts) + number], ~literal_ids[number]
        subjects.append(ids[number][part.subject.codes])
        objects.append(terms[part.object.codes])
    return entities, literals, np.concatenate(subjects), np.concatenate(objects)


def _sorted_ids(columns: list[Column]) -> tuple[Strings, Ints]:
    texts, ids = unify_sorted([column.texts for column in columns])
    return texts, np.concatenate([own[column.codes] for own, column in zip(ids, columns, strict=True)])


def _note_losses(bad_lines: BadLines, repeats: int, options: ReadOptions) -> None:
    if bad_lines.count:
        note(f"Skipped {counted(bad_lines.count, 'bad line')}. The first: {bad_lines.first}.")
    if repeats:
        within = "" if options.time_unit == "auto" else f" within one {options.time_unit}"
        note(f"Joined {counted(repeats, 'repeat')} of a fact{within}.")
