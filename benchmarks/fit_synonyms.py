"""Fits the network of `--method combined`, on pairs planted in WD50K and in made-up graphs.

It sees no name and no labelled pair. Each episode is a copy of a graph in which properties are split in many ways.
"""

import argparse
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from planting import Part, Planted, draws, parts_of, planted, split, under_one_parent, unit_of, with_values
from worlds import world

import kgtoolkit as kg
from kgtoolkit.rules.settings import MiningSettings
from kgtoolkit.synonyms import network
from kgtoolkit.synonyms.candidates import candidate_pairs
from kgtoolkit.synonyms.finding import PAPER_THRESHOLDS
from kgtoolkit.synonyms.measures import Measures, measure
from kgtoolkit.synonyms.usage import Usage

UNRELATED, SAME, NARROWER, BROADER = range(4)
UNSURE = -1
SMALL = 100_000  # facts of a graph that is neither thinned nor given siblings
NETWORKS, HIDDEN, STEPS = 3, 40, 16_000


class Episode:
    def __init__(self, graph: kg.Graph, seed: int) -> None:
        self.chance = chance = np.random.default_rng([1_000_003, seed])  # No benchmark draws from this stream.
        subject, object_ = graph.facts.subject, graph.facts.object
        # An entity's topic is one of its better-known neighbours. Sources cover some topics better than others.
        fame = np.bincount(object_, minlength=len(graph.entities))[object_] * draws(object_, chance) ** 3
        self.topic, order = np.arange(len(graph.entities)), np.argsort(fame)
        self.topic[subject[order]] = object_[order]
        self.side = chance.random((4, len(graph.entities)))
        parts = parts_of(graph)
        if len(graph) < SMALL:
            if chance.random() < 0.3 and any(len(np.unique(part.subject)) >= 300 for part in parts):
                graph, values, _ = with_values(graph, 9, chance)
                parts += values
            self.graph, self.originals = graph, parts
            return
        if chance.random() < 0.4:
            graph, values, _ = with_values(graph, chance.choice([12, 60]), chance)
            parts += values
        if chance.random() < 0.25:  # a small vocabulary
            parts = [part for part in parts if chance.random() < 0.2 and (len(part) > 100 or seed % 2)]
        if chance.random() < 0.3:
            parts = [new for part in parts for new in (self.siblings(part, parts) if chance.random() < 0.3 else [part])]
        if chance.random() < 0.45:
            facts, subjects = chance.choice([0.3, 0.6, 1]), chance.choice([0.1, 0.4, 1])
            is_kept = chance.random(len(graph.entities)) < subjects
            parts = [part.rows((chance.random(len(part)) < facts) & is_kept[part.subject]) for part in parts]
        self.graph, self.originals = graph, parts

    def siblings(self, part: Part, parts: list[Part]) -> list[Part]:
        """Look-alikes that never meet, as brother and sister: one end has some other property, or lacks it."""
        ends = part[self.chance.random() < 0.3]
        for number in self.chance.permutation(len(parts)) if len(part) >= 200 else ():
            if len(other := parts[number]) >= 50 and other is not part:
                has = np.isin(ends, other[self.chance.random() < 0.3])
                if 0.25 < has.mean() < 0.75:
                    return [part.rows(has == side, meaning=(part.meaning, side)) for side in (True, False)]
        return [part]

    def plant(self) -> Planted:
        chance = self.chance
        ways = ["subject", "triple", "overlap", "one side", "object", "sources", "narrower", "slots"]
        odds = chance.dirichlet(np.array([3, 3, 2.5, 2, 0.3, 1.5, 1.5, 0.7]) / chance.choice([1, 8]))
        if len(self.graph) < SMALL:
            odds = odds if chance.random() < 0.75 else np.array([way == "one side" for way in ways])
        share, least, flips = chance.choice([0.1, 0.3, 1, 1]), chance.choice([40, 100, 200]), chance.choice([0, 0.25])
        parts, originals = [], list(self.originals)
        for _ in range(chance.choice([0, 0, 4, 15])):
            parts += self.family(originals)
        for part in originals:
            is_chosen = len(part) >= least and chance.random() < share
            for new in self.variants(part, chance.choice(ways, p=odds)) if is_chosen else [part]:
                is_flipped = is_chosen and chance.random() < flips and new.object.min(initial=0) >= 0
                parts.append(new.flipped() if is_flipped else new)
        return planted(self.graph, parts, chance)

    def family(self, parts: list[Part]) -> list[Part]:
        """Takes two properties of like size and with like subjects out of `parts`, and gives them a parent."""
        chance, large = self.chance, [number for number, part in enumerate(parts) if len(part) >= 100]
        if not large:
            return []
        first = parts[one := chance.choice(large)]
        peers = [number for number in large if number != one and 1 / 3 < len(parts[number]) / len(first) < 3]
        if not peers:
            return []
        other = max(peers, key=lambda n: np.isin(parts[n].subject, first.subject).mean() + 0.2 * chance.random())
        children = [parts.pop(number) for number in sorted((one, other), reverse=True)]
        share, moved = [(1, False), (0.8, False), (0.5, False), (0.5, True), (0.3, True)][chance.integers(5)]
        return under_one_parent(children, chance, chance.choice(["subject", "triple"]), share, moved=moved)

    def variants(self, part: Part, way: str) -> list[Part]:
        chance = self.chance
        shares = [(1, 1), (1, 1), (9, 1), (9, 1), (1, 1, 1), chance.dirichlet([1] * 4)][chance.integers(6)]
        if way == "overlap":
            return split(part, chance, chance.choice(["subject", "triple"]), shares, chance.uniform(0.05, 0.5))
        if way == "one side":  # A subject is described in one source's words throughout.
            side = np.searchsorted(np.cumsum(shares) / sum(shares), self.side[0, part.subject])
            return [part.rows(side == number) for number in range(len(shares))]
        if way == "sources":
            return [self.source(part, number) for number in range(chance.integers(2, 5))]
        if way == "narrower":
            keys = [unit_of(part, by) for by in ("triple", "subject", "object")] + [self.topic[part.subject]]
            is_narrower = draws(keys[chance.integers(4)], chance) < chance.uniform(0.1, 0.65)
            is_listed = ~is_narrower | (chance.random(len(part)) < chance.choice([1, 1, 0.9, 0.7]))
            return [part.rows(is_listed), part.rows(is_narrower, meaning=(part.meaning, "sub"), parent=part.meaning)]
        if way == "slots" and len(part) > 1.5 * len(np.unique(part.subject)):
            return list(self.slots(part))
        return split(part, chance, "subject" if way == "slots" else way, shares)

    def source(self, part: Part, number: int) -> Part:
        """What an independent source holds: some topics, some of their subjects, most of their facts, and errors."""
        chance = self.chance
        has_topic = draws(self.topic[part.subject], chance) < chance.choice([0.3, 0.6, 1])
        has_subject = self.side[number, part.subject] < np.where(has_topic, 1, 0.1) * chance.choice([0.1, 0.3, 0.6])
        part = part.rows(has_subject & (chance.random(len(part)) < chance.choice([0.6, 0.85, 1])))
        is_vague = (chance.random(len(part)) < chance.choice([0, 0.05, 0.2])) & (part.object >= 0)
        return Part(part.subject, np.where(is_vague, self.topic[np.maximum(part.object, 0)], part.object), part.meaning)

    def slots(self, part: Part) -> Iterator[Part]:
        """Look-alikes that are no synonyms: each of a subject's values fills another slot, as neighbours do."""
        part = part.rows(np.lexsort([self.chance.random(len(part)), part.subject]))
        place, count = np.arange(len(part)) - np.searchsorted(part.subject, part.subject), self.chance.integers(2, 5)
        is_kept = (place < count) | (self.chance.random(len(part)) < self.chance.choice([0, 0.05]))
        slot = (place + (draws(part.subject, self.chance) * count).astype(int)) % count
        return (
            part.rows(is_kept & (slot == number), meaning=(part.meaning, "slot", number)) for number in range(count)
        )


