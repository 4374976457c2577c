"""A model's folder loses nothing: not to other runs, not to a save, and not to damage that goes unseen."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import safetensors.torch
import torch

import kgtoolkit as kg

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def models():
    return [kg.load_model(STORED / name, device="cpu") for name in ("chronor-2", "rules-2")]


def test_saves_at_once_leave_one_whole_model_and_readers_always_find_one(models, tmp_path):
    def save_often(model):
        for _ in range(25):
            model.save(tmp_path)

    models[0].save(tmp_path)
    with ThreadPoolExecutor() as pool:
        saves = [pool.submit(save_often, model) for model in models]
        while not all(save.done() for save in saves):
            kg.load_model(tmp_path, device="cpu")
        for save in saves:
            save.result()
    assert kg.load_model(tmp_path, device="cpu").method in ("chronor", "rules")
    assert len(list(tmp_path.glob("*.safetensors"))) == 1


def test_a_reader_that_a_save_overtakes_gets_the_new_model(models, tmp_path, monkeypatch):
    load_file = safetensors.torch.load_file

    def overtaken(path):
        monkeypatch.undo()
        models[1].save(tmp_path)
        return load_file(path)

    models[0].save(tmp_path)
    monkeypatch.setattr(safetensors.torch, "load_file", overtaken)
    assert kg.load_model(tmp_path, device="cpu").method == "rules"


def test_two_updates_at_once_keep_the_facts_of_both(models, tmp_path, write):
    folder = tmp_path / "model"
    models[0].save(folder)
    command = [sys.executable, "-m", "kgtoolkit", "link-predict", "--update", "--model", folder, "--threads", "1"]
    files = [write(f"{name}.tsv", f"{name}\tspouse\tp1\n") for name in ("Ann", "Bo")]
    runs = [subprocess.Popen([*command, "--epochs", "10", "--kg", file]) for file in files]
    assert [run.wait() for run in runs] == [0, 0]
    assert {"Ann", "Bo"} <= set(kg.load_model(folder, device="cpu").learnt.vocabulary.entities)


def test_a_save_deletes_only_what_we_wrote(models, tmp_path):
    folder = shutil.copytree(STORED / "combined-2", tmp_path / "model")
    (earlier,) = folder.glob("*.safetensors")
    shutil.copy(earlier, folder / "tensors-backup.safetensors")
    for name in ("checkpoint-500.safetensors", "checkpoint-1700000000000000.safetensors"):
        safetensors.torch.save_file({"weight": torch.ones(1)}, folder / name)
    (folder / ".partial-notes").write_text("mine")
    users = set(folder.iterdir()) - {earlier}
    (leftover := folder / ".partial-0123abcd-model.json").touch()
    models[0].save(folder)
    assert users < set(folder.iterdir()) and not earlier.exists() and not leftover.exists()


def test_a_users_checkpoint_is_not_taken_for_a_run_of_ours(models, write):
    folder = write("llm/checkpoint-500.safetensors", "weights").parent
    with pytest.raises(kg.JobError, match="other files"):
        models[0].save(folder)
    with pytest.raises(kg.InputError, match="no saved model"):
        kg.load_model(folder)


def test_a_tilde_is_the_home_folder(models, run, write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write("home/queries.tsv", "p5\tspouse\t?\n")
    write("home/candidates.txt", "p4\n")
    models[0].save("~/m")
    kg.train([("Ann", "spouse", "p1")], update="~/m", save="~/n", epochs=1, device="cpu")
    files = "--queries=~/queries.tsv", "--candidates=~/candidates.txt", "--export-vectors=~/v.parquet"
    assert "p4" in run("link-predict", "--model=~/n", *files).stdout
    assert [path.name for path in tmp_path.iterdir()] == ["home"] and (tmp_path / "home/v.parquet").exists()


@pytest.mark.parametrize("version", ["released", "current"])
def test_a_flipped_bit_in_any_tensors_name_is_seen(tmp_path, version):
    folder = shutil.copytree(STORED / "combined-2", tmp_path / "model")
    if version == "current":
        kg.load_model(folder, device="cpu").save(folder)
    (file,) = folder.glob("*.safetensors")
    whole = file.read_bytes()
    for name in safetensors.torch.load(whole):
        flipped = name[:-1] + chr(ord(name[-1]) ^ 1)
        file.write_bytes(whole.replace(json.dumps(name).encode(), json.dumps(flipped).encode(), 1))
        with pytest.raises(kg.InputError, match="damaged"):
            kg.load_model(folder, device="cpu")


def test_an_opened_model_does_not_undo_an_update_of_its_folder(models, tmp_path):
    models[0].save(tmp_path)
    one, other = (kg.load_model(tmp_path, device="cpu") for _ in range(2))
    options = {"save": tmp_path, "epochs": 1, "device": "cpu"}
    updated = kg.train([("Ann", "spouse", "p1")], update=one, **options)
    with pytest.raises(kg.JobError, match="would undo"):
        kg.train([("Bo", "spouse", "p1")], update=other, **options)
    kg.train([("Bo", "spouse", "p1")], update=updated, **options)
    assert {"Ann", "Bo"} <= set(kg.load_model(tmp_path, device="cpu").learnt.vocabulary.entities)
