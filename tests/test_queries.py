import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest

import kgtoolkit as kg
from kgtoolkit.example import example_facts

VISIT = dict(
    zip(("subject", "relation", "object", "time"), next(f for f in example_facts() if len(f) == 4), strict=True)
)


def without(slot):
    return {name: value for name, value in VISIT.items() if name != slot}


@pytest.mark.parametrize("slot", VISIT)
def test_any_slot_can_be_open(model, slot):
    answers = model.predict(**without(slot), top=1000).to_frame()
    assert answers.score.is_monotonic_decreasing
    assert answers.probability.sum() == pytest.approx(1, abs=1e-3)
    assert VISIT[slot] in answers[:10].query("known").answer.tolist()
    new = model.predict(**without(slot), top=1000, new_only=True).to_frame()
    assert dict(new[["answer", "score"]].to_numpy()) == dict(answers.query("not known")[["answer", "score"]].to_numpy())


def test_a_whole_fact_scores_as_it_does_among_the_objects(model):
    (fact,) = model.predict(**VISIT)
    assert fact in list(model.predict(**without("object")))


def test_candidates_are_ranked_alone(model, write):
    names = ["Bo Ash", VISIT["object"]]
    for candidates in (names, write("c.txt", "\ufeff" + "\r\n".join(names))):
        answers = model.predict(**without("object"), candidates=candidates).to_frame()
        assert answers.answer.tolist() == names[::-1]
        assert answers.probability.sum() == pytest.approx(1)


