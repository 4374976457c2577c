"""Labels to show beside opaque names: those that the graph states, and those of a table."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Strings, matches, strings, take
from ..errors import InputError
from ..progress import note
from ..store.graph import Facts, Graph
from ..store.names import WELL_KNOWN_PREFIXES, local_name
from ..store.terms import literal_parts
from .cells import Cells, from_blocks
from .header import squashed
from .parts import BadLines, ReadOptions
from .streams import reading, text_blocks
from .table_files import read_cells
from .tables import without_brackets

_LABEL = WELL_KNOWN_PREFIXES["rdfs"] + "label"
_LABEL_WORDS = ("label", "title", "name")
_NAME_WORDS = ("id", "iri", "uri", "entity", "relation", "property", "item", "name")


def stated_labels(facts: Facts, entities: Strings, relations: Strings, literals: Strings) -> dict[str, str]:
    """Each entity's `rdfs:label`: an English or untagged one, if there is a choice."""
    names = relations.to_pylist()
    if _LABEL not in names:
        return {}
    rows = np.flatnonzero((facts.relation == names.index(_LABEL)) & (facts.object < 0))
    preferred = matches(take(literals, ~facts.object[rows]), r'("|"@en(-.*)?)$')
    rows = rows[np.argsort(preferred, kind="stable")]
    labels = take(literals, ~facts.object[rows])
    texts = pc.replace_substring_regex(labels, r'^"([^\\"]*)"[^"]*$', r"\1").to_pylist()
    for row in np.flatnonzero(matches(labels, r'(?s)\\|".*".*"')).tolist():
        texts[row] = literal_parts(texts[row])[0]
    return dict(zip(take(entities, facts.subject[rows]).to_pylist(), texts, strict=True))


def read_labels(path: Path, graph: Graph, options: ReadOptions) -> dict[str, str]:
    """A table of names and labels. The names are in the column where the graph finds the most."""
    cells = read_cells(path, options, fewest_columns=2)
    if cells.separator == " ":  # A label goes on to the end of its line.
        with reading(path):
            blocks = text_blocks(path, options.encoding)
            lines = (b"\t".join(line.split(None, 1)) + b"\n" for block in blocks for line in block.splitlines())
            cells = from_blocks(path, [b"".join(lines)], BadLines(skip=False), 2, None).without_blank_rows()
    if len(cells.columns) < 2:
        raise InputError(f"{path}: expected two columns, a name and its label.")
    if cells.widths is not None and (too_wide := cells.widths > max(np.median(cells.widths), 2) + 0.5).any():
        raise InputError(f"{cells.place(int(too_wide.argmax()))}: too many columns. Put the label in quotes.")
    first_row, header = _header(cells)
    cells = cells.rows(np.arange(len(cells)) >= first_row)
    columns = [without_brackets(column) for column in cells.columns]
    known = _spellings(graph, [column.texts for column in columns])
    hits = [pc.is_in(column.texts, known).true_count for column in columns]
    named = int(np.argmax(hits))
    others = [number for number, column in enumerate(columns) if number != named and any(column.texts[:9].to_pylist())]
    if not others:
        raise InputError(f"{path}: expected two columns, a name and its label.")
    by_word = [number for word in _LABEL_WORDS for number in others if header and header[number].endswith(word)]
    labelled = next(iter(by_word + [number for number in others if number > named] + others[::-1]))
    if not hits[named]:
        note(f"{path} labels none of the graph's names.")
    pairs = zip(columns[named].to_list(), cells.columns[labelled].to_list(), strict=True)
    return {name: literal_parts(label)[0] if label[-1] != '"' else label for name, label in pairs if name and label}


def with_labels(graph: Graph, labels: Mapping[str, str]) -> Graph:
    """A label may be given for the full name, the prefixed one or the local one."""
    given = {str(name): str(label) for name, label in labels.items()}
    found = {}
    if _has_short_forms(graph, [strings(given)]):
        found = {name: given[form] for name, *forms in _forms(graph) for form in forms if form in given}
    return graph.labelled({**graph.entities.labels, **found, **given})


def _header(cells: Cells) -> tuple[int, list[str]]:
    if cells.header:
        return 0, list(map(squashed, cells.header))
    for row in range(min(len(cells), 10)):
        words = list(map(squashed, cells.row(row)))
        fitting = [word for word in words if word.endswith(_NAME_WORDS + _LABEL_WORDS)]
        if len(fitting) >= 2 and not set(fitting).isdisjoint(_NAME_WORDS):
            return row + 1, words
    return 0, []


def _names(graph: Graph) -> Strings:
    return pa.concat_arrays([graph.entities.texts, graph.relations.texts])


def _has_short_forms(graph: Graph, columns: list[Strings]) -> bool:
    names = _names(graph)
    return bool(matches(names, "://|^<").any()) and all(pc.is_in(texts, names).false_count for texts in columns)


def _forms(graph: Graph) -> list[tuple[str, str, str]]:
    return [(name, local_name(name), graph.entities.prefixes.shorten(name)) for name in _names(graph).to_pylist()]


def _spellings(graph: Graph, columns: list[Strings]) -> Strings:
    """The graph's names, and their short forms unless a column holds full ones."""
    names = _names(graph)
    if any(matches(texts[:50], "://").any() for texts in columns) or not _has_short_forms(graph, columns):
        return names
    return strings(form for forms in _forms(graph) for form in forms)
