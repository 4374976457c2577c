import json
import tracemalloc

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgtoolkit as kg
from kgtoolkit.evaluation.known import ask_both_ways
from kgtoolkit.evaluation.protocol import Material
from kgtoolkit.history import describing
from kgtoolkit.history.archive import Archive, Clock
from kgtoolkit.history.nearby import MOST_EVENTS, NO_EVENT
from kgtoolkit.history.network import Network

EVERYTHING = {"min_support": 1, "min_head_coverage": 0, "min_pca_confidence": 0}
ANCHORS = [("a", "r", "b", 0, 0), ("a", "r", "b", 1, 1)]  # They make a tick one step long.


def events(entities="abc", longest=3, most=25):
    one = st.tuples(*map(st.sampled_from, (entities, "rs", entities)), st.integers(0, 14), st.integers(0, longest))
    return st.lists(one, max_size=most).map(lambda rows: sorted({*ANCHORS, *((*r[:4], r[3] + r[4]) for r in rows)}))


@given(events())
def test_temporal_rules_equal_the_naive_ones(facts):
    found = {
        (rule.head.relation, rule.body[0].relation, rule.body[0].subject == "?b", (rule.gap_from, rule.gap_to)): (
            rule.support,
            rule.body_size,
            rule.head_coverage,
            rule.pca_body_size,
        )
        for rule in kg.mine_rules(facts, temporal=True, gaps=[1, 4], **EVERYTHING)
    }
    assert found == oracles.temporal_rules(facts, [(-4, -2), (-1, -1), (0, 0), (1, 1), (2, 4)])


def test_memory_grows_in_proportion_to_the_relations_of_a_hub():
    def peak(relations):
        graph = kg.load([(f"p{n}", f"r{n}", "hub", day) for n in range(relations) for day in (0, 1)])
        tracemalloc.start()
        try:
            assert len(kg.mine_rules(graph, temporal=True, threads=1, **EVERYTHING)) == 2 * relations
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)  # Compiling allocates too.
    assert peak(1000) < 12 * peak(100)


def test_counters_for_all_heads_are_not_made_anew_for_each_body(monkeypatch):
    graph = kg.load([(f"p{n}", f"r{n}", f"q{n}", day) for n in range(300) for day in (0, 1)])
    kg.mine_rules(graph, temporal=True, threads=1)
    zeros = np.zeros
    cleared = []

    def counted_zeros(shape, dtype=float):
        cleared.append(np.prod(shape))
        return zeros(shape, dtype)

    monkeypatch.setattr(np, "zeros", counted_zeros)
    kg.mine_rules(graph, temporal=True, threads=1)
    assert 0 < sum(cleared) < 100 * len(graph)


@pytest.mark.parametrize("options", [{"gaps": [3]}, {"gaps": [7]}, {"gaps": [1.5], "temporal": True}])
def test_python_refuses_the_gaps_that_the_command_refuses(example, options):
    with pytest.raises(kg.OptionError, match="gaps"):
        kg.mine_rules(example, **options)


def test_gaps_are_in_days_even_where_days_have_no_events():
    facts = [
        (f"p{n}", relation, "q", day) for n in range(3) for relation, day in (("r", "2024-01-01"), ("s", "2024-01-09"))
    ]
    assert not kg.mine_rules(facts, temporal=True)
    rules = kg.mine_rules(facts, temporal=True, gaps=[7, 30], head="s")
    assert list(map(str, rules)) == ["r(?a, ?b) [8 to 30 days before] => s(?a, ?b)"]
    assert rules[:1][0].gap_from == -30


def test_the_command_shows_temporal_rules(run):
    best = json.loads(run("mine-rules", "--kg", "example", "--temporal", "--format", "json").stdout)[0]
    assert (best["rule"], best["std_confidence"]) == ("welcomes(?b, ?a) [the same day] => visits(?a, ?b)", 1)


@pytest.mark.parametrize(
    "options", ["--temporal --constants", "--gaps 3", "--temporal --gaps 0", "--temporal --format amie"]
)
def test_what_would_be_ignored_is_refused(run, options):
    run("mine-rules", "--kg", "example", *options.split(), status=2)


