"""Pairs and decisions in the words of SSSOM (https://w3id.org/sssom), and the IRIs that it and OWL need."""

import hashlib
import re
from collections.abc import Iterable
from itertools import count
from urllib.parse import quote

from ..reading.delimited import FORMULA
from ..store.names import WELL_KNOWN_PREFIXES, Names, Prefixes, local_name
from .decisions import COLUMNS, NAME_SPACE, PREDICATES, REVIEWED, Decision, Decisions, Row, Sheet

SUGGESTED = "semapv:CompositeMatching"
UNREVIEWED = "semapv:UnspecifiedMatching"
_BUILT_IN = {prefix: WELL_KNOWN_PREFIXES[prefix] for prefix in ("owl", "rdf", "rdfs", "skos")}
_BUILT_IN |= {"semapv": "https://w3id.org/semapv/vocab/", "sssom": "https://w3id.org/sssom/"}
_IRI = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*://|urn:)(?:%[0-9A-Fa-f]{2}|[^\x00-\x20\x7f-\xa0<>\"{}|\\^`%\[\]])+")
# The `sssom` package drops a row whose CURIE is not ASCII, so other letters go into the namespace.
_LOCAL = re.compile(r"(?:[\w.,()'!*+~:-]|%[0-9A-Fa-f]{2})*$", re.ASCII)
_FORMULA = re.compile(FORMULA)
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')


class Vocabulary:
    """A CURIE and a label for each of some properties. The prefixes that are `taken` keep their namespaces."""

    def __init__(self, names: Iterable[str], relations: Names, taken: dict[str, str]) -> None:
        self.iris = iris_of(names, relations)
        spoken = {name: name if iri.startswith(NAME_SPACE) else local_name(name) for name, iri in self.iris.items()}
        self.labels = {name: cell(relations.labels.get(name) or spoken[name]) for name in self.iris}
        declared = relations.prefixes.used_by(self.iris.values()) | _BUILT_IN | {"name": NAME_SPACE} | taken
        prefix_of = {space: p for p, space in declared.items() if re.fullmatch(r"[A-Za-z]\w*", p, re.ASCII)}
        spare = (prefix for number in count(1) if (prefix := f"ns{number}") not in declared)
        self.namespaces = _BUILT_IN | taken
        self.curies = {}
        for name, iri in self.iris.items():
            space = NAME_SPACE if iri.startswith(NAME_SPACE) else _LOCAL.sub("", iri) or "urn:"
            prefix = prefix_of.get(space) or prefix_of.setdefault(space, next(spare))
            self.namespaces[prefix] = space
            self.curies[name] = f"{prefix}:{iri[len(space) :]}"


class SssomWriter:
    """Spells an SSSOM file that goes on from earlier decisions, and keeps all that their file held.

    `names` are the properties that new rows may speak of.
    """

    def __init__(self, names: Iterable[str], relations: Names, earlier: Decisions) -> None:
        self._earlier = earlier
        self._sheet = earlier.sheet or Sheet()
        claims = [*earlier.made, *(row.claim for row in self._sheet.rows if row.claim and row.is_reviewed)]
        decided = (name for claim in claims for name in claim[:2])
        self.vocabulary = Vocabulary([*names, *decided], relations, self._sheet.namespaces)
        self.columns = list(dict.fromkeys([*COLUMNS, *self._sheet.columns]))

    def heading(self) -> str:
        """The metadata and the columns' titles."""
        import yaml

        digest = hashlib.sha256("\n".join(self.vocabulary.iris.values()).encode()).hexdigest()[:16]
        metadata: dict[str, object] = {
            "curie_map": None,
            "mapping_set_id": f"urn:kgtoolkit:mappings:{digest}",
            "license": "https://w3id.org/sssom/license/unspecified",
            "mapping_tool": "kgtoolkit",
        }
        metadata |= self._sheet.metadata | {"curie_map": self.vocabulary.namespaces}
        lines = yaml.safe_dump(metadata, allow_unicode=True, sort_keys=False, width=2**20).splitlines()
        lines += [f" # {' '.join(remark.split())}" for remark in self._sheet.remarks]
        return "".join(f"#{line}\n" for line in lines) + self.line({column: column for column in self.columns})

    def earlier_rows(self) -> list[Row]:
        """Each row of the earlier file, or one for each decision that was given as a tuple."""
        if self._earlier.sheet is None:
            return [Row("", self.cells(decision), decision, True) for decision in self._earlier.made]
        return [row._replace(cells=self._completed(row)) for row in self._sheet.rows]

    def cells(self, decision: Decision, score: float | None = None) -> dict[str, str]:
        """With a `score` the row is a suggestion, which `merge` leaves alone."""
        first, second, kind, accepted, keep, comment = decision
        return self._ends(first, second) | {
            "predicate_id": PREDICATES[kind],
            "predicate_modifier": "" if accepted else "Not",
            "mapping_justification": REVIEWED if score is None else SUGGESTED,
            "confidence": "" if score is None else f"{score:.4f}",
            "other": {first: "keep=subject", second: "keep=object"}[keep] if keep else "",
            "comment": comment,
        }

    def line(self, cells: dict[str, str]) -> str:
        return "\t".join(spelled(cells.get(column, "")) for column in self.columns) + "\n"

    def _ends(self, subject: str, object_: str) -> dict[str, str]:
        return {
            "subject_id": self.vocabulary.curies[subject],
            "subject_label": self.vocabulary.labels[subject],
            "object_id": self.vocabulary.curies[object_],
            "object_label": self.vocabulary.labels[object_],
        }

    def _completed(self, row: Row) -> dict[str, str]:
        """The row's cells, and what SSSOM asks for that a table typed by hand may lack."""
        cells = {"mapping_justification": REVIEWED if row.is_reviewed else UNREVIEWED} | row.cells
        if not row.is_decision:
            return cells
        ends = self._ends(*row.subject_and_object())
        ids = ("subject_id", "object_id")
        typed = [column for column in ids if cells[column].partition(":")[0] not in self._sheet.namespaces]
        justification = cells["mapping_justification"] or REVIEWED
        return ends | cells | {column: ends[column] for column in typed} | {"mapping_justification": justification}


def spelled(text: str) -> str:
    """Any text as a cell of TSV that no spreadsheet runs.

    >>> print(spelled("-0.5"), spelled("=1+2"), spelled('the "old" one'))
    -0.5 '=1+2 "the ""old"" one"
    """
    guarded = f"'{text}" if _FORMULA.match(text) else text
    return '"' + guarded.replace('"', '""') + '"' if _NEEDS_QUOTES.search(guarded) else guarded


def cell(text: str) -> str:
    """Text for people, such that it needs no quotes and no spreadsheet runs it.

    >>> cell('=HYPERLINK("x")\\n')
    "'=HYPERLINK('x')"
    """
    return re.sub(r"^(?=[=+@-])", "'", re.sub(r"[\s\x00-\x1f]+", " ", text).strip().replace('"', "'"))


def iris_of(names: Iterable[str], relations: Names) -> dict[str, str]:
    """An IRI for each of the names, in their sorted order."""
    known = set(relations)
    return {name: _iri(name, relations.prefixes, known) for name in sorted(set(names))}


def _iri(name: str, prefixes: Prefixes, known: set[str]) -> str:
    full = name if prefixes.expand(name) in known else prefixes.expand(name)
    is_iri = _IRI.fullmatch(full) and full.count("#") <= 1 and full.isprintable() and not full.startswith(NAME_SPACE)
    return full if is_iri else NAME_SPACE + quote(name, safe="")
