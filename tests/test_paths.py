"""Where files and data sets are looked for and written."""

import pytest

import kgtoolkit as kg
from kgtoolkit.cluster.folder import job_folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    yield tmp_path / "home"
    assert not (tmp_path / "work" / "~").exists()


def test_a_tilde_is_the_home_folder_in_every_path(home, run):
    (home / "labels.csv").write_text("name,label\nvisits,goes to see\n")
    kg.save("example", "~/g.tsv")
    run("convert", "--kg=~/g.tsv", "--labels=~/labels.csv", "--output=~/g.kg")
    run("mine-rules", "--kg=~/g.kg", "--output=~/rules.tsv")
    run("apply-rules", "--kg=~/g.kg", "--rules=~/rules.tsv", "--output=~/new.csv")
    assert {path.name for path in home.iterdir()} == {"labels.csv", "g.tsv", "g.kg", "rules.tsv", "new.csv"}
    refusal = run("apply-rules", "--kg=~/g.kg", "--rules=~/rules.tsv", "--output=~/rules.tsv", status=1)
    assert "is an input" in refusal.stderr
    with job_folder("~", ()) as folder:
        assert folder.parent == home


def test_a_tilde_that_names_no_user_is_part_of_the_name(home):
    kg.save([("a", "r", "b")], "~$no user.csv")
    assert len(kg.load("~$no user.csv")) == 1


def test_the_data_folder_may_start_with_a_tilde(home, write, monkeypatch):
    write("home/data/mine/train.txt", "a\tr\tb\n")
    monkeypatch.setenv("KGTOOL_DATA", "~/data")
    assert len(kg.load("mine")) == 1


@pytest.mark.parametrize(
    "folder, typed",
    [("FB15k-237", "FB15k-237"), ("static/FB15k-237", "fb15k-237"), ("Wn18", "WN18"), ("YAGO 4.5", "YAGO 4.5")],
)
def test_a_data_folder_is_found_in_any_letter_case(write, tmp_path, monkeypatch, folder, typed):
    write(f"data/{folder}/train.txt", "a\tr\tb\n")
    monkeypatch.setenv("KGTOOL_DATA", str(tmp_path / "data"))
    assert len(kg.load(typed)) == 1


def test_letter_case_decides_between_two_data_folders(write, tmp_path, monkeypatch):
    write("data/one/Town/train.txt", "a\tfirst\tb\n")
    write("data/two/TOWN/train.txt", "a\tsecond\tb\n")
    monkeypatch.setenv("KGTOOL_DATA", str(tmp_path / "data"))
    assert list(kg.load("TOWN").relations) == ["second"]
    with pytest.raises(kg.InputError, match=r"could be .*Town or .*TOWN"):
        kg.load("town")
