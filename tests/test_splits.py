"""Which split a graph gets, and what is said about it."""

import numpy as np
import pytest
from test_combined import diplomacy, folder_of

import kgtoolkit as kg

FACTS = diplomacy(steps=60)
RULES = {"method": "rules", "history_examples": 4000}


def during(start, stop):
    return [fact for fact in FACTS if start <= fact[3] < stop]


def sizes(splits):
    return [events.size for events in splits]


@pytest.fixture
def chronological(write):
    return folder_of(write, "g", train=during(0, 35), valid=during(35, 40), test=during(40, 60))


@pytest.fixture
def shuffled(write):
    return folder_of(write, "s", train=FACTS[::2], valid=FACTS[1::4], test=FACTS[3::4])


def test_a_chronological_folder_is_evaluated_as_a_forecast(chronological, notes):
    report = kg.train(chronological, **RULES).report
    assert "evaluated as a forecast" in notes.text and "Each is a forecast" in report.protocol.describe()
    assert report.test == kg.train(FACTS, valid_from=35, test_from=40, learn_all=False, **RULES).report.test


def test_splits_that_meet_within_a_step_are_chronological_too(write, notes):
    in_order = sorted(FACTS, key=lambda fact: fact[3])
    assert in_order[999][3] == in_order[1000][3]
    kg.split(folder_of(write, "g", train=in_order[:1000], test=in_order[1000:]))
    assert "evaluated as a forecast" in notes.text


@pytest.mark.parametrize("name", ["valid", "test"])
def test_a_chronological_folder_is_completed_by_time(write, name):
    train, valid, test = kg.split(folder_of(write, "g", train=during(0, 40), **{name: during(40, 60)}))
    assert train.last.max() < valid.first.min() <= valid.last.max() < test.first.min() == 40


def test_a_split_by_time_keeps_a_chronological_folders_own(chronological, notes):
    model = kg.train(chronological, split="time", **RULES)
    assert model.learnt.events.size == len(during(0, 35)) and model.report.protocol.test.size == len(during(40, 60))
    assert "replaced" not in notes.text


def test_later_facts_are_a_forecast_for_a_saved_model_too():
    report = kg.train(during(0, 40), **RULES).evaluate(during(40, 60))
    assert "Each is a forecast" in report.protocol.describe()
    assert report.by_relation().to_frame().set_index("relation").mrr["returns"] > 0.6


def test_a_shuffled_folder_keeps_its_split_and_is_no_forecast(shuffled, notes):
    assert sizes(kg.split(shuffled)) == [len(FACTS[::2]), len(FACTS[1::4]), len(FACTS[3::4])]
    assert "forecast" not in notes.text and "replaced" not in notes.text


@pytest.mark.parametrize(
    ("name", "options"),
    [("shuffled", {"split": "time"}), ("chronological", {"split": "random"}), ("chronological", {"test_from": 55})],
)
def test_replacing_a_given_split_is_said(request, notes, name, options):
    assert sizes(kg.split(request.getfixturevalue(name), **options)) == sizes(kg.split(FACTS, **options))
    assert notes.text.count("own split is replaced") == 1


def test_split_and_evaluate_take_a_name(example):
    def scorer(queries):
        return np.tile(np.arange(len(example.entities)), (len(queries.entity), 1))

    assert sizes(kg.split("example")) == sizes(kg.split(example))
    assert kg.evaluate(scorer, "example").test == kg.evaluate(scorer, example).test


def test_the_boundaries_of_a_split_follow_the_date_format(run, write):
    file = write("g.csv", "".join(f"a{day},r,b,{day:02}/03/2024\n" for day in range(1, 29)))
    arguments = "--date-format", "%d/%m/%Y", "--valid-from", "10/03/2024", "--test-from", "12/03/2024"
    assert "valid from 2024-03-10" in run("link-predict", "--kg", file, "--method", "rules", *arguments).stderr


@pytest.mark.parametrize(("train", "test"), [(during(0, 40), during(40, 60)), (FACTS[::2], FACTS[1::2])])
def test_a_model_learns_all_of_a_folders_train_and_says_what_it_lacks(write, notes, train, test):
    model = kg.train(folder_of(write, "g", train=train, test=test), **RULES)
    assert model.report.protocol.train.size < model.learnt.events.size == len(train)
    assert f"has not learnt the graph's own valid and test, {len(test):,} facts" in notes.text
