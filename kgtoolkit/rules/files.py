"""Rule files: ours as a table, JSON or JSON Lines, AMIE's, AnyBURL's, and plain lists of rules."""

import os
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import as_bytes, expand_ranges, joined, strings, take
from ..errors import JobError
from ..files import PathLike, user_path
from ..progress import counted, note
from ..reading.parts import BadLines, ReadOptions
from ..reading.rule_rows import AMIE_COLUMNS, ANYBURL_COLUMNS, Record, rule_records
from ..reading.streams import reading
from ..store.names import Names, Prefixes, unify_sorted
from .listing import Rule, Rules
from .rule import NO_ATOM, UNKNOWN, A, B, C, Counted, judged_labels, renamed
from .syntax import AMIE, ANYBURL, VARIABLES, TextAtom, Variable, parse_rule

_AMIE_HEADER = (
    "Rule\tHead Coverage\tStandard Confidence\tPca Confidence\tSupport\tBody Size\tPca Body Size\tFunctional Variable\n"
)
_MOST_ATOMS = 32


def load_rules(path: PathLike, *, encoding: str = "utf-8", skip_bad_lines: bool = False) -> Rules:
    """The rules of a file, in its order. Its format shows in its content."""
    path = user_path(path)
    bad_lines = BadLines(skip_bad_lines)
    with reading(path, "--rules-encoding (--encoding is the graph's)"):
        rules = _rules_of(rule_records(path, ReadOptions(encoding=encoding).encoding, bad_lines), bad_lines)
    if bad_lines.count:
        note(f"Skipped {counted(bad_lines.count, 'bad rule')}. The first: {bad_lines.first}.")
    return rules


def as_rules(rules: Any) -> Rules:
    """From `Rules`, a file, or a list of `Rule`s or of their texts."""
    if type(rules) is Rules:
        return rules
    if isinstance(rules, str | os.PathLike):
        return load_rules(rules)
    if hasattr(rules, "columns"):
        rules = rules.to_dict("records")
    elif isinstance(rules, Rule):
        rules = [rules]
    cells = ({"rule": rule} if isinstance(rule, str) else getattr(rule, "__dict__", rule) for rule in rules)
    return _rules_of(((f"Rule {number}", row) for number, row in enumerate(cells, start=1)), BadLines(skip=False))


def rule_file(rules: Rules, format_: str) -> Iterator[bytes]:
    """In the format `amie` or `anyburl`."""
    if rules.functional_labels is None:
        raise JobError("Only mined or rescored rules have all the measures of another tool's rule file.")
    if format_ == "amie":
        yield _AMIE_HEADER.encode()
    speller = rules.speller(AMIE if format_ == "amie" else ANYBURL)
    for start, stop in rules.blocks():
        table, atoms = rules.table(start, stop), rules.counted.atoms[start:stop]
        cells = {name: table[name].combine_chunks().cast(pa.large_string()) for name in table.column_names}
        head, body = speller.conjunctions(atoms[:, :1]), speller.conjunctions(atoms[:, 1:])
        if format_ == "amie":
            judged = judged_labels(atoms, rules.functional_labels)
            cells["rule"] = joined(body, "   => ", head)
            columns = [*(cells[name] for name in AMIE_COLUMNS), take(strings(VARIABLES), judged & 1)]
        else:
            cells["rule"] = joined(head, " <= ", body)
            columns = [cells[name] for name in ANYBURL_COLUMNS]
        yield as_bytes(joined(joined(*columns, separator="\t"), "\n"))


def _rules_of(records: Iterable[Record], bad_lines: BadLines) -> Rules:
    entities: dict[str, int] = {}
    relations: dict[str, int] = {}
    terms, sizes, measures, empty = array("i"), array("q"), array("q"), 0
    for place, cells in records:
        try:
            atoms, counts = parse_rule(cells["rule"]), _measures(cells)
            variables = _variables(atoms)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            bad_lines.report(place, str(error) if isinstance(error, ValueError) else "found no rule")
            continue
        if len(atoms) == 1:
            empty += 1
            continue
        for subject, relation, object_ in atoms:
            ends = [
                variables[t] if isinstance(t, Variable) else entities.setdefault(t, len(entities))
                for t in (subject, object_)
            ]
            terms.extend((ends[0], relations.setdefault(relation, len(relations)), ends[1]))
        sizes.append(len(atoms))
        measures.extend(counts)
    if empty:
        note(f"Left out {counted(empty, 'rule')} with an empty body.")
    rule, position = expand_ranges(np.zeros(len(sizes), np.int64), np.array(sizes, np.int64))
    table = np.full((len(sizes), max(sizes, default=2), 3), NO_ATOM, np.int32)
    table[rule, position] = np.array(terms, np.int32).reshape(-1, 3)
    (entity_texts, entity_ids), (relation_texts, relation_ids) = (
        unify_sorted([strings(n)]) for n in (entities, relations)
    )
    prefixes = Prefixes().covering(relations)
    found = Counted(renamed(table, entity_ids[0], relation_ids[0]), *np.array(measures, np.int64).reshape(-1, 4).T)
    return Rules(found, Names("entity", entity_texts, prefixes), Names("relation", relation_texts, prefixes))


def _variables(atoms: list[TextAtom]) -> dict[Any, int]:
    """The head's are ?a and ?b, by their position. The others follow as they appear."""
    (subject, _, object_), *body = atoms
    variables = {term: number for term, number in ((object_, B), (subject, A)) if isinstance(term, Variable)}
    used = [term for atom in body for term in atom if isinstance(term, Variable)]
    if body and (not variables or not variables.keys() <= set(used)):
        raise ValueError("the head needs a variable, and each of its variables must be in the body")
    further = dict.fromkeys(term for term in used if term not in variables)
    if len(further) > len(VARIABLES) - 2 or len(atoms) > _MOST_ATOMS:
        raise ValueError(f"a rule can have at most {_MOST_ATOMS} atoms and {len(VARIABLES)} variables")
    return variables | {term: C - number for number, term in enumerate(further)}


def _measures(cells: Mapping[str, Any]) -> tuple[int, int, int, int]:
    """Support, head size, body size and PCA body size. AMIE writes a negative number for one that it skipped."""

    support, coverage, body, pca_body = (
        _number(name, cells.get(name)) for name in ("support", "head_coverage", "body_size", "pca_body_size")
    )
    body, pca_body = (size if size >= support else UNKNOWN for size in (body, pca_body))
    return (
        int(support),
        round(support / coverage) if min(support, coverage) > 0 and support < coverage * 2**62 else UNKNOWN,
        int(body),
        int(pca_body),
    )


def _number(name: str, cell: Any) -> float:
    """A share or a count, in any of the ways that spreadsheets write them."""
    text, is_share = str(cell).strip(), name == "head_coverage"
    if text.isdecimal() and len(text) < 16:
        return int(text)
    if text.lower() in ("", "none", "nan"):
        return UNKNOWN
    if not is_share and re.fullmatch(r"[1-9][0-9]{0,2}([,.'\s][0-9]{3})+", text):
        if re.fullmatch(r"[0-9]+\.000", text):
            raise ValueError(f"the {name} is {text!r}, where the point may set off decimals or thousands")
        text = re.sub("[^0-9]", "", text)
    try:
        value = float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"the {name} is {text!r}, not a number") from None
    if not abs(value) < 2**62 or not (is_share or value.is_integer()):
        raise ValueError(f"the {name} is {text!r}, not a {'share' if is_share else 'count'}")
    return max(value, UNKNOWN)
