"""The rules to predict with: many weak ones too, since their votes add up."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import require_choice, require_range
from ..store.index import Index
from .closed import closed_rules
from .conditions import Conditions
from .rule import A, C, Counted, atoms_along
from .settings import MiningSettings
from .traits import Traits

_WALKS_WORTH_FOLLOWING = 30_000  # of three steps, from the start of an average fact
_SAMPLED_CLASSES = 32  # one in so many


@dataclass(frozen=True)
class RuleSettings:
    max_atoms: int = 0  # 0 takes four where paths of three steps are few enough to follow, and else three
    min_support: int = 2
    min_confidence: float = 0.003
    rules_per_fact: float = 10.0  # Rules with constants get the least support that keeps them about this few.
    history_examples: int = 1_000_000  # the most queries that the network of temporal rules learns from
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("max_atoms", self.max_atoms, (0, 2, 3, 4))
        require_range("min_support", self.min_support, 1)
        require_range("min_confidence", self.min_confidence, 0, 1)
        require_range("rules_per_fact", self.rules_per_fact, 0)
        require_range("history_examples", self.history_examples, 0)


def predictive_rules(index: Index, settings: RuleSettings, threads: int | None) -> Counted:
    """Closed rules, `aK <= aK`, and the open `aK <= ac`. They are injective, and come most confident first."""
    mining = MiningSettings(0, settings.min_confidence, 0, settings.min_support, injective=True, threads=threads)
    needed, traits = np.full(len(index.relation_sizes), settings.min_support), Traits(index)
    atoms = settings.max_atoms or (4 if _walks(index) <= _WALKS_WORTH_FOLLOWING else 3)
    parts = [closed_rules(index, needed, mining, atoms)[0]]

    def with_constants(support: int, every: int) -> list[Counted]:
        conditions = Conditions(traits, np.full_like(needed, support), np.ones(len(needed), bool), mining)
        named, unnamed = conditions.constant_classes(support), atoms_along((A, np.arange(index.label_count), C))
        return conditions.constant_heads(np.concatenate([named, unnamed])[::every], _without_self_support)

    if settings.rules_per_fact:
        sample = np.sort(Counted.concatenate(with_constants(settings.min_support, _SAMPLED_CLASSES)).support)[::-1]
        affordable = int(settings.rules_per_fact * index.relation_sizes.sum() / _SAMPLED_CLASSES)
        parts += with_constants(int(sample[affordable]) + 1 if affordable < len(sample) else settings.min_support, 1)
    rules = Counted.concatenate(parts)
    return rules.rows(np.argsort(-rules.smoothed_confidence(), kind="stable"))


def _without_self_support(rules: Counted) -> Counted:
    """In `r(?a, ?c) => r(?a, K)` each fact is its own reason."""
    head, body = rules.atoms[:, 0], rules.atoms[:, 1]
    is_own = ((head == body) | ((head >= 0) & (body == C))).all(axis=1)
    return rules.rows(~is_own)


def _walks(index: Index) -> float:
    edges = index.by_label
    source = np.repeat(edges.owners(), np.diff(edges.first_member))
    walks: Floats = np.ones(index.entity_count)
    for _ in range(3):
        walks = np.bincount(source, walks[edges.members], index.entity_count)
    return float(walks[source].mean())
