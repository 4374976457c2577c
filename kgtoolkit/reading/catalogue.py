"""Public data sets by name: under KGTOOL_DATA, else in the user's cache, else downloaded into it."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..files import user_path
from ..progress import note
from ..store.graph import SPLITS


@dataclass(frozen=True)
class Download:
    """Where a data set's files are. The address holds `{split}`."""

    address: str
    checksums: tuple[str, str, str]  # SHA-256 of the train, valid and test files


_MMKB = "https://raw.githubusercontent.com/nle-ml/mmkb/master/TemporalKGs"
CATALOGUE = {
    "icews14": Download(
        _MMKB + "/icews14/icews_2014_{split}.txt",
        (
            "a6c7922dcbe406b3e292a313b4eab191e2399c3bc4810f662bb4363043a93df6",
            "23dfa5cd6f3bb5421efcc30fc03bed0e8de4c2cf251d1765ff722d6f8b15dbe3",
            "50d53602409a3dbaca2f13d9c7e30bf7311d8c1868fac890dc0c2836118b4cb4",
        ),
    ),
    "icews05-15": Download(
        _MMKB + "/icews05-15/icews_2005-2015_{split}.txt",
        (
            "b736c7827497da10e0c51befdb0b5797f957d3bc264fa125543f729b22cd321d",
            "404516f2da966c563ab6d81f1355ec5c67a9aa77c111bf712429e65136162b23",
            "d034cd94ace08279639526cbe2ce34829562941ddd1301e6afa9e0ffa7a5b160",
        ),
    ),
}


def find_data_set(name: str) -> Path | None:
    """The folder of the data set, or None if nothing goes by that name in any letter case."""
    root = os.environ.get("KGTOOL_DATA")
    if root and (folder := _find_folder(user_path(root), name)):
        return folder
    listed = name.lower()
    return _fetch(listed, CATALOGUE[listed]) if listed in CATALOGUE else None


def _find_folder(root: Path, name: str) -> Path | None:
    """A folder in `root` or one level below. Its name as typed counts first, then in lower case, then in any."""
    folders = [*sorted(root.glob("*/")), *sorted(root.glob("*/*/"))]
    by_spelling: dict[str, Path] = {}
    for folder in folders:
        if folder.name.casefold() == name.casefold():
            by_spelling.setdefault(folder.name, folder)
    for spelling in (name, name.lower()):
        if spelling in by_spelling:
            return by_spelling[spelling]
    if len(by_spelling) > 1:
        listed = " or ".join(map(str, by_spelling.values()))
        raise InputError(f"{name!r} could be {listed}. Type the name in the folder's own letter case.")
    return next(iter(by_spelling.values()), None)


def _fetch(name: str, download: Download) -> Path:
    import pooch

    folder = user_path(os.environ.get("KGTOOL_CACHE") or pooch.os_cache("kgtoolkit")) / name
    pooch.get_logger().setLevel("ERROR")
    for split, checksum in zip(SPLITS, download.checksums, strict=True):
        address, file = download.address.format(split=split), f"{split}.txt"
        if not (folder / file).exists():
            note(f"Downloading {address} into {folder}.")
        try:
            pooch.retrieve(address, f"sha256:{checksum}", fname=file, path=folder)
        except ValueError as error:
            raise InputError(f"{address} does not have the expected checksum, so it was not kept.") from error
        except OSError as error:
            raise InputError(
                f"Cannot download {address} into {folder} ({type(error).__name__}). Without a network, put the "
                f"files into a folder {name}/ and set KGTOOL_DATA to the folder above it."
            ) from error
    return folder
