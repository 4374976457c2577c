"""A curator's decisions, and reading them from an SSSOM file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..errors import InputError, OptionError, UnknownNameError, require_choice
from ..files import user_path
from ..progress import counted, note
from ..reading.cells import Cells
from ..reading.parts import ReadOptions
from ..reading.table_files import read_cells
from ..store.names import Names, Prefixes, local_name

KINDS = EQUIVALENT, INVERSE, SUBPROPERTY = "equivalent", "inverse", "subproperty"
PREDICATES = {EQUIVALENT: "owl:equivalentProperty", INVERSE: "owl:inverseOf", SUBPROPERTY: "rdfs:subPropertyOf"}
REVIEWED = "semapv:ManualMappingCuration"
NAME_SPACE = "urn:kgtoolkit:name:"  # for names that are no IRIs
COLUMNS = (
    *("subject_id", "subject_label", "predicate_id", "predicate_modifier", "object_id", "object_label"),
    *("mapping_justification", "confidence", "other", "comment"),
)
REVIEWER_COLUMNS = ("reviewer_id", "reviewer_label")

_NARROWER = "skos:narrowMatch"
_KIND_OF = {predicate: kind for kind, predicate in PREDICATES.items()}
_KIND_OF |= {"skos:exactMatch": EQUIVALENT, "owl:sameAs": EQUIVALENT}
_KIND_OF |= {"skos:broadMatch": SUBPROPERTY, _NARROWER: SUBPROPERTY}
_VAGUE = ("skos:closeMatch", "skos:relatedMatch", "rdfs:seeAlso")
_NEEDED = ("subject_id", "predicate_id", "object_id")


class Decision(NamedTuple):
    """Of a sub-property and its parent, `property_a` is the sub-property. `keep` names the one to merge into."""

    property_a: str
    property_b: str
    kind: str = EQUIVALENT
    accepted: bool = True
    keep: str | None = None
    comment: str = ""

    @property
    def pair(self) -> frozenset[str]:
        return frozenset(self[:2])

    @property
    def question(self) -> tuple[object, ...]:
        """What is decided. Decisions that repeat or contradict each other have the same."""
        return self.kind, self[:2] if self.kind == SUBPROPERTY else self.pair


class Row(NamedTuple):
    """A row of an SSSOM file: its cells by column, and what it says of two properties unless that is vague."""

    place: str
    cells: dict[str, str]
    claim: Decision | None
    is_reviewed: bool

    @property
    def is_decision(self) -> bool:
        return self.claim is not None and self.is_reviewed

    def subject_and_object(self) -> tuple[str, str]:
        """The properties of the row's claim, in the order of its columns."""
        first, second = (self.claim or Decision("", ""))[:2]
        return (second, first) if self.cells["predicate_id"] == _NARROWER else (first, second)


@dataclass(frozen=True)
class Sheet:
    """All that an SSSOM file holds, so that it can be written again with nothing missing."""

    metadata: dict[str, Any] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()  # lines of free text
    columns: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()

    @property
    def namespaces(self) -> dict[str, str]:
        return self.metadata.get("curie_map") or {}


@dataclass(frozen=True)
class Decisions:
    """Decisions under a graph's own names. They may also name properties that the graph no longer has."""

    made: tuple[Decision, ...] = ()
    unreviewed: int = 0
    files: tuple[Path, ...] = ()
    sheet: Sheet | None = None  # if they come from a file

    def joining(self) -> list[Decision]:
        """The accepted equivalents and inverses."""
        return [decision for decision in self.made if decision.accepted and decision.kind != SUBPROPERTY]

    def separating(self) -> list[Decision]:
        """The pairs that no group may hold: sub-properties, and rejected pairs not accepted as another kind."""
        joined = {decision.pair for decision in self.joining()}
        return [d for d in self.made if (d.kind == SUBPROPERTY if d.accepted else d.pair not in joined)]


def as_decisions(source: Any, relations: Names, *, accept_from: float | None = None) -> Decisions:
    """From a file, or from tuples of the fields of `Decision`.

    A file's suggestions count only from the score `accept_from`, and never for a pair that a person has decided.
    """
    if source is None:
        return Decisions()
    names = _GraphNames(relations)
    if isinstance(source, str | PathLike):
        decided = _from_file(user_path(source), names, accept_from)
    elif accept_from is not None:
        raise OptionError("accept_from goes with a file of suggestions. Tuples have no scores.")
    else:
        decided = Decisions(_consistent(((place, names.in_graph(given)) for place, given in _given(source)), names))
    if absent := sorted({name for decision in decided.made for name in decision[:2]} - set(relations)):
        listed = ", ".join(map(relations.show, absent[:5])) + (", ..." if len(absent) > 5 else "")
        note(f"The decisions name {counted(len(absent), 'property', 'properties')} that the graph lacks: {listed}.")
    return decided


