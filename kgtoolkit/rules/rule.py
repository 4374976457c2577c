"""Rules and their measures: as arrays for the machine, as objects and text for people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Ints, Mask, Strings, joined, strings, take, to_arrow
from ..results import Result
from ..store.names import Names

# A term is a constant's entity id, or one of these variables.
A, B, C, D = -1, -2, -3, -4
VARIABLES = tuple(f"?{letter}" for letter in "abcdefghijklmnop")  # Other tools' rules have more than four.
NO_ATOM = -1  # in place of the relation, where a rule is shorter than the longest


class Atom(NamedTuple):
    subject: str
    relation: str
    object: str


@dataclass(frozen=True)
class Rule:
    """`body => head`, with its measures on the graph that it came from.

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


class Counted(NamedTuple):
    """Rules as columns."""

    atoms: Ints  # (rules, atoms, 3): subject term, relation, object term; the head comes first
    support: Ints
    head_size: Ints
    body_size: Ints
    pca_body_size: Ints

    def rows(self, chosen: Ints | Mask | slice) -> "Counted":
        return Counted(*(column[chosen] for column in self))

    @staticmethod
    def concatenate(parts: Sequence["Counted"]) -> "Counted":
        width = max(part.atoms.shape[1] for part in parts)
        padded = [part._replace(atoms=pad_atoms(part.atoms, width)) for part in parts]
        return Counted(*map(np.concatenate, zip(*padded, strict=True)))


def pad_atoms(atoms: Ints, width: int) -> Ints:
    if atoms.shape[1] == width:
        return atoms
    return np.pad(atoms, ((0, 0), (0, width - atoms.shape[1]), (0, 0)), constant_values=NO_ATOM)


def lengths(atoms: Ints) -> Ints:
    return (atoms[:, :, 1] != NO_ATOM).sum(axis=1)


def is_allowed(atoms: Ints) -> Mask:
    """As in AMIE, the head is not in the body, and no relation appears four times."""
    is_head = atoms[:, 1:] == atoms[:, :1]
    is_repeated = is_head[:, :, 0] & is_head[:, :, 1] & is_head[:, :, 2]
    return ~is_repeated.any(axis=1) & (is_head[:, :, 1].sum(axis=1) < 3)


def atoms_along(*steps: tuple[Any, Ints, Any]) -> Ints:
    """Atoms from (term, label, term) steps. An inverse label gives an atom that points back, a negative one none."""
    atoms = np.empty((len(steps[0][1]), len(steps), 3), np.int32)
    for position, (source, label, target) in enumerate(steps):
        inverse = (label & 1) == 1
        atoms[:, position, 0] = np.where(inverse, target, source)
        atoms[:, position, 1] = label >> 1
        atoms[:, position, 2] = np.where(inverse, source, target)
        atoms[label < 0, position] = NO_ATOM
    return atoms


class Rules(Result):
    """A list of `Rule`s, most confident first."""

    def __init__(self, counted: Counted, entities: Names, relations: Names) -> None:
        self.counted = counted
        self.entities = entities
        self.relations = relations

    def __len__(self) -> int:
        return len(self.counted.support)

    def __iter__(self) -> Iterator[Rule]:
        for start, stop in self.blocks():
            for record in self.records(start, stop):
                head, body = Atom(*record["head"]), tuple(Atom(*atom) for atom in record["body"])
                record.update(head=head, body=body)
                yield Rule(**record)

    def __getitem__(self, which: Any) -> Any:
        """One `Rule` for a number; `Rules` for a slice, a mask or an array of numbers."""
        if isinstance(which, int | np.integer):
            return next(iter(self[np.array([which])]))
        return Rules(self.counted.rows(which), self.entities, self.relations)

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        rules = self.counted.rows(slice(start, stop))
        measures = {
            "support": rules.support,
            "head_coverage": _ratio(rules.support, rules.head_size),
            "std_confidence": _ratio(rules.support, rules.body_size),
            "pca_confidence": _ratio(rules.support, rules.pca_body_size),
            "body_size": rules.body_size,
            "pca_body_size": rules.pca_body_size,
        }
        head, body = (self.spell(atoms, short=short) for atoms in (rules.atoms[:, :1], rules.atoms[:, 1:]))
        columns = [joined(body, " => ", head), *map(to_arrow, measures.values())]
        return pa.Table.from_arrays(columns, ["rule", *measures])

    def records(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        records, atoms = super().records(start, stop), self.counted.atoms[start:stop]
        for position in range(atoms.shape[1]):
            named = (names.to_pylist() for names in self.name_atoms(atoms[:, position]))
            present = (atoms[:, position, 1] != NO_ATOM).tolist()
            for record, is_present, *atom in zip(records, present, *named, strict=True):
                if position == 0:
                    record["head"], record["body"] = atom, []
                elif is_present:
                    record["body"].append(atom)
        return records

    def spell(self, atoms: Ints, *, short: bool = False) -> Strings:
        """Each row of atoms as a conjunction, such as `father(?a, ?c) & father(?c, ?b)`."""
        text = None
        for position in range(atoms.shape[1]):
            subject, relation, object_ = self.name_atoms(atoms[:, position], short=short)
            atom = joined(relation, "(", subject, ", ", object_, ")")
            present = to_arrow(atoms[:, position, 1] != NO_ATOM)
            text = atom if text is None else pc.if_else(present, joined(text, " & ", atom), text)
        return text

    def name_atoms(self, atoms: Ints, *, short: bool = False) -> tuple[Strings, Strings, Strings]:
        """The subjects, relations and objects of a column of atoms."""
        relations = self.relations.spell(np.maximum(atoms[:, 1], 0), short=short)
        return self._terms(atoms[:, 0], short), relations, self._terms(atoms[:, 2], short)

    def _terms(self, terms: Ints, short: bool) -> Strings:
        variables = take(strings(VARIABLES), np.maximum(~terms, 0))
        if (terms < 0).all():
            return variables
        return pc.if_else(to_arrow(terms < 0), variables, self.entities.spell(np.maximum(terms, 0), short=short))


def _ratio(part: Ints, whole: Ints) -> Ints:
    return part / np.maximum(whole, 1)
