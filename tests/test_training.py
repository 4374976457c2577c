import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import kgtoolkit as kg
from kgtoolkit.embed.scoring import ChronoRScorer
from kgtoolkit.embed.settings import Settings
from kgtoolkit.embed.tuning import RANGES, tune
from kgtoolkit.example import example_facts

SMALL = {"method": "chronor", "dim": 16, "epochs": 3, "device": "cpu"}


def same_weights(first, second):
    return all(map(torch.equal, first.learnt.predictor.embedding.weights, second.learnt.predictor.embedding.weights))


@pytest.mark.parametrize("changes", [{}, {"k": 3}, {"k": 4}, {"regulariser": "3-norm"}, {"negatives": 32}])
def test_training_learns_the_example(example, changes):
    assert kg.train(example, learn_all=False, **SMALL | {"dim": 32, "epochs": 10} | changes).report.test.mrr > 0.3


@pytest.mark.parametrize("negatives", [0, 32])
def test_the_seed_fixes_the_weights(example, negatives):
    first, again, other = (kg.train(example, seed=seed, negatives=negatives, **SMALL) for seed in (0, 0, 1))
    assert same_weights(first, again) and not same_weights(first, other)


@pytest.mark.parametrize("negatives", [0, 32])
def test_a_killed_run_resumes_to_the_same_weights(example, tmp_path, notes, negatives):
    options = SMALL | {"epochs": 25, "patience": 0, "negatives": negatives, "threads": 1}
    script = f"import kgtoolkit, sys; kgtoolkit.train('example', save=sys.argv[1], **{options})"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as process:
        while not any(tmp_path.glob("checkpoint-*")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(kg.InputError, match="--resume"):
        kg.load_model(tmp_path)
    with pytest.raises(kg.JobError, match="other facts or settings"):
        kg.train(example, save=tmp_path, resume=True, **options | {"dim": 8})
    resumed = kg.train(example, save=tmp_path, resume=True, **options)
    assert "Resuming after epoch" in notes.text
    assert same_weights(resumed, kg.train(example, **options))
    assert {path.name for path in tmp_path.iterdir() if not path.name.startswith("tensors")} == {
        "model.json",
        ".kgtoolkit.lock",
    }


def test_test_facts_sway_no_weight(write):
    facts = ["\t".join(fact) + "\n" for fact in example_facts()]
    models = []
    for folder, test in (("one", "Ada Alder\tfather\tBo Ash\n"), ("two", "Bo Elm\tspouse\tMia Oak\n")):
        write(f"{folder}/train.txt", "".join(fact for number, fact in enumerate(facts) if number % 20))
        write(f"{folder}/valid.txt", "".join(facts[::20]))
        models.append(kg.train(write(f"{folder}/test.txt", test).parent, **SMALL))
    assert same_weights(*models)


def test_training_stops_once_valid_stops_improving(example, monkeypatch):
    from kgtoolkit.embed import training

    ranks = iter(torch.tensor([[4], [1], [2], [3]]).numpy())
    monkeypatch.setattr(training, "rank_events", lambda *arguments: next(ranks))
    stopped = kg.train(example, **SMALL | {"epochs": 50}, patience=2, learn_all=False)
    ranks = iter(torch.tensor([[4], [1]]).numpy())
    assert same_weights(stopped, kg.train(example, **SMALL | {"epochs": 2}, learn_all=False))


def test_a_graph_with_no_split_is_learnt_whole(model, example):
    assert model.report.protocol.train.size < model.learnt.events.size == len(example)


def test_divergence_is_an_error_and_saves_no_model(example, tmp_path):
    with pytest.raises(kg.JobError, match="diverged"):
        kg.train(example, learning_rate=1e20, save=tmp_path, **SMALL)
    assert not (tmp_path / "model.json").exists()


def test_a_job_too_large_is_refused_with_the_option_that_helps(example):
    with pytest.raises(kg.JobError, match=r"needs about [\d,.]+ GB.*--dim \d+ would fit"):
        kg.train(example, dim=10**9, device="cpu")


@pytest.mark.parametrize("options", [{"k": 5}, {"dim": 0}, {"lerning_rate": 1}, {"preset": "x"}, {"device": "tpu"}])
def test_a_wrong_setting_is_refused(example, options):
    with pytest.raises(kg.OptionError):
        kg.train(example, **options)


def test_tuning_climbs_to_the_peak_or_stops_in_time():
    def trial(settings):
        return -abs(settings.regularisation - 0.1) - abs(settings.relation_share - 0.5), settings

    best, kept = tune(Settings(), list(RANGES), trial, seconds=60)
    assert (best.regularisation, best.relation_share) == (0.1, 0.5) and kept == best
    assert tune(Settings(), list(RANGES), trial, seconds=0)[0] == Settings()


def test_tuning_leaves_alone_what_the_user_has_set(example, notes):
    tuned = kg.train(example, tune=True, regularisation=0.02, time_smoothing=0.02, learn_all=False, **SMALL)
    assert "Trial 3" in notes.text
    assert tuned.settings.regularisation == tuned.settings.time_smoothing == 0.02


NEW_FACTS = [("Zed", "father", "Finn Alder"), ("Zed", "visits", "Winter Mill Fair", "2024-12-02")]


def test_an_update_takes_the_new_facts_or_the_whole_grown_graph(model):
    updated, whole = (kg.train(facts, update=model, device="cpu") for facts in (NEW_FACTS, example_facts() + NEW_FACTS))
    assert same_weights(updated, whole)
    for subject in ("Zed", "Ada Alder"):
        best = updated.predict(subject=subject, relation="father")[0]
        assert (best["answer"], best["known"]) == ("Finn Alder", True)


@pytest.mark.parametrize("method", ["rules", "combined"])
def test_an_update_with_another_kind_of_fact_does_as_well_as_training_on_both(method):
    first, later, test = (Path(__file__).parent / f"inputs/update/{name}.tsv.gz" for name in ("first", "later", "test"))
    options = {"method": method, "device": "cpu"} | ({"dim": 16, "epochs": 8} if method == "combined" else {})
    updated = kg.train(later, update=kg.train(first, **options), device="cpu")
    assert updated.evaluate(test).test.mrr > kg.train(kg.load(first, later), **options).evaluate(test).test.mrr - 0.04


def test_a_few_undated_facts_among_many_events_get_rules():
    events = [(f"e{n % 50}", "calls", f"e{n % 49}", n // 20) for n in range(9000)]
    couples = [(f"p{n}", "spouse", f"p{n ^ 1}") for n in range(150)]
    model = kg.train(events, method="rules", history_examples=200, learn_all=False)
    updated = kg.train(couples[1:], update=model)
    assert updated.predict(subject="p0", relation="spouse")[0]["evidence"][0]["rule"].startswith("spouse(?b, ?a)")


def test_updates_do_not_dwindle(example):
    model = kg.train(example, **SMALL | {"epochs": 8, "dim": 4})
    assert kg.train(NEW_FACTS, update=model, device="cpu").settings.epochs == 8


@pytest.mark.parametrize("option", [{"tune_minutes": 1}, {"shared_folder": "."}, {"scheduler": "nowhere"}])
def test_python_refuses_the_options_of_tuning_without_it(example, option):
    with pytest.raises(kg.OptionError, match="goes with --tune"):
        kg.train(example, **SMALL, **option)


def test_calibration_scores_a_limited_number_of_times(monkeypatch):
    def counting(scorer, queries, answers):
        scored.append(len(answers))
        return of_answers(scorer, queries, answers)

    scored = []
    of_answers = ChronoRScorer.of_answers
    monkeypatch.setattr(ChronoRScorer, "of_answers", counting)
    kg.train([(f"e{n % 7}", "r", f"e{n % 11}", 3 * n) for n in range(5000)], learn_all=False, **SMALL | {"epochs": 1})
    assert 0 < sum(scored) < 250_000


def test_no_metric_is_reported_on_learnt_facts(model, example):
    with pytest.raises(kg.JobError, match="learnt all"):
        model.evaluate(example)
    with pytest.raises(kg.JobError, match="learnt all"):
        model.evaluate([fact[:3] for fact in example_facts()])
    assert len(model.evaluate(example_facts() + NEW_FACTS).ranks()) == 4
