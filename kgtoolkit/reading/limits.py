"""Limits far above real use. Past them a file is refused before it can take the machine's memory."""

from ..errors import InputError

LINE_BYTES = 16 << 20  # also the longest term that pyoxigraph reads
COLUMNS = 1000
EXPANSION = 250
EXPANSION_FROM = 32 << 20  # A small file may be as repetitive as it likes.
XML_ENTITY_BYTES = 1 << 20


def check_expansion(source: object, packed: int, unpacked: int, advice: str = "Unpack it first") -> None:
    if unpacked > max(EXPANSION_FROM, EXPANSION * packed):
        raise InputError(f"{source} expands to more than {EXPANSION} times its size. {advice}, if you trust it.")
