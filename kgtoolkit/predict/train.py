"""`train`: split, learn, evaluate, calibrate and, where the split was ours, learn the whole graph."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..embed.checkpoints import Checkpoints
from ..embed.chronor import Weights
from ..embed.device import check_memory, choose_device, running_on
from ..embed.scoring import ChronoRScorer
from ..embed.settings import Settings, choose_settings
from ..embed.training import Job, fit
from ..embed.tuning import RANGES, tune
from ..errors import JobError, OptionError, require_choice, require_range
from ..evaluation.protocol import Material, Protocol
from ..evaluation.report import Report
from ..files import PathLike
from ..progress import note
from ..reading.load import as_graph
from ..store.graph import Graph
from ..store.selection import Globs
from ..store.splits import SplitOptions
from .calibration import fit_temperatures
from .growing import Meeting
from .model import Model, load_model
from .saving import Learnt, check_folder
from .slots import SlotScorer

_SHAPE = ("dim", "k", "relation_share")


@dataclass(frozen=True)
class TrainOptions:
    """What `train` takes beside ChronoR's settings and the split."""

    method: str = "chronor"
    preset: str | None = None
    device: str | None = None
    threads: int | None = None
    save: PathLike | None = None
    resume: bool = False
    tune: bool = False
    tune_minutes: float = 10
    update: Model | PathLike | None = None
    learn_all: bool = True
    include: Globs = ()
    exclude: Globs = ()

    def __post_init__(self) -> None:
        require_choice("method", self.method, ["chronor"])
        require_range("tune_minutes", self.tune_minutes, 0)
        if self.resume and self.save is None:
            raise OptionError("--resume needs the --save folder of the run that was stopped.")
        if self.update and (self.preset or self.include or self.exclude):
            raise OptionError("--update keeps the model's own preset and choice of relations.")


@dataclass(frozen=True, eq=False)
class _Fitted:
    weights: Weights
    inertia: Weights
    epochs: int


def train(graph: Any, **options: Any) -> Model:
    """Train ChronoR. The options are those of `kgtool link-predict`, and any setting that `--set` takes.

    `update` is a model, or its folder, to train further. With `learn_all=False`, the facts that were
    held out for the report stay unlearnt, which saves the second run.

    >>> model = train("example", epochs=8, device="cpu")
    >>> model.predict(subject="Ada Alder", relation="father", top=1)[0]["answer"]
    'Finn Alder'
    """
    splitting = SplitOptions(**_take(options, SplitOptions))
    chosen = TrainOptions(**_take(options, TrainOptions))
    changes = options | {"seed": splitting.seed}
    Settings().changed(**changes)  # A wrong setting fails before the work.
    device, folder = choose_device(chosen.device), None if chosen.save is None else Path(chosen.save)
    if folder:
        check_folder(folder)
    job = Job(device, Checkpoints(folder, chosen.resume))
    protocol, settings, job, selection = _prepare(as_graph(graph), chosen, splitting, changes, job)
    check_memory(protocol.vocabulary, settings, device)
    note(f"Training ChronoR on {device}: n = {settings.dim}, k = {settings.k}, up to {settings.epochs} epochs.")

    with running_on(device, chosen.threads):
        if chosen.tune:
            settings, fitted = _tune(protocol, settings, job, chosen, changes)
        else:
            fitted = _fit(protocol, settings, job)[1]
        scorer = ChronoRScorer(fitted.weights, protocol.train, protocol.vocabulary.steps)
        report = Report(scorer, protocol, "chronor", device.type)
        temperatures = fit_temperatures(SlotScorer(scorer, protocol.train, protocol.vocabulary), protocol)
        if chosen.learn_all and not protocol.is_given and protocol.train.size < protocol.everything.size:
            note("Training again on all facts. The metrics are those of the run that held some out.")
            protocol, epochs = protocol.with_everything_in_train(), fitted.epochs
            del scorer, fitted
            fitted = _fit(protocol, settings.changed(epochs=epochs), job)[1]
    learnt = Learnt(
        protocol.vocabulary, protocol.train, settings, fitted.weights, fitted.inertia, temperatures, selection
    )
    model = Model(learnt, report)
    if folder:
        model.save(folder)
        note(f"Saved the model to {folder}.")
    return model


def _take(options: dict[str, Any], kind: type) -> dict[str, Any]:
    return {field.name: options.pop(field.name) for field in dataclasses.fields(kind) if field.name in options}


def _prepare(
    graph: Graph, chosen: TrainOptions, splitting: SplitOptions, changes: dict[str, Any], job: Job
) -> tuple[Protocol, Settings, Job, dict[str, list[str]]]:
    if chosen.update is None:
        selection = {
            name: [globs] if isinstance(globs, str) else list(globs)
            for name, globs in (("include", chosen.include), ("exclude", chosen.exclude))
        }
        protocol = Protocol.of(Material.of(graph, chosen.include, chosen.exclude), splitting)
        settings = choose_settings(chosen.preset, changes, protocol.vocabulary, protocol.train.size, job.device.type)
        return protocol, settings, job, selection

    learnt = (chosen.update if isinstance(chosen.update, Model) else load_model(chosen.update, device="cpu")).learnt
    meeting = Meeting.of(learnt, graph)
    protocol = meeting.protocol_for_learning(splitting)
    # The old facts are learnt again beside the new ones, so nothing is forgotten, but a warm start needs less.
    settings = learnt.settings.changed(**{"epochs": max(learnt.settings.epochs // 2, 2)} | changes)
    if any(getattr(settings, name) != getattr(learnt.settings, name) for name in _SHAPE):
        raise OptionError(f"--update cannot change a model's {', '.join(_SHAPE)}. Train a new model.")
    return (protocol, settings, dataclasses.replace(job, start=partial(meeting.state, settings)), learnt.selection)


def _fit(protocol: Protocol, settings: Settings, job: Job) -> tuple[float, _Fitted]:
    run = fit(protocol, settings, job)
    inertia = Weights(*(table.mean(dim=(1, 2), keepdim=True).nan_to_num().cpu() for table in run.state.squares))
    return run.best_mrr, _Fitted(run.best, inertia, run.best_epoch)


def _tune(
    protocol: Protocol, settings: Settings, job: Job, chosen: TrainOptions, changes: dict[str, Any]
) -> tuple[Settings, _Fitted]:
    """What the user has set stays fixed."""
    if not protocol.valid.size:
        raise JobError("--tune needs valid facts, and this graph is too small to hold any out.")
    fixed = {*changes, *(_SHAPE if chosen.update else ())}
    if not len(protocol.vocabulary.steps):
        fixed |= {"time_smoothing", "relation_share"}
    names = [name for name in RANGES if name not in fixed]
    return tune(settings, names, lambda trial: _fit(protocol, trial, job), 60 * chosen.tune_minutes)
