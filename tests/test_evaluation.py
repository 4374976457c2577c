import random
import tracemalloc

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgtoolkit as kg
from kgtoolkit.evaluation.known import KnownAnswers, Queries, ask_both_ways
from kgtoolkit.evaluation.protocol import Material


def random_events(seed, count=150):
    """Some at one step, some over several, some with no time."""
    chance = random.Random(seed)
    facts = []
    for _ in range(count):
        start = chance.randrange(5)
        times = chance.choice([(), (start,), (start, start + chance.randrange(3))])
        facts.append((f"e{chance.randrange(8)}", f"r{chance.randrange(2)}", f"e{chance.randrange(8)}", *times))
    return facts


def naive_ranks(scores_of, splits):
    """`scores_of(entity, relation, inverse, step)` gives one number per entity."""
    everything = [row for events in splits for row in zip(*events, strict=True)]
    ranks = []
    for inverse in (False, True):
        asked, answer = (2, 0) if inverse else (0, 2)
        for fact in zip(*splits.test, strict=True):
            step = (fact[3] + fact[4]) // 2
            others = {
                other[answer]
                for other in everything
                if (other[asked], other[1]) == (fact[asked], fact[1]) and other[3] <= step <= other[4]
            }
            ranks.append(oracles.rank(scores_of(fact[asked], fact[1], inverse, step), fact[answer], others))
    return ranks


@given(st.integers(0, 10**6))
def test_ranks_equal_the_naive_ones_with_ties_and_nan(seed):
    # Facts that overlap are never asked, so here each triple has one time.
    graph = kg.load(list({fact[:3]: fact for fact in random_events(seed)}.values()))
    table = np.random.default_rng(seed).choice([0.0, 1.0, 2.0, 3.0, np.nan], (8, 2, 2, 8, len(graph.entities)))
    report = kg.evaluate(lambda q: table[q.entity, q.relation, 1 * q.inverse, q.time], graph, seed=seed)
    expected = naive_ranks(lambda e, r, inverse, t: table[e, r, int(inverse), t], kg.split(graph, seed=seed))
    assert report.ranks().to_frame()["rank"].tolist() == expected
    assert report.test.mrr == pytest.approx(np.mean(1 / np.array(expected)))


def test_chronors_reported_ranks_equal_the_naive_ones(example):
    model = kg.train(example, method="chronor", epochs=3, dim=8, learn_all=False, device="cpu")
    expected = naive_ranks(
        lambda e, r, inverse, t: oracles.chronor_scores(model.learnt.predictor.weights, e, 2 * r + inverse, t),
        kg.split(example),
    )
    assert model.report.ranks().to_frame()["rank"].tolist() == expected


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
def test_constant_scores_get_an_mrr_near_zero(example, value):
    report = kg.evaluate(lambda queries: np.full((len(queries.entity), len(example.entities)), value), example)
    assert report.test.mrr < 0.01


def test_other_answers_are_filtered_only_at_the_same_time(write):
    write("g/train.tsv", "a\tr\tb\t1\na\tr\tc\t2\n")
    write("g/valid.tsv", "a\tr\td\t1\n")
    graph = kg.load(write("g/test.tsv", "a\tr\te\t1\n").parent)
    report = kg.evaluate(lambda queries: np.tile([0, 4, 3, 2, 1], (len(queries.entity), 1)), graph)
    assert report.ranks()[0]["rank"] == 2


def test_a_scorer_of_the_wrong_shape_is_refused(example):
    with pytest.raises(kg.JobError, match="one score per query and entity"):
        kg.evaluate(lambda queries: np.zeros(len(queries.entity)), example)


def test_a_random_split_depends_on_the_seed_and_not_on_the_order_of_lines():
    facts = random_events(0)
    tests = [
        np.stack(kg.split(kg.load(f), seed=s).test).tolist() for f, s in ((facts, 0), (facts[::-1], 0), (facts, 1))
    ]
    assert tests[0] == tests[1] != tests[2]


def test_a_split_by_time_keeps_the_future_out_of_train(example):
    train, valid, test = kg.split(example, valid_from="2024-05-01", test_from="2024-06-01")
    steps = example.timeline.steps
    assert steps[train.last.max()] < "2024-05-01" <= steps[valid.first.min()]
    assert steps[valid.last.max()] < "2024-06-01" <= steps[test.first.min()]


def test_metrics_by_relation_add_up(model):
    frame = model.report.by_relation().to_frame()
    assert np.average(frame.mrr, weights=frame.facts) == pytest.approx(model.report.test.mrr)


@given(st.integers(0, 10**6))
def test_known_answers_are_those_that_some_event_covers(seed):
    material = Material.of(kg.load(random_events(seed, count=40)))
    entities, relations, steps = material.vocabulary.sizes
    rng = np.random.default_rng(seed)
    entity, relation, inverse, time = rng.integers([0, 0, 0, -1], [entities, relations, 2, steps + 2], (30, 4)).T
    queries = Queries(entity, relation, inverse == 1, time)
    candidates = rng.integers(-1, entities, (30, 6))
    edges = list(zip(*material.events.both_ways(), strict=True))
    expected = [
        [any(edge[:3] == (*query, answer) and edge[3] <= step <= edge[4] for edge in edges) for answer in answers]
        for *query, step, answers in zip(entity, queries.label, time, candidates, strict=True)
    ]
    assert KnownAnswers(material.events, material.vocabulary).among(queries, candidates).tolist() == expected


def test_looking_up_a_popular_value_takes_no_memory_for_its_other_holders():
    material = Material.of(kg.load([(f"p{number}", "citizenOf", "Atlantis") for number in range(2000)]))
    known = KnownAnswers(material.events, material.vocabulary)
    tracemalloc.start()
    try:
        assert known.holds(*ask_both_ways(material.events)).all()
        assert tracemalloc.get_traced_memory()[1] < 500 * material.events.size
    finally:
        tracemalloc.stop()