def test_a_batch_answers_as_single_queries_do(model, write):
    rows = [tuple((VISIT | {slot: "?"}).values()) for slot in VISIT]
    single = pd.concat([model.predict(**without(slot), top=2).to_frame() for slot in VISIT])
    file = write("q.csv", "subject;relation;object;time\r\n" + "\r\n".join(map(";".join, rows)))
    for queries in (rows, file, pd.DataFrame(rows, columns=list(VISIT)), pd.DataFrame(rows)):
        batch = model.predict_many(queries, top=2).to_frame()
        assert batch["query"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
        assert batch.answer.tolist() == single.answer.tolist()


def test_a_bad_query_in_a_file_is_named_by_its_line(model, write):
    with pytest.raises(kg.InputError, match=r"q\.tsv, line 2: Only one slot"):
        model.predict_many(write("q.tsv", "Ada Alder\tfather\t?\n?\tfather\t?\n"))


def test_an_unknown_name_costs_only_its_own_query(model, write, caplog):
    file = write("q.tsv", "Ada Aldr\tfather\t?\nAda Alder\tfather\t?\nAda Alder\tfater\t?\n")
    (row,) = model.predict_many(file, top=1)
    assert (row["query"], row["answer"]) == (2, "Finn Alder")
    assert "q.tsv, line 1: No entity named 'Ada Aldr'. Closest: Ada Alder" in caplog.text
    assert "Passed over 2 of 3 queries" in caplog.text
    with pytest.raises(kg.InputError, match="Query 1: No entity named 'Ada Aldr'"):
        model.predict_many([("Ada Aldr", "father", "?")])


def test_answers_can_be_pickled_and_sliced_with_their_evidence(model):
    answers = model.predict(**without("object"))
    assert answers[0]["evidence"]
    for result in (answers, answers[1:3], model.report, model.vectors()[:2]):
        copy = pickle.loads(pickle.dumps(result))
        assert list(copy) == list(result) and repr(copy) == repr(result)


def test_two_open_slots_are_refused(model):
    with pytest.raises(kg.OptionError, match="object and time"):
        model.predict(subject="Ada Alder", relation="visits")


def test_chronor_answers_an_unseen_time_and_says_how(example, notes):
    model = kg.train(example, method="chronor", dim=4, epochs=1, device="cpu")
    late, last = (model.predict(subject="Ada Alder", relation="visits", time=t) for t in ("2030-01-01", "2024-06-24"))
    assert "nearest time it has: 2024-06-24" in notes.text
    assert [row["score"] for row in late] == [row["score"] for row in last]
    assert not any(row["known"] for row in late)


def test_a_vague_time_says_how_it_is_taken(model, notes):
    model.predict(subject="Ada Alder", relation="visits", time="2024")
    assert "2024 is taken as 2024-01-01" in notes.text


@pytest.mark.parametrize("method", ["chronor", "combined"])
def test_probabilities_are_calibrated(method):
    """Each person's event goes to their own favourite six times in ten, and otherwise anywhere."""
    chance = random.Random(0)

    def event(step):
        person = chance.randrange(20)
        return f"p{person}", "r", f"t{person if chance.random() < 0.6 else chance.randrange(20)}", step

    facts = [event(step) for step in range(400) for _ in range(10)]
    model = kg.train(facts, method=method, dim=32, epochs=6, learn_all=False, device="cpu")
    fresh = [event(chance.randrange(400)) for _ in range(2000)]
    best = model.predict_many([(s, r, "?", t) for s, r, _, t in fresh], top=1).to_frame()
    best = best.assign(is_right=best.answer == [fact[2] for fact in fresh]).query("not known")
    assert len(best) > 500 and best.probability.mean() == pytest.approx(best.is_right.mean(), abs=0.08)


def test_vectors_come_with_their_names(model, example):
    entities = model.vectors().to_frame().query("kind == 'entity'")
    assert entities.name.tolist() == list(example.entities)
    np.testing.assert_array_equal(
        np.stack(entities.vector), model.learnt.predictor.embedding.weights.entities.flatten(1)
    )


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_saved_model_gives_the_same_answers(model, saved):
    loaded = kg.load_model(saved, device="cpu")
    for slot in VISIT:
        assert list(loaded.predict(**without(slot))) == list(model.predict(**without(slot)))


def test_a_damaged_or_newer_model_is_refused(saved):
    (tensors,) = saved.glob("*.safetensors")
    tensors.write_bytes(tensors.read_bytes()[:-1] + b"\x55")
    with pytest.raises(kg.InputError, match="damaged"):
        kg.load_model(saved)
    description = json.loads((saved / "model.json").read_text())
    (saved / "model.json").write_text(json.dumps(description | {"format_version": 99}))
    with pytest.raises(kg.InputError, match="Upgrade"):
        kg.load_model(saved)


def test_a_failed_save_leaves_the_earlier_model_whole(model, example, saved, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    other = kg.train(example, method="chronor", dim=4, epochs=1, device="cpu")
    monkeypatch.setattr("pathlib.Path.write_text", full_disk)
    with pytest.raises(kg.JobError, match="No space"):
        other.save(saved)
    assert kg.load_model(saved).settings == model.settings


def test_a_folder_of_other_files_is_not_saved_into(model, write):
    with pytest.raises(kg.JobError, match="other files"):
        model.save(write("papers/thesis.tex", "").parent)


def test_the_reading_options_that_errors_advise_apply_to_every_query(saved, model, run, write):
    query = "--model", saved, "--subject", "Ada Alder", "--relation", "visits"
    names = write("names.txt", "Winter Mill Fair\n".encode("utf-16-le"))
    arguments = "--time", "04/03/2024", "--candidates", names, "--encoding", "utf-16-le", "--date-format", "%d/%m/%Y"
    assert "Winter Mill Fair" in run("link-predict", *query, *arguments).stdout
    arguments = "--object", "Winter Mill Fair", "--candidates", write("times.txt", "04/03/2024\n")
    assert "2024-03-04" in run("link-predict", *query, *arguments, "--date-format", "%d/%m/%Y").stdout
    typed = model.predict_many([("Ada Alder", "visits", "?", "04/03/2024")], date_format="%d/%m/%Y")
    assert list(typed) == list(model.predict_many([("Ada Alder", "visits", "?", "2024-03-04")]))
    with pytest.raises(kg.OptionError, match="go with a table"):
        model.predict_many([("Ada Alder", "father", "?")], columns="object,relation,subject")
