"""The saved model: a folder with `model.json` and one safetensors file. Nothing in it is code.

The tensors get a new file, and `model.json`, which names that file, is replaced last. So at every
moment the folder holds one whole model. Writers take the folder's lock. Readers need none, and so no right to write.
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
from ..errors import InputError, JobError
from ..files import replacing
from ..model_folder import ModelFolder
from ..store.events import Events, Vocabulary
from ..store.names import Names, Prefixes
from ..store.timeline import Precision, Steps
from .embedding import Embedding
from .slots import SLOTS

if TYPE_CHECKING:
    from .ensemble import Ensemble

FORMAT = "kgtoolkit-model"
# Version 2 adds the combined method, temporal rules and the description's checksum.
# Version 3 adds settings, and the tensors' names, types and shapes to their checksum.
FORMAT_VERSION = 3
_SIGNS_OF_DAMAGE = (
    safetensors.SafetensorError,
    OSError,
    RuntimeError,  # torch's, for a file that it cannot map
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    OverflowError,
)


@dataclass(frozen=True, eq=False)
class Learnt:
    """Everything that a model is."""

    vocabulary: Vocabulary
    events: Events
    predictor: "Embedding | Ensemble"
    temperatures: dict[str, float]
    selection: dict[str, list[str]]  # the `include` and `exclude` that it was trained with


def check_folder(folder: ModelFolder) -> None:
    """A model is saved only into a new folder, an empty one, or one that holds a model."""
    nearest = next(path for path in (folder.path, *folder.path.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise JobError(f"Cannot save a model to {folder}: {nearest} is a file, not a folder.")
    has_other_files = folder.has_other_files()  # First, since another run may add its model.json at any moment.
    if folder.description.exists():
        try:
            _read_description(folder)
        except InputError as error:
            raise JobError(f"{error} So it is not replaced; save to another folder.") from None
    elif has_other_files and not folder.checkpoints():
        raise JobError(f"{folder} holds other files and no model. Save to a new or empty folder.")


def write_model(learnt: Learnt, folder: ModelFolder) -> object:
    """Returns the folder's `last_save`, which is this one."""
    check_folder(folder)
    tensors = {name: torch.as_tensor(values).cpu().contiguous() for name, values in _named_arrays(learnt).items()}
    file = folder.tensors_path(_digest(tensors, FORMAT_VERSION))
    description = json.dumps(_describe(learnt, file), ensure_ascii=False, indent=1)
    with folder.locked():
        folder.write_tensors(file, tensors)
        with replacing(folder.description) as scratch:
            scratch.write_text(description, encoding="utf-8")
        for outdated in folder.own_files() - {file}:
            outdated.unlink()
        return folder.last_save()


def _named_arrays(learnt: Learnt) -> dict[str, Any]:
    groups = learnt.predictor.tables() | {"events": learnt.events}
    return {f"{group}.{name}": values for group, parts in groups.items() for name, values in parts._asdict().items()}


def _describe(learnt: Learnt, tensor_file: Path) -> dict[str, Any]:
    entities, relations, steps = learnt.vocabulary
    names = {*entities, *relations} if entities.labels else set()
    description = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "method": learnt.predictor.method,
        "tensors": tensor_file.name,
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
    return description | {"checksum": _checksum(description)}


def read_model(folder: ModelFolder) -> tuple[Learnt, object]:
    """The model, and the folder's `last_save`.

    A save that ends meanwhile deletes the tensors that are being opened. Its own model is then read.
    """
    while True:
        last_save = folder.last_save()
        description = _read_description(folder)
        try:
            _verify_checksum(description)
            return _restore(description, _read_tensors(folder, description)), last_save
        except _SIGNS_OF_DAMAGE as error:
            if folder.last_save() == last_save:
                message = f"The model in {folder} is damaged ({error}). Restore it or train it again."
                raise InputError(message) from error


def _verify_checksum(description: dict[str, Any]) -> None:
    content = {key: value for key, value in description.items() if key != "checksum"}
    has_checksum = description["format_version"] > 1 or "checksum" in description
    if has_checksum and description["checksum"] != _checksum(content):
        raise ValueError("model.json does not have its checksum")


def _read_tensors(folder: ModelFolder, description: dict[str, Any]) -> dict[str, torch.Tensor]:
    file = folder.path / Path(description["tensors"]).name
    # Copied, since a mapped tensor may be unaligned, which changes the last digit of products.
    tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load_file(file).items()}
    if file != folder.tensors_path(_digest(tensors, description["format_version"])):
        raise ValueError(f"{file.name} does not have its checksum")
    return tensors


def _restore(description: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Learnt:
    prefixes = Prefixes(description["prefixes"])
    labels = dict(description["labels"])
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
    learnt = Learnt(vocabulary, events, predictor, temperatures, selection)
    # Before version 3, only this shows a damaged name, which would hide a part of the model.
    if unused := tensors.keys() - _named_arrays(learnt).keys():
        raise ValueError(f"no part of it takes the tensor {min(unused)}")
    return learnt


def _kind_of(method: str) -> "type[Embedding] | type[Ensemble]":
    if method in ("rules", "combined"):
        from .ensemble import Ensemble  # with numba

        return Ensemble
    return {"chronor": Embedding}[method]


def _read_description(folder: ModelFolder) -> dict[str, Any]:
    path = folder.description
    if not path.is_file():
        if folder.checkpoints():
            raise InputError(f"Training in {folder} has not finished. Repeat its command with --resume.")
        if not folder.path.exists():
            raise InputError(f"No folder named {folder}.")
        raise InputError(f"There is no saved model in {folder}.")
    try:
        description = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}).") from error
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{path} does not describe a kgtoolkit model.")
    if (version := description.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {version}; this kgtoolkit reads up to {FORMAT_VERSION}. Upgrade kgtoolkit."
        )
    return description


def _checksum(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]


def _digest(tensors: dict[str, torch.Tensor], format_version: int) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        values = tensors[name].numpy()
        if format_version >= 3:
            digest.update(json.dumps([name, values.dtype.name, values.shape]).encode())
        digest.update(values.reshape(-1).data)
    return digest.hexdigest()
