"""Why a pair may be one, and why not: shared rules, example facts and plain sentences."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Floats, Ints, places_in_groups, to_arrow
from ..progress import counted
from ..results import Result, table_of
from ..store.names import Prefixes
from .candidates import entries
from .definitions import Definitions
from .measures import cosine, likeness, meeting
from .usage import Usage, shares_of
from .wording import Wording

_RULES, _EXAMPLES, _VALUES, _LONGEST = 3, 3, 3, 120
_ENDS = ("subjects", "objects")
_ALIKE = 0.5  # the similarity from which it speaks for a pair
_UNLIKE = 0.2  # and below which against
_TELLING_GAP = 0.15  # between the shares that have a trait, from which it speaks against a pair

Record = dict[str, Any]


class RuleComparison(Result):
    """Rule bodies with their measures under two heads. A measure is missing where that head lacks the rule."""

    def __init__(self, definitions: Definitions, rules_a: Ints, rules_b: Ints) -> None:
        self._rules = definitions.rules
        self._rows = {"a": rules_a, "b": rules_b}

    def __len__(self) -> int:
        return len(self._rows["a"])

    def table(self, start: int = 0, stop: int | None = None, *, short: bool = False) -> pa.Table:
        rows, counts = {side: ids[start:stop] for side, ids in self._rows.items()}, self._rules.counted
        spelled = np.where(rows["a"] >= 0, rows["a"], rows["b"])
        columns = {
            "body": self._rules.speller(short=short).conjunctions(counts.atoms[spelled, 1:]),
            "shared": to_arrow(np.minimum(*rows.values()) >= 0),
        }
        for side, ids in rows.items():
            support = counts.support[ids]
            for name, values in (
                ("support", support),
                ("head_coverage", support / counts.head_size[ids]),
                ("confidence", support / counts.body_size[ids]),
            ):
                columns[f"{name}_{side}"] = to_arrow(values, missing=ids < 0)
        return table_of(columns)


class Witness:
    """Gives the evidence for pairs of labels, A and B. With `short`, names are as tables show them."""

    def __init__(self, usage: Usage, wording: Wording, *, short: bool) -> None:
        self._usage, self._wording, self._short = usage, wording, short
        self._term, self._shown = cache(self._name), cache(lambda term: self._name(term, short=True))

    def records(self, first: Ints, second: Ints) -> list[Record]:
        usage = self._usage
        (met, rows), names = meeting(usage, first, second), self._wording.similarity(first >> 1, second >> 1)
        columns = {
            "shared_subjects": met.sources.astype(int),
            "agreeing_subjects": met.agreeing.astype(int),
            "common_facts": met.facts.astype(int),
            "name_similarity": names.round(3),
        }
        remarks = []
        for turn, end in enumerate(_ENDS):
            sums = {name: likeness(p, first ^ turn, second ^ turn, usage.threads) for name, p in usage.contexts.items()}
            columns[f"{end[:-1]}_similarity"] = np.mean([cosine(view) for view in sums.values()], axis=0).round(3)
            remarks += self._differences(sums, first ^ turn, second ^ turn, end)
        records: list[Record] = [
            {"evidence": [], "examples_a": [], "examples_b": []} | dict(zip(columns, row, strict=True))
            for row in zip(*(column.tolist() for column in columns.values()), strict=True)
        ]
        for side, labels in (("a", first), ("b", second)):
            for number, *ends in zip(*(ids.tolist() for ids in usage.examples(labels >> 1, _EXAMPLES)), strict=True):
                records[number][f"examples_{side}"].append([self._term(term) for term in ends])
        remarks += self._rules(records, first, second)
        for record, a, b, found in zip(records, first.tolist(), second.tolist(), rows.tolist(), strict=True):
            record["supporting"] = list(self._supporting(record, a, b, found[0]))
            record["against"] = list(self._against(record, a, b, *found[2:]))
        for number, remark in remarks:
            records[number]["against"].append(remark)
        return records

    def _supporting(self, record: Record, a: int, b: int, row: int) -> Iterator[str]:
        is_inverse = bool(b & 1)
        if agreeing := record["agreeing_subjects"]:
            subject = self._shown(self._usage.edges.sources[row])
            yield f"They agree on {agreeing:,} of {_shared_subjects(record, is_inverse)}, such as {subject}."
            common, sizes = record["common_facts"], self._usage.sizes
            facts = counted(common, "fact") + (" with B read backwards" if is_inverse else "")
            yield f"They share {facts}: {common / sizes[a]:.0%} of A's and {common / sizes[b]:.0%} of B's."
        if (similarity := record["name_similarity"]) >= _ALIKE:
            yield f"Their names are alike ({similarity:.2f})."
        for ends, similarity in _compared_ends(record, is_inverse):
            if similarity >= _ALIKE:
                yield f"{ends} are alike ({similarity:.2f})."

    def _against(self, record: Record, a: int, b: int, row_a: int, row_b: int) -> Iterator[str]:
        is_inverse = bool(b & 1)
        if clashing := record["shared_subjects"] - record["agreeing_subjects"]:
            clash = self._inverse_clash(a, row_a, row_b) if is_inverse else self._clash(a, b, row_a)
            yield f"They clash on {clashing:,} of {_shared_subjects(record, is_inverse)}. {clash}"
        elif not record["shared_subjects"]:
            nobody = "No subject of A is an object of B" if is_inverse else "No subject has both"
            yield f"{nobody}, so no fact confirms the pair."
        for ends, similarity in _compared_ends(record, is_inverse):
            if similarity < _UNLIKE:
                yield f"{ends} have little in common ({similarity:.2f})."

    def _clash(self, a: int, b: int, row_a: int) -> str:
        subject = self._usage.edges.sources[row_a]
        values_a, values_b = (self._listed(self._usage.stated_objects(subject, label >> 1)) for label in (a, b))
        return f"For {self._shown(subject)}, A gives {values_a} and B gives {values_b}."

    def _inverse_clash(self, a: int, row_a: int, row_b: int) -> str:
        """The entity is a subject of A's facts and the object of B's."""
        edges = self._usage.edges
        entity = edges.sources[row_a]
        objects_a = self._listed(self._usage.stated_objects(entity, a >> 1))
        subjects_b = self._listed(edges.targets[edges.first_target[row_b] : edges.last_target[row_b]])
        return f"For {self._shown(entity)}, A gives {objects_a}. For {subjects_b}, B gives {self._shown(entity)}."

    def _listed(self, terms: Ints) -> str:
        more = f" and {len(terms) - _VALUES} more" if len(terms) > _VALUES else ""
        return ", ".join(map(self._shown, terms[:_VALUES].tolist())) + more

    def _differences(self, sums: dict[str, Any], first: Ints, second: Ints, end: str) -> list[tuple[int, str]]:
        """For each pair, the trait that most sets its subjects, or its objects, apart."""
        options = [(view, side) for view in sums for side in "xy"]
        excess = np.array([getattr(sums[view], f"{side}_excess") for view, side in options])
        remarks = []
        for option, (view, side) in enumerate(options):
            pairs = np.flatnonzero((excess.argmax(axis=0) == option) & (excess[option] > _TELLING_GAP))
            traits = getattr(sums[view], f"{side}_trait")[pairs].astype(int)
            shares_a, shares_b = (self._shares(view, labels[pairs], traits) for labels in (first, second))
            is_telling = np.abs(shares_a - shares_b) > _TELLING_GAP
            found = (column[is_telling].tolist() for column in (pairs, traits, shares_a, shares_b))
            for number, trait, a, b in zip(*found, strict=True):
                end_b = _ENDS[second[number] & 1]
                of_b = "of B's" if end_b == end else f"of B's {end_b}"
                remark = f"Of A's {end}, {_percent(a)} {self._trait(view, trait)}; {of_b}, {_percent(b)}."
                remarks.append((number, remark))
        return remarks

    def _first_value_trait(self, view: str) -> int:
        """Traits of values come after a view's labels or terms."""
        return len(self._usage.sizes) if view == "roles" else self._usage.index.entity_count

    def _shares(self, view: str, labels: Ints, traits: Ints) -> Floats:
        """Of each label's sources, those with a trait. For a trait of values that is estimated."""
        shares = entries(shares_of(self._usage.contexts[view]), labels, traits).astype(float)
        is_exact = traits < self._first_value_trait(view)
        if is_exact.any():
            shares[is_exact] = self._usage.exact_shares(view, labels[is_exact], traits[is_exact])
        return shares

    def _trait(self, view: str, trait: int) -> str:
        relations = self._usage.graph.relations
        if trait >= self._first_value_trait(view):
            return "are values of one form or range, in a sample of the facts"
        if view == "roles":
            return f"are {_ENDS[trait & 1]} of {relations.show(relations[trait >> 1])}"
        return f"are linked to {self._shown(trait)}"

    def _rules(self, records: list[Record], first: Ints, second: Ints) -> list[tuple[int, str]]:
        """Adds the best shared rules, and returns remarks on strong rules that only one side has."""
        definitions, remarks = self._usage.definitions, []
        speller, atoms = definitions.rules.speller(short=True), definitions.rules.counted.atoms
        for sides, one, other in (("AB", first, second), ("BA", second, first)):
            pair, own, twin = definitions.matched(one, other)
            if sides == "AB":
                best = _first_few(pair, np.flatnonzero(twin >= 0), _RULES)
                rules = RuleComparison(definitions, own[best], twin[best]).table(short=self._short).to_pylist()
                for number, rule in zip(pair[best].tolist(), rules, strict=True):
                    records[number]["evidence"].append(rule)
            lone = np.flatnonzero((twin < 0) & (definitions.coverage[own] >= 0.2))
            ends = np.stack([one, other], axis=1)[pair[lone]] >> 1
            lone = _first_few(pair, lone[~(atoms[own[lone], 1:, 1, None] == ends[:, None]).any(axis=(1, 2))], 1)
            bodies, coverages = speller.conjunctions(atoms[own[lone], 1:]).to_pylist(), definitions.coverage[own[lone]]
            for number, body, coverage in zip(pair[lone].tolist(), bodies, coverages.tolist(), strict=True):
                lacking = f"{sides[1]} read backwards" if second[number] & 1 else sides[1]
                remark = f"{body} covers {coverage:.0%} of {sides[0]}'s facts, but is no rule for {lacking}."
                remarks.append((number, remark))
        return remarks

    def _name(self, term: int, *, short: bool = False) -> str:
        entities, literals = self._usage.graph.entities, self._usage.graph.literals
        if term < len(entities):
            return entities.show(entities[term]) if short or self._short else entities[term]
        literal = literals[term - len(entities)]
        if not (short or self._short):
            return literal
        text, _, datatype = literal.rpartition("^^<") if literal.endswith(">") else (literal, "", "")
        text = text if len(text) <= _LONGEST else f'{text[:_LONGEST]}..."'
        return f"{text}^^{Prefixes().shorten(datatype[:-1])}" if datatype else text


def _percent(share: float) -> str:
    return "hardly any" if round(100 * share) == 0 else f"{share:.0%}"


def _shared_subjects(record: Record, is_inverse: bool) -> str:
    if is_inverse:
        return counted(
            record["shared_subjects"], "subject of A that is an object of B", "subjects of A that are objects of B"
        )
    return counted(record["shared_subjects"], "shared subject")


def _compared_ends(record: Record, is_inverse: bool) -> Iterator[tuple[str, float]]:
    """What is compared with A's subjects and with A's objects, in words, and how alike it is."""
    for end, other in (("subject", "object"), ("object", "subject")):
        yield f"A's {end}s and B's {other}s" if is_inverse else f"Their {end}s", record[f"{end}_similarity"]


def _first_few(pair: Ints, rows: Ints, count: int) -> Ints:
    return rows[places_in_groups(pair[rows]) < count]
