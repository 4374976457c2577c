"""A curator's decisions, and reading them from an SSSOM file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..errors import InputError, OptionError, UnknownNameError, require_choice
from ..progress import counted, note
from ..reading.parts import ReadOptions
from ..reading.table_files import read_cells
from ..store.names import Names, Prefixes

KINDS = EQUIVALENT, INVERSE, SUBPROPERTY = "equivalent", "inverse", "subproperty"
PREDICATES = {EQUIVALENT: "owl:equivalentProperty", INVERSE: "owl:inverseOf", SUBPROPERTY: "rdfs:subPropertyOf"}
REVIEWED = "semapv:ManualMappingCuration"
NAME_SPACE = "urn:kgtoolkit:name:"  # for names that are no IRIs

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


@dataclass(frozen=True)
class Decisions:
    """Decisions under a graph's own names. They may also name properties that the graph no longer has."""

    made: tuple[Decision, ...] = ()
    unreviewed: int = 0
    files: tuple[Path, ...] = ()


def as_decisions(source: Any, relations: Names, *, accept_from: float | None = None) -> Decisions:
    """From a file, or from tuples of the fields of `Decision`. Suggestions count only from the score `accept_from`."""
    if source is None:
        return Decisions()
    files: tuple[Path, ...] = ()
    unreviewed = 0
    if isinstance(source, str | PathLike):
        files, typed = (Path(source).expanduser(),), []
        for place, decision, score in _read(files[0]):
            if score is None or (accept_from is not None and _number(place, score) >= accept_from):
                typed.append((place, decision))
            else:
                unreviewed += 1
    else:
        typed = list(_given(source))
    made = _consistent((place, _in_graph(place, decision, relations)) for place, decision in typed)
    known = set(relations)
    if absent := sorted({name for decision in made for name in decision[:2]} - known):
        listed = ", ".join(map(relations.show, absent[:5])) + (", ..." if len(absent) > 5 else "")
        note(f"The decisions name {counted(len(absent), 'property', 'properties')} that the graph lacks: {listed}.")
    return Decisions(made, unreviewed, files)


def _given(rows: Iterable[Any]) -> Iterator[tuple[str, Decision]]:
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, tuple | list) or not 2 <= len(row) <= len(Decision._fields):
            raise OptionError(f"Decision {number} is {row!r}, not a tuple such as ('a', 'b', 'equivalent', True).")
        decision = Decision(*row)
        require_choice("kind", decision.kind, KINDS)
        require_choice("accepted", decision.accepted, (True, False))
        require_choice("keep", decision.keep, (None, *decision[:2]))
        yield f"Decision {number}", decision


def _in_graph(place: str, decision: Decision, relations: Names) -> Decision:
    def own(typed: str) -> str:
        if (position := relations.position(typed)) >= 0:
            return relations[position]
        if ":" not in typed:
            try:
                relations.find(typed)
            except UnknownNameError as error:
                if "could be any of" in str(error):
                    raise InputError(f"{place}: {error}") from error
        return typed

    first, second = own(str(decision.property_a)), own(str(decision.property_b))
    return decision._replace(property_a=first, property_b=second, keep=decision.keep and own(decision.keep))


def _consistent(decisions: Iterable[tuple[str, Decision]]) -> tuple[Decision, ...]:
    """Without repeats. Nothing says which of two opposite decisions is the later one, so they are refused."""
    seen: dict[tuple[object, ...], tuple[str, Decision]] = {}
    for place, decision in decisions:
        if len(decision.pair) == 1:
            continue
        claim = decision.kind, decision[:2] if decision.kind == SUBPROPERTY else decision.pair
        earlier_place, earlier = seen.setdefault(claim, (place, decision))
        if earlier.accepted != decision.accepted or len({earlier.keep, decision.keep} - {None}) > 1:
            raise InputError(f"{place} contradicts {earlier_place}. Delete one of the two.")
        seen[claim] = earlier_place, earlier._replace(keep=earlier.keep or decision.keep)
    return tuple(decision for _, decision in seen.values())


def _read(path: Path) -> Iterator[tuple[str, Decision, str | None]]:
    """Each row's place, what it says, and its score if no person has reviewed it."""
    try:
        table = read_cells(path, ReadOptions())
    except InputError as error:
        if "--encoding" not in str(error):
            raise
        raise InputError(f"{path} is not UTF-8 text, as SSSOM must be. Save it as UTF-8.") from error
    rows = list(zip(*(column.to_list() for column in table.columns), strict=True))
    titles = [[cell.lower().replace(" ", "_") for cell in row] for row in rows]
    start = next((number for number, row in enumerate(titles) if set(_NEEDED) <= set(row)), None)
    if start is None:
        raise InputError(f"{path} is no SSSOM file: no line names the columns {', '.join(_NEEDED)}.")
    header = titles[start]
    if twice := [title for title in header if title and header.count(title) > 1]:
        raise InputError(f"{table.place(start)}: two columns are named {twice[0]}. Delete one.")
    known = {*_NEEDED, "predicate_modifier", "subject_label", "object_label", "comment"}
    namespaces, vague = _curie_map(path, [row[0] for row in rows[:start] if row[0].startswith("#")]), 0
    for number in range(start + 1, len(rows)):
        if rows[number][0].startswith("#") or titles[number] == header:
            continue
        place, row = table.place(number), dict(zip(header, rows[number], strict=True))
        # A mistyped title must not turn rejections into acceptances.
        if any(cell == "not" and title not in known for title, cell in zip(header, titles[number], strict=True)):
            raise InputError(f"{place}: 'Not' stands outside the column predicate_modifier. Move it there.")
        if _standard(row["predicate_id"], namespaces) in _VAGUE:
            vague += 1
            continue
        decision = _decision(place, row, namespaces)
        yield place, decision, None if not decision.accepted or _is_reviewed(row) else row.get("confidence", "")
    if vague:
        note(f"Passed over {counted(vague, 'row')} that only call two properties close or related.")


def _curie_map(path: Path, comments: list[str]) -> dict[str, str]:
    import yaml

    try:
        metadata = yaml.load("\n".join(line[1:] for line in comments), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if not any("curie_map" in line for line in comments):
            return {}
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        raise InputError(f"{path}: the lines that start with # must be YAML, but {problem}.") from error
    found = (metadata.get("curie_map") if isinstance(metadata, dict) else None) or {}
    if not isinstance(found, dict) or not all(isinstance(namespace, str) for namespace in found.values()):
        raise InputError(f"{path}: curie_map must hold lines such as `#  ex: http://example.org/`.")
    return found


def _standard(predicate: str, namespaces: dict[str, str]) -> str:
    return Prefixes().shorten(Prefixes(namespaces).expand(predicate)) if predicate not in _KIND_OF else predicate


def _decision(place: str, row: dict[str, str], namespaces: dict[str, str]) -> Decision:
    def name(curie: str) -> str:
        prefix, colon, rest = curie.partition(":")
        full = namespaces[prefix] + rest if colon and prefix in namespaces else curie
        return unquote(full.removeprefix(NAME_SPACE)) if full.startswith(NAME_SPACE) else full

    if empty := [column for column in _NEEDED if not row[column]]:
        raise InputError(f"{place}: {empty[0]} is empty. Fill it in or delete the line.")
    predicate, modifier = _standard(row["predicate_id"], namespaces), row.get("predicate_modifier", "")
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
    if row.get("reviewer_id") or row.get("reviewer_label"):
        return True
    if "mapping_justification" not in row:
        return not row.get("confidence")
    return row["mapping_justification"].lower().endswith(("manualmappingcuration", "mappingreview"))
