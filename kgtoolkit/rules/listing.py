"""Rules by name, as objects and tables for people."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Strings, joined, strings, take, to_arrow, to_numpy
from ..results import Result
from ..store.names import Names
from .rule import NO_ATOM, UNKNOWN, Counted
from .syntax import OURS, Syntax, quoted


class Atom(NamedTuple):
    subject: str
    relation: str
    object: str


@dataclass(frozen=True)
class Rule:
    """`body => head`, with its measures on the graph that it came from. One that a file left out is None.

    `support` is the number of distinct head facts that the rule predicts, and `body_size` the number
    of all its predictions. `pca_body_size` leaves out those about entities that have no head fact at
    all, where the graph may merely be incomplete.
    """

    rule: str
    support: int
    head_coverage: float
    std_confidence: float
    pca_confidence: float
    body_size: int
    pca_body_size: int
    head: Atom
    body: tuple[Atom, ...]

    def __str__(self) -> str:
        return self.rule


class Speller(NamedTuple):
    """Atoms as text. With `short`, names are as tables show them, and never quoted."""

    entities: Names
    relations: Names
    syntax: Syntax = OURS
    short: bool = False

    def rules(self, atoms: Ints) -> Strings:
        return joined(self.conjunctions(atoms[:, 1:]), " => ", self.conjunctions(atoms[:, :1]))

    def conjunctions(self, atoms: Ints) -> Strings:
        """Each row of atoms, such as `father(?a, ?c) & father(?c, ?b)`."""
        text = None
        for position in range(atoms.shape[1]):
            names = dict(zip("sro", self._names(atoms[:, position], quoting=not self.short), strict=True))
            atom = joined(*(names.get(part, part) for part in self.syntax.atom))
            present = to_arrow(atoms[:, position, 1] != NO_ATOM)
            text = atom if text is None else pc.if_else(present, joined(text, self.syntax.conjunction, atom), text)
        return text

    def lists(self, atoms: Ints) -> list[list[list[str]]]:
        """Each row of atoms as a list of [subject, relation, object]."""
        rows: list[list[list[str]]] = [[] for _ in atoms]
        for position in range(atoms.shape[1]):
            named = (names.to_pylist() for names in self._names(atoms[:, position], quoting=False))
            present = (atoms[:, position, 1] != NO_ATOM).tolist()
            for row, is_present, *atom in zip(rows, present, *named, strict=True):
                if is_present:
                    row.append(atom)
        return rows

    def _names(self, atoms: Ints, *, quoting: bool) -> list[Strings]:
        def spell(names: Names, ids: Ints, unsafe: str) -> Strings:
            distinct = to_arrow(np.maximum(ids, 0)).dictionary_encode()
            texts = names.spell(to_numpy(distinct.dictionary), short=self.short)
            return (quoted(texts, unsafe) if quoting else texts).take(distinct.indices)

        def terms(ids: Ints) -> Strings:
            variables = take(strings(self.syntax.variables), np.maximum(~ids, 0))
            if (ids < 0).all():
                return variables
            return pc.if_else(to_arrow(ids < 0), variables, spell(self.entities, ids, self.syntax.unsafe_constant))

        return [terms(atoms[:, 0]), spell(self.relations, atoms[:, 1], self.syntax.unsafe_relation), terms(atoms[:, 2])]


class Rules(Result):
    """A list of `Rule`s. Mined ones come most confident first."""

    _kind: type[Rule] = Rule

    def __init__(self, counted: Counted, entities: Names, relations: Names, functional: Ints | None = None) -> None:
        self.functional_labels = functional  # as in `Index`, if the measures come from a graph
        self.counted = counted
        self.entities = entities
        self.relations = relations

    def __len__(self) -> int:
        return len(self.counted.support)

    def __iter__(self) -> Iterator[Rule]:
        for record in super().__iter__():
            yield self._kind(
                **record | {"head": Atom(*record["head"]), "body": tuple(Atom(*a) for a in record["body"])}
            )

    def __getitem__(self, which: Any) -> Any:
        """One `Rule` for a number; `Rules` for a slice, a mask or an array of numbers."""
        if isinstance(which, int | np.integer):
            return next(iter(self[np.array([which])]))
        return self._rows(which if isinstance(which, slice) else np.asarray(which))

    def _rows(self, chosen: Any) -> "Rules":
        return Rules(self.counted.rows(chosen), self.entities, self.relations, self.functional_labels)

    def speller(self, syntax: Syntax = OURS, *, short: bool = False) -> Speller:
        return Speller(self.entities, self.relations, syntax, short)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        rules = self.counted.rows(slice(start, stop))
        columns = {
            "rule": self.speller(short=short).rules(rules.atoms),
            "support": _count(rules.support),
            "head_coverage": _ratio(rules.support, rules.head_size),
            "std_confidence": _ratio(rules.support, rules.body_size),
            "pca_confidence": _ratio(rules.support, rules.pca_body_size),
            "body_size": _count(rules.body_size),
            "pca_body_size": _count(rules.pca_body_size),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        rows = zip(super().records(start, stop), self.speller().lists(self.counted.atoms[start:stop]), strict=True)
        return [record | {"head": head, "body": body} for record, (head, *body) in rows]


def _count(counts: Ints) -> pa.Array:
    return to_arrow(counts.astype(np.int64), missing=counts == UNKNOWN)


def _ratio(part: Ints, whole: Ints) -> pa.Array:
    return to_arrow(part / np.maximum(whole, 1), missing=(part == UNKNOWN) | (whole == UNKNOWN))
