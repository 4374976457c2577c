"""Names in tables that look alike. Only those that Unicode holds to be the same text are joined."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Strings, matches, strings, take, to_arrow
from ..progress import counted, note
from .parts import Column, Part


def join_spellings(parts: list[Part]) -> None:
    """An accent can be a character of its own, as on macOS. A name that is spelled both ways is one name."""
    for roles in (("subject", "object"), ("relation",)):
        slots = [(part, role) for part in parts for role in roles]
        if not slots:
            return
        texts = pa.concat_arrays([getattr(part, role).texts for part, role in slots])
        accented = texts.filter(pc.invert(pc.string_is_ascii(texts)))
        names = _without_terms(accented.filter(to_arrow(matches(accented, r"[\pM\x{1100}-\x{11ff}]"))))
        composed = {name: whole for name in names if (whole := unicodedata.normalize("NFC", name)) != name}
        present = set(accented.to_pylist()) if composed else set()
        if twins := {name: whole for name, whole in composed.items() if whole in present}:
            note(f"Joined the two Unicode spellings of {counted(len(twins), 'name')}, such as {min(twins.values())}.")
            for part, role in slots:
                column = getattr(part, role)
                replaced = strings(twins.values()).take(pc.index_in(column.texts, strings(twins)))
                setattr(part, role, Column(pc.coalesce(replaced, column.texts), column.codes))


def note_look_alikes(parts: list[Part]) -> None:
    """`7` and `7.0` stay two names, and so do `knows` and `Knows`, though each pair may have been meant as one."""
    for texts in (column.texts for part in parts for column in (part.subject, part.object)):
        if (is_respelled := matches(texts, r"^[0-9]+\.0$|^[0-9](\.[0-9]+)?E\+[0-9]+$")).any():
            name = texts[int(is_respelled.argmax())].as_py()
            note(f"{name!r} is read as a name, as typed. If it is an id, a spreadsheet may have changed it.")
            break
    seen: dict[str, str] = {}
    for name in (name for part in parts for name in _without_terms(part.relation.texts)):
        word = re.sub(r"(?<=\w)\.$", "", " ".join(unicodedata.normalize("NFKC", name).casefold().split()))
        if seen.setdefault(word, name) != name:
            note(f"The relations {seen[word]!r} and {name!r} differ only in their spelling. They stay apart.")
            return


def _without_terms(texts: Strings) -> list[str]:
    """IRIs and literals are compared character by character."""
    return list(take(texts, (~matches(texts, '^"|://')).nonzero()[0]).to_pylist())
