"""`forecast`: the events of the coming period, each with the probability that it happens."""

import re
from typing import Any

import numpy as np
import torch

from ..arrays import to_arrow
from ..embed.device import CPU, running_on
from ..errors import JobError, OptionError, require_range
from ..evaluation.known import Queries
from ..evaluation.protocol import Material
from ..history.archive import Archive
from ..history.history import History, Witness
from ..history.learning import clock_for
from ..history.network import Network
from ..history.periods import Triples, conceivable, fit_to_periods, happen
from ..progress import counted, note
from ..reading.load import as_graph
from ..results import Table
from ..store.chronicle import is_dated, units_of
from ..store.dates import parse_typed
from ..store.events import Events, Vocabulary, compacted
from ..store.selection import Globs
from ..store.timeline import Precision, Steps, floor
from .evidence import Explained, reasons_in_time
from .growing import Meeting
from .model import Model, load_model

_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 730.5, "year": 8766}
_CANDIDATES = 30_000


def forecast(
    graph: Any = None,
    *,
    period: str | int | None = None,
    subject: str | None = None,
    relation: str | None = None,
    object: str | None = None,
    top: int = 100,
    start: Any = None,
    model: Any = None,
    include: Globs = (),
    exclude: Globs = (),
    threads: int | None = None,
    seed: int = 0,
) -> Table:
    """The likeliest events in the `period` after the graph's last time, with probabilities and evidence.

    A period is like "7d", "2w" or "3 months", or a number of the graph's units. With `start`, the period begins
    there, only earlier events count, and `happened` says what the graph knows of the outcome. A `model`, or its
    folder, brings its events and what it has learnt.

    >>> forecast("example", period="2w", subject="Ada Alder", top=1)[0]["object"].split()[0]
    'Spring'
    """
    require_range("top", top, 1)
    require_range("seed", seed, 0, 2**63 - 1)
    everything, names, earlier = _events(graph, model, include, exclude)
    if not is_dated(everything).any():
        raise JobError("A forecast needs facts with times, and there are none.")
    terms = {"subject": subject, "relation": relation, "object": object}
    typed = {slot: str(name) for slot, name in terms.items() if name is not None}
    wanted = {slot: (names.relations if slot == "relation" else names.entities).find(n) for slot, n in typed.items()}
    units = units_of(names.steps.values, names.steps.unit)
    first = units[everything.first.max()] + 1 if start is None else _unit_at(start, names.steps)
    past = everything.rows(everything.first < np.searchsorted(units, first))
    if not is_dated(past).any():
        raise JobError(f"No event is earlier than {start}, so there is nothing to forecast from.")
    now = past.first.max()  # When a running interval ends is not known yet.
    events, vocabulary, ids = compacted(past._replace(last=np.minimum(past.last, now)), names)
    if start is not None:
        earlier = None  # Its network has learnt from later events.

    clock, length = clock_for(events, vocabulary), _length(period, vocabulary.steps)
    pause, end = ((first - 1 + span - units[now]) // clock.tick_size for span in (0, length))  # in ticks from now
    if pause >= clock.reach:
        raise JobError(f"{start} is too far beyond the last event, at {vocabulary.steps[-1]}, for a forecast.")
    if pause == end:
        raise OptionError(f"period must reach the graph's next time: its times are {clock.tick_size} steps apart.")
    with running_on(CPU, threads), torch.no_grad():
        archive = Archive(events, vocabulary, clock, threads)
        network = earlier.network if earlier else Network.fresh(2 * len(vocabulary.relations), seed)
        rules = archive.rules()
        history = History(rules, fit_to_periods(archive, rules, network, (pause, end), seed), clock, only_earlier=True)
        witness = Witness(history, events, vocabulary, threads, only_earlier=True)
        fixed = {
            slot: _position(ids.relations if slot == "relation" else ids.entities, n) for slot, n in wanted.items()
        }
        triples = conceivable(archive, rules, int(archive.times[-1]), end, fixed).rows(slice(max(_CANDIDATES, top)))
        count, next_time = len(triples.subject), len(vocabulary.steps) + pause * clock.tick_size
        queries = Queries(triples.subject, triples.relation, np.zeros(count, bool), np.full(count, next_time))
        chances = witness.summary(queries, triples.object[:, None])[:, 0, -1].sigmoid().numpy()

    best = np.argsort(-chances, kind="stable")[:top]
    triples, queries = triples.rows(best), queries.rows(best)
    after = f"from {start}" if start is not None else f"after {vocabulary.steps[-1]}"
    note(f"The forecast is for the {counted(length, names.steps.unit.name.lower())} {after}.")
    if not count:
        note("No events: nothing in the past points to one with these names.")
    shown = {"subject": vocabulary.entities, "relation": vocabulary.relations, "object": vocabulary.entities}
    columns = {slot: shown[slot].spell(column) for slot, column in triples._asdict().items()}
    columns["probability"] = to_arrow(chances[best].astype(float).round(6))
    if first <= (latest := units[everything.first.max()]):
        starts = units[everything.first]
        later = everything.rows(is_dated(everything) & (starts >= first) & (starts < first + length))
        own = Triples(ids.entities[triples.subject], ids.relations[triples.relation], ids.entities[triples.object])
        happened = happen(own, Triples(*later[:3]))
        columns["happened"] = to_arrow(happened, missing=~happened & (first + length > latest + 1))
    return Explained(
        columns,
        lambda rows, most: reasons_in_time(witness, queries.rows(rows), triples.object[rows], most, (past, names)),
        vocabulary.entities,
        **shown,
    )


def _events(graph: Any, model: Any, include: Globs, exclude: Globs) -> tuple[Events, Vocabulary, History | None]:
    if model is None:
        if graph is None:
            raise OptionError("A forecast needs a graph or a model.")
        material = Material.of(as_graph(graph), include, exclude)
        return material.events, material.vocabulary, None
    if include or exclude:
        raise OptionError("A model keeps its own choice of relations.")
    learnt = (model if isinstance(model, Model) else load_model(model, device="cpu")).learnt
    events, vocabulary, history = learnt.events, learnt.vocabulary, learnt.predictor.history
    if graph is not None:
        meeting = Meeting.of(learnt, as_graph(graph))
        events, vocabulary = meeting.material.events, meeting.material.vocabulary
        history = history and history.renumbered(meeting.model_ids.labels, 2 * len(vocabulary.relations))
    events, vocabulary, ids = compacted(events, vocabulary)
    return events, vocabulary, history and history._replace(network=history.network.of_labels(ids.labels))


def _position(ids: np.ndarray, wanted: int) -> int:
    return int(np.append(np.flatnonzero(ids == wanted), -1)[0])


def _unit_at(typed: Any, steps: Steps) -> int:
    return int(units_of(floor(np.array([parse_typed(typed, steps.unit)]), steps.unit), steps.unit)[0])


def _length(period: str | int | None, steps: Steps) -> int:
    """In the graph's unit of time."""
    unit = steps.unit.name.lower()
    if period is None:
        return {"hour": 24, "day": 7}.get(unit) or int(np.diff(units_of(steps.values, steps.unit)).min(initial=10**9))
    found = re.fullmatch(r"(\d{1,12}) *(?:([a-z]+?)s?)?", str(period).strip().lower())
    given = found and next((name for name in (unit, *_HOURS, "step") if name.startswith(found[2] or "")), None)
    if not found or not given:
        raise OptionError(f"period must be like 12h, 7d, 2w, 3m or 1y, or a number of {unit}s, not {period!r}.")
    if given != unit and Precision.STEP in (steps.unit, Precision[given.upper()]):
        raise OptionError(f"period must be in {unit}s, in which this graph counts time, not {period!r}.")
    length = int(found[1]) * (1 if given == unit else _HOURS[given] / _HOURS[unit])
    if length < 0.99:
        raise OptionError(f"period must be at least one {unit}, in which this graph counts time, not {period!r}.")
    return round(length)