def related_in(graph: kg.Graph) -> set[tuple[int, int, bool]]:
    """Real inverses, symmetric properties and sub-properties, which the planting knows nothing of."""
    usage = Usage(graph, MiningSettings(**PAPER_THRESHOLDS))
    common = usage.common_facts.tocoo()
    is_inverse = (common.row ^ common.col) & 1 == 1
    share = common.data / np.minimum(usage.sizes[common.row], usage.sizes[common.col])
    rows = np.flatnonzero(share > np.where(is_inverse, 0.3, 0.75))
    found = zip(common.row[rows] >> 1, common.col[rows] >> 1, is_inverse[rows], strict=True)
    return {(int(one), int(other), bool(turned)) for one, other, turned in found if one != other or turned}


def origin(meaning: object) -> object:
    return origin(meaning[0]) if isinstance(meaning, tuple) else meaning


def answer(x: Part, y: Part, is_turned: bool, related: set[tuple[int, int, bool]]) -> int:
    is_turned ^= x.is_flipped ^ y.is_flipped
    if (origin(x.meaning), origin(y.meaning), is_turned) in related:
        return UNSURE
    if is_turned:
        return UNRELATED
    return {y.meaning: SAME}.get(x.meaning, NARROWER if x.parent == y.meaning else BROADER * (y.parent == x.meaning))