class _GraphNames:
    """Finds a graph's own name for a property as the decisions spell it."""

    def __init__(self, relations: Names) -> None:
        self._relations = relations
        self._own = cache(self._find)
        aliases = ({_letters(local_name(name)), _letters(relations.labels.get(name, name))} for name in relations)
        self._alias_counts = Counter(alias for own in aliases for alias in own)

    def in_graph(self, decision: Decision) -> Decision:
        """A name that the graph lacks stays as it is."""
        first, second = (self._own(str(name)) for name in decision[:2])
        return decision._replace(property_a=first, property_b=second, keep=decision.keep and self._own(decision.keep))

    def refuse_ambiguous(self, place: str, name: str) -> None:
        # A failing `find` searches all names for close ones, and merged graphs lack many names: ask it seldom.
        if ":" not in name and self._alias_counts[_letters(name)] > 1:
            try:
                self._relations.find(name)
            except UnknownNameError as error:
                if "could be any of" in str(error):
                    raise InputError(f"{place}: {error}") from error

    def _find(self, typed: str) -> str:
        position = self._relations.position(typed)
        return self._relations[position] if position >= 0 else typed


def _letters(name: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFC", name))


def _from_file(path: Path, names: _GraphNames, accept_from: float | None) -> Decisions:
    sheet = _read(path)
    rows = tuple(row._replace(claim=row.claim and names.in_graph(row.claim)) for row in sheet.rows)
    settled = {row.claim.pair for row in rows if row.claim and row.is_reviewed}
    counting: list[tuple[str, Decision]] = []
    unreviewed = 0
    for place, cells, claim, is_reviewed in rows:
        if claim is None or (claim.pair in settled and not is_reviewed):
            continue
        if is_reviewed or (accept_from is not None and _number(place, cells.get("confidence", "")) >= accept_from):
            counting.append((place, claim))
        else:
            unreviewed += 1
    return Decisions(_consistent(counting, names), unreviewed, (path,), replace(sheet, rows=rows))


def _given(rows: Iterable[Any]) -> Iterator[tuple[str, Decision]]:
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, tuple | list) or not 2 <= len(row) <= len(Decision._fields):
            raise OptionError(f"Decision {number} is {row!r}, not a tuple such as ('a', 'b', 'equivalent', True).")
        decision = Decision(*row)
        require_choice("kind", decision.kind, KINDS)
        require_choice("accepted", decision.accepted, (True, False))
        require_choice("keep", decision.keep, (None, *decision[:2]))
        yield f"Decision {number}", decision


def _consistent(decisions: Iterable[tuple[str, Decision]], names: _GraphNames) -> tuple[Decision, ...]:
    """Without repeats. Nothing says which of two opposite decisions is the later one, so they are refused."""
    seen: dict[tuple[object, ...], tuple[str, Decision]] = {}
    for place, decision in decisions:
        for name in decision[:2]:
            names.refuse_ambiguous(place, name)
        if len(decision.pair) == 1:
            continue
        earlier_place, earlier = seen.setdefault(decision.question, (place, decision))
        if earlier.accepted != decision.accepted or len({earlier.keep, decision.keep} - {None}) > 1:
            raise InputError(f"{place} contradicts {earlier_place}. Delete one of the two.")
        seen[decision.question] = earlier_place, earlier._replace(keep=earlier.keep or decision.keep)
    return tuple(decision for _, decision in seen.values())


def _read(path: Path) -> Sheet:
    table = _read_table(path)
    lines = list(zip(*(column.to_list() for column in table.columns), strict=True))
    titles = [[cell.lower().replace(" ", "_") for cell in line] for line in lines]
    start = next((number for number, line in enumerate(titles) if set(_NEEDED) <= set(line)), None)
    if start is None:
        raise InputError(f"{path} is no SSSOM file: no line names the columns {', '.join(_NEEDED)}.")
    header = titles[start]
    if twice := [title for title in header if title and header.count(title) > 1]:
        raise InputError(f"{table.place(start)}: two columns are named {twice[0]}. Delete one.")
    columns = [
        title if title in (*COLUMNS, *REVIEWER_COLUMNS) else typed or f"column {number}"
        for number, (title, typed) in enumerate(zip(header, lines[start], strict=True), start=1)
    ]

    def as_text(line: tuple[str, ...]) -> str:
        return (", " if table.separator == "," else " ").join(filter(None, line))

    above = list(map(as_text, lines[:start]))
    metadata = _metadata(path, [line for line in above if line.startswith("#")])
    remarks = [line for line in above if not (metadata and re.match(r"#(?!\s*#)", line))]
    namespaces = Sheet(metadata).namespaces
    may_say_not = {*_NEEDED, "predicate_modifier", "subject_label", "object_label", "comment"}
    rows = []
    for number in range(start + 1, len(lines)):
        if lines[number][0].startswith("#"):
            remarks += {as_text(lines[number])}.difference(above)
        elif titles[number] != header:
            place = table.place(number)
            # A mistyped title must not turn rejections into acceptances.
            if any(cell == "not" and t not in may_say_not for t, cell in zip(header, titles[number], strict=True)):
                raise InputError(f"{place}: 'Not' stands outside the column predicate_modifier. Move it there.")
            rows.append(_row(place, dict(zip(columns, lines[number], strict=True)), namespaces))
    if vague := sum(row.claim is None for row in rows):
        note(f"Passed over {counted(vague, 'row')} that only call two properties close or related.")
    used = [c for c, title in zip(columns, header, strict=True) if title or any(row.cells[c] for row in rows)]
    return Sheet(metadata, tuple(remark.lstrip("# ") for remark in remarks), tuple(used), tuple(rows))


