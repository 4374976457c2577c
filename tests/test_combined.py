import dataclasses
import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

import kgtoolkit as kg
from kgtoolkit.example import example_facts
from kgtoolkit.predict import saving
from kgtoolkit.predict.evidence import spelt_events

SMALL = {"dim": 16, "epochs": 3, "history_examples": 6000, "device": "cpu", "learn_all": False}
BY_TIME = {"valid_from": 80, "test_from": 90}
STORED = Path(__file__).parent / "stored"


def diplomacy(seed=0, steps=100):
    """States mostly call on a few friends of their own bloc. A call is thanked at once and returned two steps later."""
    chance, facts = random.Random(seed), set()
    for step in range(steps):
        for _ in range(12):
            state = chance.randrange(60)
            friend = (state + 4 * chance.choice([1, 1, 1, 2, chance.randrange(15)])) % 60
            facts.add((f"s{state}", "calls", f"s{friend}", step))
            if chance.random() < 0.7:
                facts.add((f"s{friend}", "thanks", f"s{state}", step))
            if chance.random() < 0.7 and step + 2 < steps:
                facts.add((f"s{friend}", "returns", f"s{state}", step + 2))
    return sorted(facts)


def tensors(model):
    return [torch.as_tensor(tensor) for table in model.learnt.predictor.tables().values() for tensor in table]


def folder_of(write, name, **splits):
    files = [
        write(f"{name}/{split}.txt", "".join("\t".join(map(str, f)) + "\n" for f in facts))
        for split, facts in splits.items()
    ]
    return files[0].parent


@pytest.fixture(scope="module")
def combined():
    return kg.train(diplomacy(), **SMALL)


@pytest.fixture(scope="module")
def forecaster():
    return kg.train(diplomacy(), **SMALL, **BY_TIME)


def test_the_default_beats_chronor_and_counting(combined):
    chronor = kg.train(diplomacy(), method="chronor", dim=16, epochs=3, learn_all=False, device="cpu")
    assert combined.method == "combined"
    assert combined.report.test.mrr > max(chronor.report.test.mrr, combined.report.baseline.mrr) + 0.2


def test_the_embedding_is_used_where_rules_have_nothing_to_say(notes):
    """Few pairs meet twice, but everyone meets within their own club."""
    chance = random.Random(0)
    facts = [(f"p{(p := chance.randrange(600))}", "meets", f"q{p % 30}.{chance.randrange(20)}") for _ in range(5000)]
    model = kg.train(facts, dim=32, epochs=12, rules_per_fact=0, max_atoms=2, learn_all=False, device="cpu")
    assert "The model ranks by" in notes.text and model.report.name != "rules"
    assert model.report.test.mrr > 5 * kg.train(facts, method="rules", rules_per_fact=0, max_atoms=2).report.test.mrr


@pytest.mark.parametrize("facts", [[("a", "r", "b")], [("a", "r", "b", 1)], diplomacy(steps=2), example_facts()[:80]])
def test_a_tiny_graph_falls_back_on_one_method(facts):
    model = kg.train(facts, dim=4, epochs=2, device="cpu")
    assert model.report.name in ("rules", "chronor")
    query = dict(zip(("subject", "relation", "time"), facts[0][:2] + facts[0][3:], strict=False))
    assert facts[0][2] in [row["answer"] for row in model.predict(**query, top=100) if row["known"]]


def test_test_facts_sway_no_weight_and_no_score(write):
    facts = diplomacy()
    train, valid, test = facts[::3] + facts[1::3], facts[2::6], facts[5::6]
    other = [(o, r, s, t) for s, r, o, t in test if (o, r, s, t) not in facts]
    one, two = (
        kg.train(folder_of(write, n, train=train, valid=valid, test=t), **SMALL) for n, t in (("a", test), ("b", other))
    )
    assert all(map(torch.equal, tensors(one), tensors(two)))
    queries = [(s, r, "?", t) for s, r, _, t in test[:50]]
    assert list(one.predict_many(queries)) == list(two.predict_many(queries))


