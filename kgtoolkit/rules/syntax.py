"""A rule as one line of text: in our syntax, AMIE's and AnyBURL's.

A name that a syntax would misread is written as a JSON string.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

import pyarrow.compute as pc

from ..arrays import Strings, matches, strings, to_arrow

VARIABLES = tuple(f"?{letter}" for letter in "abcdefghijklmnop")  # Other tools' rules have more than our four.


class Variable(NamedTuple):
    name: str


TextAtom = tuple[Variable | str, str, Variable | str]


class Syntax(NamedTuple):
    atom: tuple[str, ...]  # the parts of an atom; s, r and o stand for its names
    conjunction: str
    variables: tuple[str, ...]
    unsafe_relation: str  # regular expressions
    unsafe_constant: str


_UNSAFE = r'^$|^["? ]| $|[\x00-\x1f]|(^| )(&|=>|<=)( |$)'
OURS = Syntax(
    ("r", "(", "s", ", ", "o", ")"), " & ", VARIABLES, _UNSAFE + r"|\(|^[=+@'-]", _UNSAFE + r"|, |,\?|\) *(&|=>)"
)
AMIE = Syntax(("s", "  ", "r", "  ", "o"), "  ", VARIABLES, _UNSAFE + "|  ", _UNSAFE + "|  ")
ANYBURL = Syntax(
    ("r", "(", "s", ",", "o", ")"),
    ", ",
    tuple("XYABCDEFGHIJKLMN"),
    _UNSAFE + r"|\(|, ",
    _UNSAFE + "|, |^[A-Z](,|$)|,[A-Z]$|^me_myself_i$",
)

_LONGEST_RULE = 20_000
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
# The groups are atomic, and blanks are taken possessively, so that a broken rule fails in linear time.
_END = r"(?<! ) *+\) *+(?:&|=>|$)"
_OUR_ATOM = re.compile(
    rf" *+(?>({_QUOTED}|[^(]+?)(?<! ) *+\() *+(?>({_QUOTED}|\?\w+|.+?(?=, |,\?))(?= *+,)) *+, *+"
    rf"({_QUOTED}|\?\w+|[^?].*?)(?={_END}) *+\) *+(&|=>|$)"
)
_AMIE_TERM = re.compile(rf"{_QUOTED}(?=  |$)|[^ ]+(?: [^ ]+)*")
_ANYBURL_ATOM = re.compile(rf"({_QUOTED}|[^(]+)\((?:([A-Z]), ?({_QUOTED}|.+?)|({_QUOTED}|.+?), ?([A-Z]))\)(, | <= ?|$)")


def quoted(names: Strings, unsafe: str) -> Strings:
    is_unsafe = matches(names, unsafe)
    if not is_unsafe.any():
        return names
    texts = names.filter(to_arrow(is_unsafe)).to_pylist()
    replacements = strings(json.dumps(text, ensure_ascii=False) for text in texts)
    return pc.replace_with_mask(names, to_arrow(is_unsafe), replacements)


def parse_rule(text: str) -> list[TextAtom]:
    """The head and then the body, from any of the syntaxes. Raises ValueError for anything else.

    >>> parse_rule("p(?b, ?a) => q(?a, ?b)") == parse_rule("?b  p  ?a   => ?a  q  ?b")
    True
    """
    text = text.strip(" ")
    if len(text) > _LONGEST_RULE:
        raise ValueError(f"a rule can have at most {_LONGEST_RULE:,} characters")
    parsers: list[Callable[[str], list[TextAtom] | None]] = [_parse_ours, _parse_anyburl, _parse_amie]
    for spelling in dict.fromkeys((text, text.replace("\u00a0", " "))):  # Web pages hold no-break spaces.
        for parse in parsers:
            if atoms := parse(spelling):
                return atoms
    if "] => " in text:
        raise ValueError("this is a temporal rule, which only link-predict and forecast can use")
    raise ValueError(
        f"{text[:80]!r} is no rule such as p(?a, ?c) & q(?c, ?b) => r(?a, ?b), nor one of AMIE's or AnyBURL's"
    )


def _atoms(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]]:
    """The groups of matches that follow each other to the end of the text, or else none."""
    found, position = [], 0
    while position < len(text) and (match := pattern.match(text, position)):
        found.append(match.groups())
        position = match.end()
    return found if position == len(text) else []


def _parse_ours(text: str) -> list[TextAtom] | None:
    found = _atoms(_OUR_ATOM, text) if text.endswith(")") and "=>" in text else []
    if [atom[3] for atom in found] != ["&"] * (len(found) - 2) + ["=>", ""]:
        return None
    atoms = [(_term(subject), _name(relation), _term(object_)) for relation, subject, object_, _ in found]
    return [atoms[-1], *atoms[:-1]] if all(Variable in map(type, atom) for atom in atoms) else None


def _parse_amie(text: str) -> list[TextAtom] | None:
    for terms in (_AMIE_TERM.findall(text.replace("  => ", "  =>  ")), text.split()):
        if len(terms) % 3 == 1 and len(terms) > 1 and terms[-4] == "=>":
            terms = terms[-3:] + terms[:-4]
            return [(_term(terms[n]), _name(terms[n + 1]), _term(terms[n + 2])) for n in range(0, len(terms), 3)]
    return None


def _parse_anyburl(text: str) -> list[TextAtom] | None:
    found = _atoms(_ANYBURL_ATOM, text) if " <=" in text else []
    if not found or found[0][-1].strip() != "<=" or any("<=" in atom[-1] for atom in found[1:]):
        return None
    atoms = []
    for relation, *terms, _ in found:
        subject, object_ = terms[:2] if terms[0] else terms[2:]
        if "me_myself_i" in (subject, object_):  # AnyBURL's word for the atom's other end
            subject = object_ = subject if object_ == "me_myself_i" else object_
        atoms.append((_anyburl_term(subject), _name(relation), _anyburl_term(object_)))
    return atoms


def _name(text: str) -> str:
    if text[0] != '"' or not re.fullmatch(_QUOTED, text):
        return text
    try:
        return str(json.loads(text).encode().decode())  # Half a surrogate pair is no text.
    except ValueError:
        raise ValueError(f"the name {text[:80]} is in quotes, but no JSON string") from None


def _term(text: str) -> Variable | str:
    return Variable(text) if text[0] == "?" else _name(text)


def _anyburl_term(text: str) -> Variable | str:
    return Variable(text) if len(text) == 1 and "A" <= text <= "Z" else _name(text)