@pytest.mark.parametrize("name", ["rules.tsv", "rules.json"])
def test_temporal_rules_are_never_applied_as_if_they_had_no_gap(run, tmp_path, name):
    run("mine-rules", "--kg", "example", "--temporal", "--output", tmp_path / name)
    assert "is a temporal rule" in run("apply-rules", "--kg", "example", "--rules", tmp_path / name, status=1).stderr
    with pytest.raises(kg.InputError, match="temporal"):
        kg.apply_rules("example", kg.mine_rules("example", temporal=True))


def described(archive, lore, queries, steps_ahead, hidden=NO_EVENT):
    posed = archive.posed(queries, np.full(len(queries.time), steps_ahead), hidden)
    candidates = np.tile(np.arange(len(archive.vocabulary.entities)), (len(posed), 1))
    return *archive.described(lore, posed, candidates), archive.suggested(lore, posed, 8)


@pytest.mark.parametrize("times", [3, 400])
@pytest.mark.parametrize("steps_ahead", [0, 1])
def test_a_hidden_event_leaves_no_trace_in_the_scans(times, steps_ahead):
    """With few times, more events share the hidden one's than a scan can take."""
    rng = np.random.default_rng(0)
    starts = rng.integers(times, size=3000)
    ends = starts + rng.integers(times, size=3000) * (rng.random(3000) < 0.2)
    names = rng.choice(list("abcd"), (3000, 2))
    relations = rng.integers(20, size=3000) * rng.integers(2, size=3000)
    facts = [(s, f"r{r}", o, int(a), int(b)) for (s, o), r, a, b in zip(names, relations, starts, ends, strict=True)]
    material = Material.of(kg.load(facts))
    whole = Archive(material.events, material.vocabulary, Clock(1, 99), 1)
    lore = whole.lore(whole.rules())
    for row in rng.permutation(material.events.size)[:40]:
        others = material.events.rows(np.arange(material.events.size) != row)
        without = Archive(others, material.vocabulary, whole.clock, 1)
        without.times = whole.times  # The steps ahead count in these.
        queries = ask_both_ways(material.events.rows([row]))[0]
        hiding = described(whole, lore, queries, steps_ahead, row)
        for found, expected in zip(hiding, described(without, lore, queries, steps_ahead), strict=True):
            np.testing.assert_array_equal(found, expected)
    everything = described(whole, lore, queries, 0)[1][..., describing.TOTALS]
    assert everything[..., 2].max() > describing.PAIR_EVENTS and everything[..., 4].max() > MOST_EVENTS


@given(events(), st.integers(0, 1))
def test_descriptions_count_the_events_that_a_query_may_see(facts, steps_ahead):
    material = Material.of(kg.load(facts))
    archive, queries = Archive(material.events, material.vocabulary, Clock(1, 99), 1), ask_both_ways(material.events)[0]
    totals = described(archive, archive.lore(archive.rules()), queries, steps_ahead)[1][..., describing.TOTALS]
    edges = list(zip(*material.events.both_ways(), strict=True))
    for row, (entity, label, time) in enumerate(zip(queries.entity, queries.label, queries.time, strict=True)):
        seen = [edge[:3] for edge in edges if edge[3] < time or not steps_ahead]
        for other, (same, inverse, pair, _, own, as_answer) in enumerate(totals[row]):
            assert (same, inverse) == (seen.count((entity, label, other)), seen.count((entity, label ^ 1, other)))
            assert pair == sum(edge[::2] == (entity, other) for edge in seen)
            assert own == sum(edge[0] == other for edge in seen)
            assert as_answer == sum(edge[1:] == (label, other) for edge in seen)


@pytest.mark.parametrize("labels", [2, 5000])
def test_token_vectors_are_worked_out_only_for_the_tokens_at_hand(labels):
    network = Network.fresh(labels, 0)
    tokens = np.random.default_rng(0).integers(labels * describing.TOKEN_KINDS, size=100)
    rows, vectors = network._token_vectors(tokens)
    assert len(vectors) <= len(tokens)
    np.testing.assert_array_equal(vectors[rows], (network.met * network.kinds).flatten(0, 1)[tokens])