@pytest.mark.parametrize("split", [{}, BY_TIME])
def test_random_facts_get_the_mrr_of_chance(split):
    chance = random.Random(1)
    facts = [(f"e{chance.randrange(100)}", f"r{n % 3}", f"e{chance.randrange(100)}", n % 100) for n in range(6000)]
    assert kg.train(facts, **SMALL, **split).report.test.mrr == pytest.approx(np.mean(1 / np.arange(1, 101)), abs=0.012)


def test_a_forecast_does_not_change_when_later_facts_do(forecaster):
    changed = [fact for fact in diplomacy() if fact[3] < 95] + [fact for fact in diplomacy(seed=1) if fact[3] >= 95]
    other = kg.train(changed, **SMALL, **BY_TIME)
    assert all(map(torch.equal, tensors(forecaster), tensors(other)))
    ranks = [model.report.ranks().to_frame().astype({"time": int}).query("time < 95") for model in (forecaster, other)]
    assert len(ranks[0]) > 200 and ranks[0].to_numpy().tolist() == ranks[1].to_numpy().tolist()


def test_a_model_split_by_time_sees_neither_the_asked_time_nor_later_ones():
    changed = [fact for fact in diplomacy() if fact[3] < 93] + [fact for fact in diplomacy(seed=1) if fact[3] >= 93]
    models = [kg.train(facts, **SMALL | {"learn_all": True}, **BY_TIME) for facts in (diplomacy(), changed)]
    queries = [(f"s{state}", "returns", "?", 93) for state in range(60)]
    one, two = (model.predict_many(queries, top=3).to_frame().drop(columns="known") for model in models)
    assert one.equals(two)


def test_forecasts_are_ranked_with_the_true_past(forecaster):
    by_relation = forecaster.report.by_relation().to_frame().set_index("relation").mrr
    assert by_relation["returns"] > 0.8 > by_relation["thanks"]
    assert "true events before its time" in forecaster.report.protocol.describe()
    assert forecaster.evaluate(diplomacy(), **BY_TIME).test == forecaster.report.test


def test_a_query_after_the_last_time_is_a_forecast(notes):
    facts = [*diplomacy(), ("s1", "calls", "s30", 99)]
    model = kg.train(facts, method="rules")
    best = model.predict(subject="s30", relation="returns", time=101)[0]
    assert "so this is a forecast" in notes.text
    assert best["answer"] == "s1" and best["evidence"][0]["when"] == "2 steps before"


@pytest.mark.parametrize("name", ["combined", "rules_model"])
def test_cited_facts_are_known_and_removing_the_first_lowers_the_score(request, name):
    model = request.getfixturevalue(name)
    learnt, protocol, lowered = model.learnt, model.report.protocol, []
    known = spelt_events(learnt.events, learnt.vocabulary)
    for subject, relation, _, *time in spelt_events(protocol.test, protocol.vocabulary)[::3][:40]:
        query = {"subject": subject, "relation": relation, "time": time[0] if time else None}
        best = model.predict(**query, top=1, new_only=True)[0]
        assert all(fact in known for reason in best["evidence"] for fact in reason["facts"])
        if best["evidence"]:
            rest = np.arange(len(known)) != known.index(best["evidence"][0]["facts"][0])
            without = kg.Model(dataclasses.replace(learnt, events=learnt.events.rows(rest)))
            lowered.append(without.predict(**query, object=best["answer"])[0]["score"] < best["score"])
    assert len(lowered) > 20 and np.mean(lowered) >= 0.9


@pytest.fixture(scope="module")
def rules_model():
    return kg.train([fact for fact in example_facts() if len(fact) == 3], method="rules", learn_all=False)


def test_evidence_reads_as_words(combined):
    subject, _, object_, time = next(
        fact for fact in diplomacy() if fact[1] == "calls" and (fact[2], "thanks", fact[0], fact[3]) not in diplomacy()
    )
    (row,) = combined.predict(subject=object_, relation="thanks", object=subject, time=time)
    text = row["evidence"][0]["text"]
    assert text.startswith(
        f"calls({subject}, {object_}) at {time} (the same step). The rule calls(?b, ?a) [the same step]"
    )


