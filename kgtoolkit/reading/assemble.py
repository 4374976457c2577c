"""The parts of all sources become one Graph: names turn into ids, and repeated facts into one."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..arrays import Ints, Strings, first_rows, matches, strings, take, to_arrow
from ..progress import counted, note
from ..store.graph import DEFAULT_GRAPH, NO_SPLIT, TRAIN, Facts, Graph
from ..store.names import WELL_KNOWN_PREFIXES, Names, Prefixes, unify_sorted
from ..store.timeline import NO_TIME, Precision, Timeline
from .parts import BadLines, Column, Part, ReadOptions
from .times import UNREADABLE, read_times

_LABEL = WELL_KNOWN_PREFIXES["rdfs"] + "label"


def assemble(
    parts: list[Part], options: ReadOptions, bad_lines: BadLines, labels: Mapping[str, str], files: tuple[Path, ...]
) -> Graph:
    rows = sum(map(len, parts))
    entities, literals, subject, object_ = _terms(parts)
    relations, relation = _sorted_ids([part.relation for part in parts])
    graph_names, graph_name = strings([]), np.full(rows, DEFAULT_GRAPH, np.int32)
    if any(part.graph_name for part in parts):
        graph_names, graph_name = _sorted_ids([part.graph_name or Column.blank(len(part)) for part in parts])
        if graph_names[0].as_py() == "":
            graph_names, graph_name = graph_names[1:], graph_name - 1
    timeline = Timeline(np.empty(0, np.int64), np.empty(0, np.int8), Precision.STEP)
    start = end = np.full(rows, NO_TIME, np.int32)
    if any(part.start for part in parts):
        timeline, start, end = read_times(parts, options, bad_lines)
    split = np.concatenate([np.broadcast_to(np.int8(part.split), len(part)) for part in parts])
    if (split != NO_SPLIT).any():
        split = np.maximum(split, TRAIN)

    facts = Facts(subject, relation, object_, start, end, graph_name, split)
    readable = (start != UNREADABLE) & (end != UNREADABLE)
    if not readable.all():
        facts, entities, literals, relations = _only(facts, readable, entities, literals, relations)
        rows = len(facts.subject)
    if (np.diff(facts.split) < 0).any():  # Of a repeated fact the first copy stays: train's, if it has one.
        facts = Facts(*(column[np.argsort(facts.split, kind="stable")] for column in facts))
    kept = first_rows(facts[:-1])
    facts = Facts(*(column[kept] for column in facts))

    _note_losses(bad_lines, rows - len(kept), options)
    declared = {prefix: space for part in parts for prefix, space in part.prefixes.items()}
    prefixes = Prefixes(declared).covering(relations.to_pylist())
    kept_labels = {name: label for part in parts for name, label in part.labels.items()}
    labels = {**_stated_labels(facts, entities, relations, literals), **kept_labels, **labels}
    return Graph(
        Names("entity", entities, prefixes, labels),
        Names("relation", relations, prefixes, labels),
        Names("literal", literals),
        Names("graph", graph_names, prefixes),
        timeline,
        facts,
        duplicates=rows - len(kept),
        skipped_lines=bad_lines.count,
        files=files,
    )


def _terms(parts: list[Part]) -> tuple[Strings, Strings, Ints, Ints]:
    """Entities, literals, and the ids of all subjects and objects."""
    entity_objects = [part.object.texts.filter(to_arrow(~part.is_literal)) for part in parts]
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


def _only(
    facts: Facts, kept: np.ndarray, entities: Strings, literals: Strings, relations: Strings
) -> tuple[Facts, Strings, Strings, Strings]:
    """Some of the facts, and only the names that they use."""
    facts = Facts(*(column[kept] for column in facts))
    count, linking, objects = len(facts.subject), facts.object >= 0, facts.object
    ends = Column(entities, np.concatenate([facts.subject, objects[linking]])).rows(slice(None))
    values = Column(literals, ~objects[~linking]).rows(slice(None))
    relation = Column(relations, facts.relation).rows(slice(None))
    objects[linking], objects[~linking] = ends.codes[count:], ~values.codes
    facts = facts._replace(subject=ends.codes[:count], relation=relation.codes)
    return facts, ends.texts, values.texts, relation.texts


def _stated_labels(facts: Facts, entities: Strings, relations: Strings, literals: Strings) -> dict[str, str]:
    """Each entity's `rdfs:label`: an English or untagged one, if there is a choice."""
    names = relations.to_pylist()
    if _LABEL not in names:
        return {}
    rows = np.flatnonzero((facts.relation == names.index(_LABEL)) & (facts.object < 0))
    preferred = matches(take(literals, ~facts.object[rows]), r'("|"@en(-.*)?)$')
    rows = rows[np.argsort(preferred, kind="stable")]
    stated = zip(
        take(entities, facts.subject[rows]).to_pylist(), take(literals, ~facts.object[rows]).to_pylist(), strict=True
    )
    return {name: _lexical_form(literal) for name, literal in stated}


def _lexical_form(literal: str) -> str:
    quoted = literal[: literal.rindex('"') + 1]
    try:
        return str(json.loads(quoted)) if "\\" in quoted else quoted[1:-1]
    except ValueError:
        return quoted[1:-1]


def _note_losses(bad_lines: BadLines, repeats: int, options: ReadOptions) -> None:
    if bad_lines.count:
        note(f"Skipped {counted(bad_lines.count, 'bad line')}. The first: {bad_lines.first}.")
    if repeats:
        within = "" if options.time_unit == "auto" else f" within one {options.time_unit}"
        note(f"Joined {counted(repeats, 'repeat')} of a fact{within}.")