def examples(graph: kg.Graph, episodes: Iterable[int]) -> Iterator[tuple[Measures, list[int]]]:
    related, stems = related_in(graph), [name.partition("-")[0] for name in graph.relations]
    families = {number: stems.index(stem) for number, stem in enumerate(stems)}
    for seed in episodes:
        new, parts = Episode(graph, seed).plant()
        usage = Usage(new, MiningSettings(**PAPER_THRESHOLDS, threads=1))
        first, second = candidate_pairs(usage, usage.index.relation_sizes >= 8)
        pairs = zip(first.tolist(), second.tolist(), strict=True)
        answers = np.array([answer(parts[x >> 1], parts[y >> 1], (x ^ y) & 1 == 1, related) for x, y in pairs], int)
        measures = measure(usage, first, second)
        # Siblings look just like the words of two sources. Only a better match for one of them tells which they are.
        kin = np.array([families.get(origin(part.meaning), -1 - number) for number, part in enumerate(parts)])
        meanings = Counter(part.meaning for part in parts)
        is_alone = np.array([meanings[part.meaning] == 1 for part in parts])
        are_siblings = (kin[first >> 1] == kin[second >> 1]) & ((first ^ second) & 1 == 0) & (answers == UNRELATED)
        never_meet = np.minimum(measures["source_shared"], measures["target_shared"]) == 0
        answers[are_siblings & never_meet & is_alone[first >> 1] & is_alone[second >> 1]] = UNSURE
        yield measures, answers.tolist()


def in_worlds(count: int) -> Iterator[tuple[Measures, list[int]]]:
    return (found for seed in range(count) for found in examples(world(seed), [10_000 + seed]))


def stacked(found: Iterable[tuple[Measures, list[int]]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    inputs, answers = [], []
    for measures, own in found:
        inputs.append(np.stack(list(measures.values()), axis=1).astype(np.float32))
        answers += own
    return list(measures), np.concatenate(inputs), np.array(answers, np.int64)


def fitted(names: list[str], inputs: np.ndarray, answers: np.ndarray) -> dict:
    """Several networks side by side, whose mean errs less than one does on graphs unlike WD50K."""
    mean, spread, is_sure = inputs.mean(axis=0), inputs.std(axis=0) + 0.1, answers != UNSURE
    given = torch.from_numpy((inputs[is_sure] - mean) / spread), torch.from_numpy(answers[is_sure])
    weights, biases, outputs, priors = zip(*(trained(*given, seed) for seed in range(NETWORKS)), strict=True)
    weights, outputs = np.vstack(weights) / spread, np.column_stack([*outputs, sum(priors)]) / NETWORKS
    rows = dict(zip(names, weights.T, strict=True)) | {"bias": np.hstack(biases) - weights @ mean}
    rows |= dict(zip(network.OUTPUTS, outputs, strict=True))
    return {name: values.round(3).tolist() for name, values in rows.items()}


def trained(inputs: torch.Tensor, answers: torch.Tensor, seed: int) -> list[np.ndarray]:
    chance = torch.Generator().manual_seed(seed)
    first, last = torch.nn.Linear(inputs.shape[1], HIDDEN), torch.nn.Linear(HIDDEN, len(network.OUTPUTS))
    model = torch.nn.Sequential(first, torch.nn.Tanh(), last)
    for values in model.parameters():
        torch.nn.init.uniform_(values, -0.1, 0.1, chance)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(answers), (1024,), generator=chance)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs[rows]), answers[rows]).backward()
        optimiser.step()
        schedule.step()
    return [values.detach().double().numpy() for values in model.parameters()]


def write(weights: dict) -> None:
    lines = (f"{json.dumps(name)}: {json.dumps(row, separators=(',', ':'))}" for name, row in weights.items())
    network.WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=160)
    parser.add_argument("--worlds", type=int, default=900)
    torch.set_num_threads(1)
    wd50k = kg.load(Path(os.environ["KGTOOL_DATA"]) / "wikidata" / "wd50k.tsv.gz")
    options = parser.parse_args()
    write(fitted(*stacked(chain(examples(wd50k, range(options.episodes)), in_worlds(options.worlds)))))
