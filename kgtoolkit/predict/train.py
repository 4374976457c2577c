"""`train`: split, learn, evaluate, calibrate and, where the split was ours, learn the whole graph."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from ..embed.device import choose_device, running_on
from ..embed.settings import Settings
from ..errors import JobError, OptionError
from ..evaluation.protocol import Material, Protocol
from ..progress import counted, note
from ..reading.load import as_graph
from ..settings import changed, part_of
from ..store.graph import Graph
from ..store.splits import SplitOptions
from .calibration import fit_temperatures
from .embedding_learning import EmbeddingLearner
from .growing import Meeting
from .model import Model, load_model, report_on
from .options import TrainOptions
from .saving import Learnt, check_folder
from .slots import SLOTS, SlotScorer


def train(graph: Any, **options: Any) -> Model:
    """Learn to predict links. The options are those of `kgtool link-predict`, and any setting that `--set` takes.

    `update` is a model, or its folder, to train further. With `learn_all=False`, the facts that were
    held out for the report stay unlearnt, which saves the second run.

    >>> model = train("example", epochs=8, device="cpu")
    >>> model.predict(subject="Ada Alder", relation="father", top=1)[0]["answer"]
    'Finn Alder'
    """
    splitting = SplitOptions(**_take(options, SplitOptions))
    chosen = TrainOptions(**_take(options, TrainOptions))
    device = choose_device(chosen.device)
    folder = chosen.folder
    if folder:
        check_folder(folder)
    graph = as_graph(graph)
    chosen = dataclasses.replace(chosen, graph_files=graph.files, device=str(device))
    with _guard_of_update(chosen):
        model = _train(graph, chosen, splitting, options | {"seed": splitting.seed})
        if folder:
            model.save(folder.path)
            note(f"Saved the model to {folder}.")
    return model


@contextmanager
def _guard_of_update(options: TrainOptions) -> Iterator[None]:
    """An update that replaces its own model locks the folder throughout. Else it could undo another update."""
    folder = options.folder
    last_seen = None
    if folder and isinstance(options.update, Model):
        last_seen = options.update.saves.get(folder.path.resolve())
    if not (folder and folder.description.exists() and (last_seen or options.updates_in_place)):
        yield
        return
    with folder.locked():
        if last_seen and folder.last_save() != last_seen:
            raise JobError(
                f"{folder} has changed since this model was opened or saved, and the update would undo that. "
                "Give the folder as `update`, or save elsewhere."
            )
        yield


def _train(graph: Graph, chosen: TrainOptions, splitting: SplitOptions, changes: dict[str, Any]) -> Model:
    meeting = None
    if chosen.update is None:
        protocol = Protocol.of(Material.of(graph, chosen.include, chosen.exclude), splitting)
    else:
        earlier = chosen.update if isinstance(chosen.update, Model) else load_model(chosen.update, device="cpu")
        if chosen.method not in (None, earlier.method):
            raise OptionError(f"--update keeps the model's own method, {earlier.method}.")
        meeting, chosen = (Meeting.of(earlier.learnt, graph), dataclasses.replace(chosen, method=earlier.method))
        protocol = meeting.protocol_for_learning(splitting)
        if protocol.is_by_time and earlier.learnt.predictor.history and not earlier.learnt.predictor.only_earlier:
            note("The split by time serves the report alone. The model stays one that also looks at later events.")

    with running_on(torch.device(str(chosen.device)), chosen.threads):
        learner = learner_for(protocol, chosen, changes, meeting)
        predictor, events, vocabulary = learner.fit(), protocol.train, protocol.vocabulary
        scorer = partial(predictor.scorer, events, vocabulary, chosen.threads)
        report = report_on(scorer, predictor, protocol)
        sees_past = report.protocol.is_past_known
        slots = SlotScorer(scorer(protocol.valid if sees_past else None), events, vocabulary)
        calibrated = meeting.learnt.temperatures if meeting else None
        temperatures = fit_temperatures(slots, protocol, SLOTS[:3] if sees_past else SLOTS, calibrated)
        del slots
        if chosen.learn_all and events.size < protocol.learnable.size:
            note("Learning the facts that were held out for the report too. The metrics are from before that.")
            predictor = learner.fit_everything(predictor)
            events = protocol.learnable
    if chosen.learn_all and protocol.reserved and protocol.reserved.size:
        note(
            f"The model has not learnt the graph's own valid and test, {counted(protocol.reserved.size, 'fact')}. "
            "To learn those too, split anew with --split random or --test-from."
        )
    selection = meeting.learnt.selection if meeting else chosen.selection
    return Model(Learnt(vocabulary, events, predictor, temperatures, selection), report, chosen.threads)


def learner_for(protocol: Protocol, options: TrainOptions, changes: dict[str, Any], meeting: Meeting | None) -> Any:
    """`changes` are the settings that the user has fixed."""
    method = options.method or ("chronor" if options.preset == "paper" else "combined")
    embedder = partial(EmbeddingLearner, protocol, options, device=torch.device(str(options.device)), meeting=meeting)
    if method == "chronor":
        return embedder(changes)
    from .ensemble import CombinedSettings, RuleSettings  # with numba
    from .ensemble_learning import EnsembleLearner

    earlier: Any = meeting and meeting.learnt.predictor.renumbered(meeting.model_ids, protocol.vocabulary)
    settings = earlier.settings if earlier else CombinedSettings() if method == "combined" else RuleSettings()
    of_rules = part_of(changed(settings, changes), RuleSettings)
    of_chronor = {name: value for name, value in changes.items() if name in Settings.__dataclass_fields__}
    return EnsembleLearner(
        protocol, of_rules, options.threads, embedder(of_chronor) if method == "combined" else None, earlier
    )


def _take(options: dict[str, Any], kind: type) -> dict[str, Any]:
    return {field.name: options.pop(field.name) for field in dataclasses.fields(kind) if field.name in options}