def test_a_saved_model_answers_the_same_and_learns_new_names(combined, tmp_path):
    combined.save(tmp_path)
    query = {"subject": "s1", "relation": "thanks", "time": 50}
    assert list(kg.load_model(tmp_path).predict(**query)) == list(combined.predict(**query))
    new = [("Aland", "calls", "s7", 100), ("Aland", "admires", "s9", 100)]
    updated = kg.train(new, update=tmp_path, device="cpu", history_examples=30_000)
    assert updated.method == "combined" and len(updated.vectors()) > len(combined.vectors())
    assert updated.predict(subject="s7", relation="thanks", time=100)[0]["answer"] == "Aland"


def test_a_model_whose_parts_do_not_fit_its_names_is_refused(combined, tmp_path):
    combined.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    del description["checksum"]
    for change in ({"relations": description["relations"][:1]}, {"tick_size": 0}, {"uses": "magic"}):
        changed = description | change
        (tmp_path / "model.json").write_text(json.dumps(changed | {"checksum": saving._checksum(changed)}))
        with pytest.raises(kg.InputError, match=r"damaged.*(fit the names|must be one of)"):
            kg.load_model(tmp_path)


@pytest.mark.parametrize("version", [1, 3])
def test_a_changed_description_is_refused_whatever_version_it_claims(combined, tmp_path, version):
    combined.save(tmp_path)
    description = json.loads((tmp_path / "model.json").read_text())
    change = {"entities": description["entities"][::-1], "format_version": version}
    (tmp_path / "model.json").write_text(json.dumps(description | change))
    with pytest.raises(kg.InputError, match="does not have its checksum"):
        kg.load_model(tmp_path)


@pytest.mark.parametrize("method", ["rules", "chronor"])
def test_models_of_format_version_1_answer_as_they_did(method):
    expected = json.loads((STORED / "answers-1.json").read_text())[method]
    found = list(kg.load_model(STORED / f"{method}-1").predict(subject="p5", relation="spouse", top=3))
    assert [row["answer"] for row in found] == [row["answer"] for row in expected]
    assert [row["probability"] for row in found] == pytest.approx([row["probability"] for row in expected], abs=1e-4)


@pytest.mark.parametrize(("method", "version"), [("chronor", 2), ("rules", 2), ("combined", 2), ("combined", 3)])
def test_models_of_later_format_versions_answer_as_they_did(method, version):
    stored = json.loads((STORED / f"answers-{version}.json").read_text())
    found = kg.load_model(STORED / f"{method}-{version}").predict_many(stored["queries"], top=3)
    for row, expected in zip(found, stored["answers"][method], strict=True):
        assert {column: row[column] for column in expected} == pytest.approx(expected, abs=1e-3)


def test_a_relation_without_times_ignores_a_time(model, notes):
    timed = model.predict(subject="Ada Alder", relation="father", time="2024-03-04")
    assert list(timed) == list(model.predict(subject="Ada Alder", relation="father")) and timed[0]["known"]
    assert "father has no times" in notes.text
    assert model.predict(subject="Ada Alder", object="Finn Alder", time="2024-03-04")[0]["answer"] == "father"


def test_the_relation_of_a_coming_event_is_predicted(model):
    visits = sorted({fact[::2] for fact in example_facts() if fact[1] == "visits" and "Spring" in fact[2]})
    answers = model.predict_many([(person, "?", fair, "2024-07-01") for person, fair in visits], top=1)
    assert {row["answer"] for row in answers} == {"visits"}


def test_cited_events_keep_their_times(model):
    answers = model.predict(subject="Ada Alder", relation="visits", time="2025-03-04", top=30)
    cited = {tuple(fact) for row in answers for reason in row["evidence"] for fact in reason["facts"]}
    assert cited and cited <= set(example_facts())


def test_a_small_update_keeps_the_calibration(combined):
    updated = kg.train([("s1", "calls", "s2", 100)], update=combined, history_examples=0, device="cpu")
    assert updated.learnt.temperatures == combined.learnt.temperatures != dict.fromkeys(combined.learnt.temperatures, 1)
