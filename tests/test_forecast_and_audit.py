import json
import random

import pytest
from test_combined import diplomacy

import kgtoolkit as kg
from kgtoolkit.example import example_facts
from kgtoolkit.predict import auditing


@pytest.fixture(scope="module")
def checked():
    return kg.forecast(diplomacy(), period=2, start=90, top=300).to_frame()


def test_a_forecast_foresees_what_the_rules_announce_and_is_calibrated(checked):
    assert set(checked.relation[:10]) == {"returns"} and checked.happened[:20].mean() >= 0.5
    assert checked.evidence[:10].str.contains("steps? before").all()
    assert checked.probability.is_monotonic_decreasing
    assert checked.probability.sum() == pytest.approx(checked.happened.sum(), rel=0.3)


def test_a_forecast_ignores_later_facts_and_their_names(checked):
    earlier = [fact for fact in diplomacy() if fact[3] < 90]
    for facts in (earlier, [*earlier, ("Aland", "admires", "s1", 90), ("s3", "calls", "s4", 200)]):
        found = kg.forecast(facts, period=2, start=90, top=300).to_frame()
        assert found.drop(columns="happened", errors="ignore").equals(checked.drop(columns="happened"))


def test_a_running_interval_counts_whenever_it_will_end():
    one, two = (
        kg.forecast([*diplomacy(steps=30), ("a", "hosts", "b", 25, end)], period=2, subject="a") for end in (31, 900)
    )
    assert one[0]["relation"] == "hosts" and one[0]["probability"] == two[0]["probability"]


def test_evidence_counts_from_the_start_of_the_period():
    for row in kg.forecast(diplomacy(steps=30), period=2, start=35, top=5):
        assert row["evidence"][0]["when"] == f"{35 - int(row['evidence'][0]['facts'][0][3])} steps before"


def test_names_narrow_a_forecast_without_changing_it(checked):
    best = checked.iloc[0]
    found = kg.forecast(diplomacy(), period=2, start=90, subject=best.subject, relation=best.relation).to_frame()
    assert set(found.subject) == {best.subject} and set(found.relation) == {best.relation}
    assert found.probability[0] == pytest.approx(best.probability, abs=1e-4)


def test_the_command_forecasts_from_a_model_and_newer_events(run, write, tmp_path):
    kg.train(diplomacy(), method="rules", history_examples=3000, save=tmp_path / "m")
    newer = write("new.tsv", "Aland\tcalls\ts7\t100\n")
    arguments = "--model", tmp_path / "m", "--kg", newer, "--period", 2, "--object", "Aland", "--format", "json"
    best = json.loads(run("forecast", *arguments).stdout)[0]
    assert (best["subject"], best["relation"]) == ("s7", "returns")
    assert best["evidence"][0]["facts"] == [["Aland", "calls", "s7", "100"]]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--period soon", 2, "like 12h, 7d"),
        ("--period 7s", 2, "must be in days"),
        ("--period 3h", 2, "at least one day"),
        ("--period 2y", 1, "too short"),
        ("--start 1999-01-01", 1, "nothing to forecast from"),
        ("--start 2099-01-01", 1, "too far"),
        ("--subject Nobody", 1, "No entity named"),
        ("--exclude visits --exclude welcomes", 1, "needs facts with times"),
    ],
)
def test_a_forecast_that_cannot_be_made_says_why(run, arguments, status, message):
    assert message in run("forecast", "--kg", "example", *arguments.split(), status=status).stderr


def test_an_audit_finds_planted_errors_and_their_corrections():
    facts, chance = [fact for fact in example_facts() if len(fact) == 3], random.Random(0)
    right = [(f"Ada {tree}", "mother", f"Mia {tree}") for tree in ("Ash", "Elm", "Oak")]
    wrong = [(child, "mother", f"Mia {chance.choice(['Yew', 'Fir'])}") for child, _, _ in right]
    rows = kg.audit([*set(facts) - set(right), *wrong], top=30, exclude="livesIn")
    found = {(r["subject"], r["relation"], r["object"]): (r["likelier_subject"], r["likelier_object"]) for r in rows}
    assert [found.get(fact) for fact in wrong] == [fact[::2] for fact in right]


