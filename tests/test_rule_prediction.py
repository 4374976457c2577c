import dataclasses
import json
import random

import numpy as np
import oracles
import pytest
from hypothesis import given
from strategies import small_graphs

import kgtoolkit as kg
from kgtoolkit.example import example_facts
from kgtoolkit.rules.listing import Rules
from kgtoolkit.rules.predictive import RuleSettings, predictive_rules
from kgtoolkit.rules.traits import Traits
from kgtoolkit.rules.voting import PLACES, Voters
from kgtoolkit.store.index import index_facts

STATIC = [fact for fact in example_facts() if len(fact) == 3]
MISSING = ("Ada Alder", "mother", "Mia Alder")


@pytest.fixture(scope="module")
def rules_model():
    return kg.train([fact for fact in STATIC if fact != MISSING], method="rules")


@given(small_graphs(entities=6, relations=2, facts=14))
def test_votes_equal_the_naive_ones(facts):
    graph = kg.load(facts)
    index, entities, relations = (
        index_facts(graph, np.ones(len(graph), bool)),
        list(graph.entities),
        list(graph.relations),
    )
    counted, expected = predictive_rules(index, RuleSettings(min_support=2), 1), {}
    for rule in Rules(counted, graph.entities, graph.relations):
        pairs = oracles.predictions(rule.head, rule.body, facts, injective=True)
        assert oracles.measures(rule.head, pairs, facts)[:2] == (rule.support, rule.body_size)
        terms = {term if term[0] == "?" else "K" for atom in rule.body for term in atom[::2]}
        is_linking = rule.head.subject == "?a" and rule.head.object == "?b"
        kind = (len(rule.body) == 1, "?c" in rule.body[0], "?d" in terms) if is_linking else "K" in terms
        for pair, inverse in ((pair, inverse) for pair in pairs for inverse in (0, 1)):
            key = (
                entities.index(pair[inverse]),
                2 * relations.index(rule.head.relation) + inverse,
                entities.index(pair[1 - inverse]),
            )
            votes = expected.setdefault(key, {}).setdefault((kind, rule.head[2 * inverse][0] == "?"), [])
            votes.append(rule.support / (rule.body_size + 5))
    starts, labels = np.divmod(np.arange(len(entities) * index.label_count), index.label_count)
    poll = Voters(Traits(index), counted, counted.smoothed_confidence(), 2).poll(starts, labels)
    totals = np.zeros((len(entities), index.label_count, len(entities)))
    for key, kinds in expected.items():
        totals[key] = sum(v / 2**n for votes in kinds.values() for n, v in enumerate(sorted(votes)[::-1][:PLACES]))
    np.testing.assert_allclose(poll.totals, totals.reshape(len(starts), -1), rtol=1e-5)
    for start, label, row, shortlist in zip(starts, labels, poll.totals, poll.shortlist, strict=True):
        asked = [(entities[start], relations[label >> 1], name)[:: -1 if label & 1 else 1] for name in entities]
        unknown = [total for total, fact in zip(row, asked, strict=True) if total and fact not in facts]
        assert row[shortlist[shortlist >= 0]].tolist() == sorted(unknown, reverse=True)


def test_rules_beat_counting(rules_model):
    assert rules_model.report.test.mrr > 1.5 * rules_model.report.baseline.mrr


@pytest.mark.parametrize("slot", ["subject", "relation", "object"])
def test_an_answer_comes_with_true_evidence(rules_model, slot):
    fact = dict(zip(("subject", "relation", "object"), MISSING, strict=True))
    best = rules_model.predict(**{name: fact[name] for name in fact if name != slot}, new_only=True)[0]
    assert best["answer"] == fact[slot] and best["evidence"]
    for reason in best["evidence"]:
        (rule,), cited = kg.rescore_rules(STATIC, [reason["rule"]]), set(map(tuple, reason["facts"]))
        assert cited <= set(STATIC) - {MISSING}
        assert MISSING[::2] in oracles.predictions(rule.head, rule.body, cited)


def test_known_answers_come_first(rules_model):
    answers = rules_model.predict(relation="father", object="Finn Ash", top=3).to_frame()
    assert answers.known.tolist() == [True, True, False]


def test_a_saved_model_of_rules_answers_updates_and_is_evaluated(rules_model, run, write, tmp_path):
    def predict(*arguments):
        return json.loads(run("link-predict", "--model", tmp_path / "m", *arguments, "--format", "json").stdout)

    rules_model.save(tmp_path / "m")
    expected = list(rules_model.predict(subject="Ada Alder", relation="mother"))
    assert predict("--subject", "Ada Alder", "--relation", "mother") == expected
    assert predict("--kg", write("test.tsv", "\t".join(MISSING) + "\nAbe\tadmires\tZoe\n"))["test"]["hits_at_1"] == 0.5
    predict("--kg", write("new.tsv", "Abe\tfather\tFinn Ash\n"), "--update")
    assert predict("--subject", "Abe", "--relation", "mother")[0]["answer"] == "Mia Ash"


def test_the_weigher_learns_what_the_totals_miss():
    """Anyone of a town may become its mayor, as far as a rule can tell, but nobody holds two offices."""
    chance, facts = random.Random(0), []
    for town in range(1500):
        people = [f"p{town}.{number}" for number in range(5)]
        facts += [(person, "livesIn", f"t{town}") for person in people]
        facts += [(f"o{town}.{number}", "in", f"t{town}") for number in range(5)]
        facts += [(person, "holds", f"o{town}.{number}") for number, person in enumerate(chance.sample(people, 5))]
    model = kg.train(facts, method="rules", max_atoms=3, learn_all=False)
    unweighed = dataclasses.replace(model.learnt.predictor, weigher=None)
    reports = model.report, kg.Model(dataclasses.replace(model.learnt, predictor=unweighed)).evaluate(facts)
    weighed, plain = (report.by_relation().to_frame().set_index("relation").hits_at_1["holds"] for report in reports)
    assert weighed > plain + 0.1
