"""The saved model: a folder with `model.json` and one safetensors file. Nothing in it is code.

The tensors get a new file, and `model.json`, which names that file, is replaced last. So at every
moment the folder holds one whole model.
"""

import dataclasses
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from ..arrays import strings
from ..embed.checkpoints import CHECKPOINTS, save_tensors
from ..errors import InputError, JobError
from ..files import replacing
from ..store.events import Events, Vocabulary
from ..store.names import Names, Prefixes
from ..store.timeline import Precision, Steps
from .embedding import Embedding
from .slots import SLOTS

if TYPE_CHECKING:
    from .ensemble import Ensemble

FORMAT, FORMAT_VERSION = "kgtoolkit-model", 2
_READABLE_VERSIONS = (1, 2)  # The second adds the combined method, temporal rules and a checksum.
_SIGNS_OF_DAMAGE = (
    safetensors.SafetensorError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    OverflowError,
)
_DESCRIPTION, _TENSORS, _LEFTOVERS = "model.json", "tensors-*.safetensors", ".partial-*"


@dataclass(frozen=True, eq=False)
class Learnt:
    """Everything that a model is."""

    vocabulary: Vocabulary
    events: Events
    predictor: "Embedding | Ensemble"
    temperatures: dict[str, float]
    selection: dict[str, list[str]]  # the `include` and `exclude` that it was trained with


def check_folder(folder: Path) -> None:
    """A model is saved only into a new folder, an empty one, or one that holds a model."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise JobError(f"Cannot save a model to {folder}: {nearest} is a file, not a folder.")
    if (folder / _DESCRIPTION).exists():
        try:
            _read_description(folder)
        except InputError as error:
            raise JobError(f"{error} So it is not replaced; save to another folder.") from None
    elif folder.exists() and set(folder.iterdir()) - set(_own_files(folder)):
        raise JobError(f"{folder} holds other files and no model. Save to a new or empty folder.")


def write_model(learnt: Learnt, folder: Path) -> None:
    check_folder(folder)
    entities, relations, steps = learnt.vocabulary
    groups = learnt.predictor.tables() | {"events": learnt.events}
    tensors = {
        f"{group}.{name}": torch.as_tensor(values).cpu().contiguous()
        for group, parts in groups.items()
        for name, values in parts._asdict().items()
    }
    file = folder / _TENSORS.replace("*", _digest(tensors))
    save_tensors(file, tensors)
    names = {*entities, *relations} if entities.labels else set()
    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "method": learnt.predictor.method,
        "tensors": file.name,
        "settings": dataclasses.asdict(learnt.predictor.settings),
        **learnt.predictor.description(),
        "temperatures": learnt.temperatures,
        "selection": learnt.selection,
        "time_unit": steps.unit.name.lower(),
        "steps": steps.values.tolist(),
        "prefixes": entities.prefixes.declared,
        "relations": list(relations),
        "entities": list(entities),
        "labels": {name: label for name, label in entities.labels.items() if name in names},
    }
    description["checksum"] = _checksum(description)
    with replacing(folder / _DESCRIPTION) as scratch:
        scratch.write_text(json.dumps(description, ensure_ascii=False, indent=1), encoding="utf-8")
    for outdated in set(_own_files(folder)) - {file}:
        outdated.unlink()


def read_model(folder: Path) -> Learnt:
    description = _read_description(folder)
    try:
        if description["format_version"] > 1 and description.pop("checksum") != _checksum(description):
            raise ValueError(f"{_DESCRIPTION} does not have its checksum")
        file = folder / Path(description["tensors"]).name
        # Copied, since a mapped tensor may be unaligned, which changes the last digit of products.
        tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load_file(file).items()}
        if file.name != _TENSORS.replace("*", _digest(tensors)):
            raise ValueError(f"{file.name} does not have its checksum")
        prefixes, labels = Prefixes(description["prefixes"]), dict(description["labels"])
        vocabulary = Vocabulary(
            Names("entity", strings(description["entities"]), prefixes, labels),
            Names("relation", strings(description["relations"]), prefixes, labels),
            Steps(np.array(description["steps"], np.int64), Precision[description["time_unit"].upper()]),
        )
        predictor = _kind_of(description["method"]).restored(description, tensors, vocabulary)
        events = Events(*(tensors[f"events.{name}"].numpy() for name in Events._fields))
        entities, relations, steps = vocabulary.sizes
        limits = zip(events, (0, 0, 0, -1, -1), (entities, relations, entities, steps, steps), strict=True)
        if any(ids.min() < low or ids.max() >= high for ids, low, high in limits):
            raise ValueError("the facts do not fit the names")
        temperatures = {slot: float(description["temperatures"][slot]) for slot in SLOTS}
        selection = {name: list(description["selection"][name]) for name in ("include", "exclude")}
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Restore it or train it again.") from error
    return Learnt(vocabulary, events, predictor, temperatures, selection)


def _kind_of(method: str) -> "type[Embedding] | type[Ensemble]":
    if method in ("rules", "combined"):
        from .ensemble import Ensemble  # with numba

        return Ensemble
    return {"chronor": Embedding}[method]


def model_files(folder: Path) -> list[Path]:
    return [folder / _DESCRIPTION, *_own_files(folder)]


def _read_description(folder: Path) -> dict[str, Any]:
    path = folder / _DESCRIPTION
    if not path.is_file():
        if any(folder.glob(CHECKPOINTS)):
            raise InputError(f"Training in {folder} has not finished. Repeat its command with --resume.")
        raise InputError(f"There is no saved model in {folder}." if folder.exists() else f"No folder named {folder}.")
    try:
        description = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}).") from error
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{path} does not describe a kgtoolkit model.")
    if (version := description.get("format_version")) not in _READABLE_VERSIONS:
        raise InputError(
            f"{path} has format version {version}; this kgtoolkit reads up to {FORMAT_VERSION}. Upgrade kgtoolkit."
        )
    return description


def _own_files(folder: Path) -> list[Path]:
    return [file for pattern in (_TENSORS, CHECKPOINTS, _LEFTOVERS) for file in folder.glob(pattern)]


def _checksum(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def _digest(tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].numpy().reshape(-1).data)
    return digest.hexdigest()[:16]