def test_an_audit_of_events_finds_one_that_nothing_supports(run, write):
    facts = [*diplomacy(steps=40), ("s1", "thanks", "s2", 20)]
    file = write("events.tsv", "".join("\t".join(map(str, fact)) + "\n" for fact in facts))
    rows = json.loads(run("audit", "--kg", file, "--top", 5, "--format", "json").stdout)
    assert ["s1", "thanks", "s2", "20"] in [list(row.values())[:4] for row in rows]


def test_too_few_facts_are_not_audited():
    with pytest.raises(kg.JobError, match="at least 30"):
        kg.audit([("a", "r", "b")])


def test_the_start_of_a_models_forecast_follows_the_date_format(run, model, tmp_path):
    model.save(tmp_path)
    arguments = "forecast", "--model", tmp_path, "--start", "03/06/2024"
    assert "--date-format" in run(*arguments, status=2).stderr
    assert "from 2024-06-03" in run(*arguments, "--date-format", "%d/%m/%Y").stderr


def test_a_forecast_derives_no_self_loop_for_a_relation_without_any():
    facts = [fact for fact in diplomacy(steps=30) if fact[0] != fact[2]]
    facts += [("s1", "calls", "s1", step) for step in range(30)]
    loops = {row["relation"] for row in kg.forecast(facts, period=2, subject="s1", object="s1")}
    assert loops == {"calls"}


def test_an_audit_proposes_no_self_loop_for_a_relation_without_any():
    """All true siblings are known, so the best new sibling of a child is the child itself."""
    children = [(family, child) for family in range(20) for child in range(5)]
    facts = [(f"p{family}.{child}", "parent", f"m{family}") for family, child in children]
    facts += [(f"p{f}.{c}", "sibling", f"p{f}.{other}") for f, c in children for other in range(5) if other != c]
    facts += [(f"p{family}.0", "sibling", f"p{family + 10}.1") for family in range(8)]
    rows = [row for row in kg.audit(facts, top=30) if row["likelier_subject"]]
    assert all(row["likelier_subject"] != row["likelier_object"] for row in rows)


def test_a_correction_is_judged_by_rules_that_have_not_learnt_its_suspect(monkeypatch):
    def learning(learner, events):
        ensemble = rules_alone(learner, events)
        learnt[id(ensemble)] = set(zip(*events, strict=True))
        return ensemble

    def sources_of(ensemble, *arguments):
        sources = make_sources(ensemble, *arguments)
        learnt[id(sources)] = learnt[id(ensemble)]
        return sources

    def checking(sources, events, rows, versions):
        leaks.append(len(learnt[id(sources)] & set(zip(*events.rows(rows), strict=True))))
        return evidence(sources, events, rows, versions)

    learnt = {}
    leaks = []
    rules_alone = auditing.EnsembleLearner.rules_alone
    make_sources = auditing.Ensemble.sources
    evidence = auditing._evidence
    monkeypatch.setattr(auditing.EnsembleLearner, "rules_alone", learning)
    monkeypatch.setattr(auditing.Ensemble, "sources", sources_of)
    monkeypatch.setattr(auditing, "_evidence", checking)
    assert any(row["likelier_object"] for row in kg.audit([fact for fact in example_facts() if len(fact) == 3]))
    assert leaks and not any(leaks)


def test_a_long_audit_seeks_corrections_only_for_its_first_rows(monkeypatch):
    def counting(sources, queries, *others):
        asked.append(len(queries.entity))
        return best_answers(sources, queries, *others)

    asked = []
    best_answers = auditing._best_answers
    monkeypatch.setattr(auditing, "_best_answers", counting)
    facts = [(f"p{number}", "livesIn", f"c{number % 50}") for number in range(3000)]
    assert len(kg.audit(facts, top=10**6)) == 3000
    assert sum(asked) == 2 * 1000
