"""What the names in a table's header say about its columns."""

import re
from collections.abc import Sequence

TERMS = ("subject", "relation", "object")
# Of two names for one role, the earlier one here wins.
_SPELLINGS = {
    "subject": "subject subj sub s head h source src from sourcename headentity entity1 e1 node1 sourcenode startnode"
    " subjectentity sourceentity actor1",
    "relation": "relation rel r predicate pred p property prop edge edgetype relationship relationtype"
    " relationshiptype metaedge event eventtype eventtext",
    "object": "object obj o tail t target dst to targetname tailentity entity2 e2 node2 targetnode endnode"
    " objectentity targetentity destination actor2",
    "time": "date eventdate datetime timestamp time eventtime ts when datum fecha step timestep day year",
    "start": "start begin since startdate starttime validfrom startyear startstep fromdate datefrom",
    "end": "end until enddate endtime validto validuntil endyear endstep todate dateto",
    "modifier": "modifier",
    "graph": "graph graphname context",
    "split": "split",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_RANKS = {spelling: rank for rank, spelling in enumerate(_ROLES)}
# These name a term only where no usual word does.
_STAND_INS = {
    "subject": ["startid", "entity", "item"],
    "relation": ["verb", "interaction", "action", "attribute", "link", "label", "type"],
    "object": ["endid", "value"],
}
ROLES = tuple(_SPELLINGS)


def squashed(name: str) -> str:
    """
    >>> squashed("Event_Date (UTC)")
    'eventdate'
    """
    return re.sub(r"(?<=\w) *[(\[][^()\[\]]*[)\]]$|[\W_]", "", name[:100].lower())


def named_columns(names: Sequence[str]) -> dict[str, int]:
    """The position of each role that the names give, even if a term is lacking."""
    words = list(map(squashed, names))
    stems = [word if word in _ROLES else re.sub(r"(id|name|label|uri|iri)$", "", word) for word in words]
    known = [
        position
        for position, stem in enumerate(stems)
        if stem in _ROLES and words[position] not in ("startid", "endid")
    ]
    positions: dict[str, int] = {}
    for position in sorted(known, key=lambda position: (_RANKS[stems[position]], words[position] not in _ROLES)):
        role: str | None = _ROLES[stems[position]]
        if role in positions and role in TERMS:  # Beside a subject and an object, these are times.
            role = {"t": "time", "from": "start", "to": "end"}.get(words[position])
        if role:
            positions.setdefault(role, position)
    for term, stand_ins in _STAND_INS.items():
        if stand_in := next((word for word in stand_ins if word in words), None):
            positions.setdefault(term, words.index(stand_in))
    if "time" in positions and "end" in positions:
        positions.setdefault("start", positions.pop("time"))
    if "time" in positions:
        positions |= _parts_of_time(words, words[positions["time"]])
    return positions


def whole_header(names: Sequence[str]) -> dict[str, int]:
    positions = named_columns(names)
    return positions if all(term in positions for term in TERMS) else {}


def is_placeholder(names: Sequence[str]) -> bool:
    """What pandas, R, Spark and Excel call columns that have no names.

    >>> is_placeholder(["", "0", "1", "2"]), is_placeholder(["V1", "V2", "V3"]), is_placeholder(["e1", "e2", "e3"])
    (True, True, False)
    """
    words = [squashed(name) for name in names if name]
    return len(words) >= 3 and any(
        words == [f"{stem}{first + number}" for number in range(len(words))]
        for stem, first in (("", 0), ("c", 0), ("column", 0), ("column", 1), ("col", 1), ("v", 1))
    )


def time_kind(name: str) -> str:
    """Whether a column's name says that its numbers are `years`, `steps` or `dates`."""
    word = squashed(name)
    return next((kind for kind in ("years", "steps", "dates") if kind[:-1] in word), "")


def _parts_of_time(words: list[str], chosen: str) -> dict[str, int]:
    """A time that is spread over several columns."""
    if chosen in ("day", "year") and {"year", "month"} <= set(words):
        roles = {"time": "year", "month": "month", "day": "day"}
        return {role: words.index(word) for role, word in roles.items() if word in words}
    return {"clock": words.index("time")} if chosen == "date" and "time" in words else {}
