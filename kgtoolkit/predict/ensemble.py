"""Rules as a predictor, alone or combined with ChronoR: what such a model holds."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..embed.settings import Settings
from ..errors import require_choice
from ..history.archive import Clock
from ..history.history import History
from ..history.network import Network
from ..rules.predictive import RuleSettings
from ..rules.rule import NO_ATOM, Counted, D, renamed
from ..rules.temporal import Timed
from ..settings import part_of
from ..store.events import Events, Renumbering, Vocabulary
from .embedding import Embedding
from .shortlisting import EnsembleScorer, Sources
from .weighing import Weigher


@dataclass(frozen=True)
class CombinedSettings(RuleSettings, Settings):
    def __post_init__(self) -> None:
        RuleSettings.__post_init__(self)
        Settings.__post_init__(self)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """It has `rules` for facts that last, a `history` for facts with times, or both."""

    rule_settings: RuleSettings
    rules: Counted | None
    history: History | None
    embedding: Embedding | None = None
    weigher: Weigher | None = None
    uses: str = "rules"  # or "chronor" or "combined": whichever did best on valid

    def __str__(self) -> str:
        parts = [str(self.embedding)] if self.embedding else []
        parts += [f"{len(self.rules.support):,} rules"] if self.rules else []
        parts += [f"{len(self.history.rules.support) // 2:,} temporal rules"] if self.history else []
        return ", ".join(parts)

    @property
    def method(self) -> str:
        return "combined" if self.embedding else "rules"

    @property
    def settings(self) -> RuleSettings:
        if self.embedding is None:
            return self.rule_settings
        return CombinedSettings(**vars(self.rule_settings) | vars(self.embedding.settings))

    @property
    def only_earlier(self) -> bool:
        return bool(self.history and self.history.only_earlier)

    def sources(self, events: Events, vocabulary: Vocabulary, threads: int | None, past: Events | None) -> Sources:
        return Sources.of((self.rules, self.history, self.embedding), events, vocabulary, threads, past)

    def scorer(
        self, events: Events, vocabulary: Vocabulary, threads: int | None = None, past: Events | None = None
    ) -> EnsembleScorer:
        """`past` are further events, which count only for queries at later times."""
        return EnsembleScorer(self.sources(events, vocabulary, threads, past), self.weigher, self.uses)

    def renumbered(self, ids: Renumbering, vocabulary: Vocabulary) -> "Ensemble":
        rules, count = self.rules, 2 * len(vocabulary.relations)
        return dataclasses.replace(
            self,
            rules=rules and rules._replace(atoms=renamed(rules.atoms, ids.entities, ids.relations)),
            history=self.history and self.history.renumbered(ids.labels, count),
            embedding=self.embedding and self.embedding.renumbered(ids, vocabulary),
            weigher=self.weigher and self.weigher.renumbered(ids.labels, count),
        )

    def to(self, device: torch.device) -> "Ensemble":
        return dataclasses.replace(
            self, embedding=self.embedding and self.embedding.to(device)
        )  # Rules stay on the CPU.

    def tables(self) -> dict[str, Any]:
        tables: dict[str, Any] = {"rules": self.rules, "weigher": self.weigher}
        tables |= {"timed": self.history.rules, "network": self.history.network} if self.history else {}
        tables |= self.embedding.tables() if self.embedding else {}
        return {name: table for name, table in tables.items() if table}

    def description(self) -> dict[str, Any]:
        history = self.history
        return {"uses": self.uses} | (
            {**history.clock._asdict(), "only_earlier": history.only_earlier} if history else {}
        )

    @classmethod
    def restored(cls, description: dict[str, Any], tensors: dict[str, Tensor], vocabulary: Vocabulary) -> "Ensemble":
        def table(kind: Any, group: str, convert: Any = Tensor.detach) -> Any:
            names = [f"{group}.{name}" for name in kind._fields]
            return kind(*(convert(tensors[name]) for name in names)) if names[0] in tensors else None

        (entities, relations, _), history, embedding = vocabulary.sizes, None, None
        rules, uses = table(Counted, "rules", Tensor.numpy), description.get("uses", "rules")
        if rules and not ((rules.atoms >= [D, NO_ATOM, D]) & (rules.atoms < [entities, relations, entities])).all():
            raise ValueError("the rules do not fit the names")
        if timed := table(Timed, "timed", Tensor.numpy):
            clock = Clock(*(int(description[name]) for name in Clock._fields))
            history = History(timed, table(Network, "network"), clock, bool(description["only_earlier"]))
            history.check(2 * relations)
        settings = (CombinedSettings if description["method"] == "combined" else RuleSettings)(
            **description["settings"]
        )
        if isinstance(settings, CombinedSettings):
            embedding = Embedding.restored({"settings": vars(part_of(settings, Settings))}, tensors, vocabulary)
        require_choice("uses", uses, ["rules", "chronor", "combined"] if embedding else ["rules"])
        if not (rules or history):
            raise ValueError("it has no rules")
        return cls(part_of(settings, RuleSettings), rules, history, embedding, table(Weigher, "weigher"), uses)