def _read_table(path: Path) -> Cells:
    try:
        return read_cells(path, ReadOptions())
    except InputError as error:
        if "--encoding" not in str(error):
            raise
        raise InputError(f"{path} is not UTF-8 text, as SSSOM must be. Save it as UTF-8.") from error


def _metadata(path: Path, comments: list[str]) -> dict[str, Any]:
    """The YAML in the lines above the table. Empty if those are free text."""
    import yaml

    try:
        metadata = yaml.load("\n".join(line[1:] for line in comments), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if not any("curie_map" in line for line in comments):
            return {}
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        raise InputError(f"{path}: the lines that start with # must be YAML, but {problem}.") from error
    if not isinstance(metadata, dict):
        return {}
    found = metadata.get("curie_map") or {}
    if not isinstance(found, dict) or not all(isinstance(namespace, str) for namespace in found.values()):
        raise InputError(f"{path}: curie_map must hold lines such as `#  ex: http://example.org/`.")
    return metadata


def _row(place: str, cells: dict[str, str], namespaces: dict[str, str]) -> Row:
    cells["predicate_id"] = _standard(cells["predicate_id"], namespaces)
    if cells["predicate_id"] in _VAGUE:
        return Row(place, cells, None, _is_reviewed(cells))
    claim = _decision(place, cells, namespaces)
    return Row(place, cells, claim, not claim.accepted or _is_reviewed(cells))


def _standard(predicate: str, namespaces: dict[str, str]) -> str:
    return Prefixes().shorten(Prefixes(namespaces).expand(predicate)) if predicate not in _KIND_OF else predicate


def _decision(place: str, row: dict[str, str], namespaces: dict[str, str]) -> Decision:
    def name(curie: str) -> str:
        prefix, colon, rest = curie.partition(":")
        full = namespaces[prefix] + rest if colon and prefix in namespaces else curie
        return unquote(full.removeprefix(NAME_SPACE)) if full.startswith(NAME_SPACE) else full

    if empty := [column for column in _NEEDED if not row[column]]:
        raise InputError(f"{place}: {empty[0]} is empty. Fill it in or delete the line.")
    predicate = row["predicate_id"]
    modifier = row.get("predicate_modifier", "")
    if predicate not in _KIND_OF:
        raise InputError(f"{place}: predicate_id is {predicate!r}. Use one of {', '.join(PREDICATES.values())}.")
    if modifier.lower() not in ("", "not"):
        raise InputError(f"{place}: predicate_modifier is {modifier!r}. Write Not to reject, or nothing to accept.")
    ends = {"subject": name(row["subject_id"]), "object": name(row["object_id"])}
    settings = (setting.lower().replace(" ", "").partition("=") for setting in row.get("other", "").split("|"))
    side = next((value for key, _, value in settings if key == "keep"), None)
    if side is not None and side not in ends:
        raise InputError(f"{place}: keep is {side!r}. Write keep=subject or keep=object.")
    first, second = reversed(ends.values()) if predicate == _NARROWER else ends.values()
    return Decision(first, second, _KIND_OF[predicate], not modifier, ends.get(side or ""), row.get("comment", ""))


def _number(place: str, score: str) -> float:
    """A spreadsheet may have written a decimal comma."""
    with suppress(ValueError):
        if 0 <= (number := float(score.replace(",", ".") or 0)) <= 1:
            return number
    raise InputError(f"{place}: confidence is {score!r}, not a number from 0 to 1.")


def _is_reviewed(row: dict[str, str]) -> bool:
    """Without the column the table was typed by a person, unless it has a program's scores."""
    if any(map(row.get, REVIEWER_COLUMNS)):
        return True
    if "mapping_justification" not in row:
        return not row.get("confidence")
    return row["mapping_justification"].lower().endswith(("manualmappingcuration", "mappingreview"))
