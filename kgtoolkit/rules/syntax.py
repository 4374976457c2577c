"""A rule as one line of text: in our syntax, AMIE's and AnyBURL's.

A name that a syntax would misread is written as a JSON string.
"""

import json
import re
from collections import Counter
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


# Brackets in pairs, as in Paris_(Texas), up to three deep. pyarrow's regular expressions read these too.
_BRACKETED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_BALANCED = rf"(?:[^()]|{_BRACKETED})"  # one piece of a text whose brackets pair up
_UNBALANCED = rf"^{_BALANCED}*\)|\({_BALANCED}*$"

_UNSAFE = r'^$|^["? ]| $|[\x00-\x1f]|(^| )(&|=>|<=)( |$)'
OURS = Syntax(
    ("r", "(", "s", ", ", "o", ")"),
    " & ",
    VARIABLES,
    _UNSAFE + r"|\(|^[=+@'-]",
    _UNSAFE + rf"|, |,\?|\) *(&|=>)|{_UNBALANCED}",
)
AMIE = Syntax(("s", "  ", "r", "  ", "o"), "  ", VARIABLES, _UNSAFE + "|  ", _UNSAFE + "|  ")
ANYBURL = Syntax(
    ("r", "(", "s", ",", "o", ")"),
    ", ",
    tuple("XYABCDEFGHIJKLMN"),
    _UNSAFE + r"|\(|, ",
    _UNSAFE + f"|, |^[A-Z] *(,|$)|,[A-Z]$|^me_myself_i$|{_UNBALANCED}",
)

_LONGEST_RULE = 20_000
_MOST_BRACKETS = 8  # pairs in a relation's name; a bound lets a broken rule fail in linear time
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_AMIE_TERM = re.compile(rf"{_QUOTED}(?=  |$)|[^ ]+(?: [^ ]+)*")


class _WrittenAtom(NamedTuple):
    """The parts of `relation(subject, object)` as they are written, and what joins it to the next atom."""

    relation: str
    subject: str
    object: str
    separator: str


def _atom_patterns(variable: str, separator: str) -> list[re.Pattern[str]]:
    """The readings of `relation(subject, object)`, likeliest first.

    Any name may hold brackets and commas. What shows the atom's own is that one of its ends is a variable.
    """
    variable = rf" *+{variable} *+"
    quoted_name = rf" *+{_QUOTED} *+"
    # As in Aid_(other): brackets that do not hold an atom's ends.
    qualifier = rf"\((?!{variable},|{quoted_name},)(?:(?!,{variable}\))[^()]|{_BRACKETED})*+\)"
    relation = rf"{quoted_name}|(?!{quoted_name}\()[^(]++(?:{qualifier}[^()]*+){{0,{_MOST_BRACKETS}}}"
    unclosed_relation = rf'(?:(?!\({variable},)[^)"])+?'  # with a bracket that never closes

    def ends(piece: str) -> str:
        """A variable and, before or after it, another term made of such pieces."""
        constant = rf"{quoted_name}|{piece}+?"
        return rf"({variable}),({constant})|({constant}),({variable})"

    readings = [
        (relation, ends(_BALANCED)),
        (unclosed_relation, rf"({variable}),({variable})"),
        (relation, ends(".")),  # The constant has a stray bracket.
    ]
    return [re.compile(rf"({name})\((?:{terms})\)({separator})") for name, terms in readings]


_OUR_ATOM = _atom_patterns(r"\?\w++", r" *+(?:&|=>|$)")
_ANYBURL_ATOM = _atom_patterns("[A-Z]", r", | <= ?|$")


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


def _atoms(readings: list[re.Pattern[str]], text: str) -> list[_WrittenAtom]:
    """Atoms that follow each other to the end of the text, or else none."""
    atoms = []
    position = 0
    while position < len(text):
        match = next(filter(None, (reading.match(text, position) for reading in readings)), None)
        if match is None:
            return []
        atom = _WrittenAtom(*(part.strip(" ") for part in match.groups() if part is not None))
        if not (atom.relation and atom.subject and atom.object):
            return []
        atoms.append(atom)
        position = match.end()
    return atoms


def _parse_ours(text: str) -> list[TextAtom] | None:
    found = _atoms(_OUR_ATOM, text) if text.endswith(")") and "=>" in text else []
    if [atom.separator for atom in found] != ["&"] * (len(found) - 2) + ["=>", ""]:
        return None
    if not all(_is_one_term(atom.subject) and _is_one_term(atom.object) for atom in found):
        return None
    *body, head = ((_term(atom.subject), _name(atom.relation), _term(atom.object)) for atom in found)
    return [head, *body]


def _is_one_term(text: str) -> bool:
    """A variable, a name in quotes, or a name with no variable in it, which would show a missing `&` or bracket."""
    return bool(re.fullmatch(rf"\?\w+|{_QUOTED}", text)) or not re.search(r"^\?|, *+\?", text)


def _parse_amie(text: str) -> list[TextAtom] | None:
    for terms in (_AMIE_TERM.findall(text.replace("  => ", "  =>  ")), text.split()):
        if len(terms) % 3 == 1 and len(terms) > 1 and terms[-4] == "=>":
            terms = terms[-3:] + terms[:-4]
            return [(_term(terms[n]), _name(terms[n + 1]), _term(terms[n + 2])) for n in range(0, len(terms), 3)]
    return None


def _parse_anyburl(text: str) -> list[TextAtom] | None:
    found = _atoms(_ANYBURL_ATOM, text) if " <=" in text else []
    if not found or found[0].separator != "<=" or any(atom.separator == "<=" for atom in found[1:]):
        return None
    uses = Counter(term for atom in found for term in (atom.subject, atom.object))
    atoms = []
    for relation, subject, object_, _ in found:
        # In actedIn(I,_Robot,Y) either end could be the variable. It is the one that other atoms have too.
        constant, _, last = f"{subject},{object_}".rpartition(",")
        if last != object_ and uses[subject] == 1 and uses[last] and isinstance(_anyburl_term(last), Variable):
            subject, object_ = constant, last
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
