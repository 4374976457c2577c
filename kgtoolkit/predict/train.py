"""`train`: split, learn, evaluate, calibrate and, where the split was ours, learn the whole graph."""

import dataclasses
from typing import Any

from ..embed.device import choose_device, running_on
from ..errors import OptionError
from ..evaluation.protocol import Material, Protocol
from ..evaluation.report import Report
from ..progress import note
from ..reading.load import as_graph
from ..settings import changed
from ..store.splits import SplitOptions
from .calibration import fit_temperatures
from .embedding_learning import EmbeddingLearner
from .growing import Meeting
from .model import Model, load_model
from .options import TrainOptions
from .saving import Learnt, check_folder
from .slots import SlotScorer


def train(graph: Any, **options: Any) -> Model:
    """Learn to predict links. The options are those of `kgtool link-predict`, and any setting that `--set` takes.

    `update` is a model, or its folder, to train further. With `learn_all=False`, the facts that were
    held out for the report stay unlearnt, which saves the second run.

    >>> model = train("example", epochs=8, device="cpu")
    >>> model.predict(subject="Ada Alder", relation="father", top=1)[0]["answer"]
    'Finn Alder'
    """
    splitting, chosen = SplitOptions(**_take(options, SplitOptions)), TrainOptions(**_take(options, TrainOptions))
    device, changes = choose_device(chosen.device), options | {"seed": splitting.seed}
    if chosen.folder:
        check_folder(chosen.folder)
    meeting = None
    if chosen.update is None:
        protocol = Protocol.of(Material.of(as_graph(graph), chosen.include, chosen.exclude), splitting)
    else:
        earlier = chosen.update if isinstance(chosen.update, Model) else load_model(chosen.update, device="cpu")
        if chosen.method not in (None, earlier.method):
            raise OptionError(f"--update keeps the model's own method, {earlier.method}.")
        meeting, chosen = (
            Meeting.of(earlier.learnt, as_graph(graph)),
            dataclasses.replace(chosen, method=earlier.method),
        )
        protocol = meeting.protocol_for_learning(splitting)

    learner: Any
    if chosen.method == "rules":
        from .rule_learning import RuleLearner, RuleSettings  # with numba

        settings = meeting.learnt.predictor.settings if meeting else RuleSettings()
        learner = RuleLearner(protocol, changed(settings, changes), chosen.threads)
    else:
        learner = EmbeddingLearner(protocol, chosen, changes, device, meeting)

    with running_on(device, chosen.threads):
        predictor, events, vocabulary = learner.fit(), protocol.train, protocol.vocabulary
        scorer = predictor.scorer(events, vocabulary, chosen.threads)
        report = Report(scorer, protocol, predictor.method, scorer.device.type)
        temperatures = fit_temperatures(SlotScorer(scorer, events, vocabulary), protocol)
        del scorer
        if chosen.learn_all and not protocol.is_given and events.size < protocol.everything.size:
            note("Learning again from all facts. The metrics are those of the run that held some out.")
            predictor, events = learner.fit_everything(predictor), protocol.everything
    selection = meeting.learnt.selection if meeting else chosen.selection
    model = Model(Learnt(vocabulary, events, predictor, temperatures, selection), report, chosen.threads)
    if chosen.folder:
        model.save(chosen.folder)
        note(f"Saved the model to {chosen.folder}.")
    return model


def _take(options: dict[str, Any], kind: type) -> dict[str, Any]:
    return {field.name: options.pop(field.name) for field in dataclasses.fields(kind) if field.name in options}
