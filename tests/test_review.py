import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rdflib
from playwright.sync_api import sync_playwright
from rdflib.namespace import OWL

import kgtoolkit as kg
from kgtoolkit.example import example_facts
from kgtoolkit.synonyms.decisions import Decision, as_decisions

HOSTILE = "</script><b>"
ODD_NAMES = [
    HOSTILE,
    '=1+"2"',
    "<actedIn>",
    "naïve #1\tname",
    "dbo:team",
    "urn:kgtoolkit:name:x",
    "urn:isbn:1",
    "http://my.test/a/b(c),d",
    "http://my.test/é",
    "http://my.test/a%20b",
    "http://my.test/100%",
    "http://my.test/terms#",
    "http://my.test/?q=1&r=2",
    "http://my.test",
    "http://www.w3.org/2000/01/rdf-schema#label",
]
FACTS = [(s, HOSTILE if r == "granddad" else r, *rest) for s, r, *rest in example_facts()]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def tool(name):
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]))
    if found is None:
        (pytest.fail if os.environ.get("KGTOOL_NEEDS_TOOLS") else pytest.skip)(f"needs {name} on PATH")
    return found


@pytest.fixture(scope="module")
def browser():
    path = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Afterwards it has had no error and has asked for nothing but itself."""
    page, problems = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.context.close()
    assert not problems


def review(page, search, keys):
    page.keyboard.press("/")
    page.keyboard.type(search)
    for key in ["Enter", *keys]:
        page.keyboard.press(key)


def saved(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return path


def test_pairs_are_reviewed_saved_merged_and_carried_over(page, run, tmp_path):
    kg.save(FACTS, graph := tmp_path / "g.csv")
    run("synonyms", "--kg", graph, "--output", tmp_path / "review.html")
    page.goto((tmp_path / "review.html").as_uri())
    review(page, "</script> grandfather", "wwa")
    assert page.inner_text("h2") == f"{HOSTILE} means the same as grandfather"
    assert "father(?a, ?c) & father(?c, ?b)" in page.inner_text("#detail table")
    assert page.locator("b").count() == 0
    review(page, "visits welcomes", "a")
    review(page, "employer worksFor", "r")
    review(page, "citizenOf nationality", "ccca")
    review(page, "mother spouse", "au")
    page.reload()
    assert page.inner_text("#tally") == "3 accepted · 1 rejected · not saved yet"
    decisions = saved(page, tmp_path / "decisions.sssom.tsv")
    expected = {
        Decision(HOSTILE, "grandfather", keep="grandfather"),
        Decision("visits", "welcomes", "inverse"),
        Decision("employer", "worksFor", accepted=False),
        Decision("nationality", "citizenOf", "subproperty"),
    }
    assert set(as_decisions(decisions, kg.load(graph).relations).made) == expected

    run("merge", "--kg", graph, "--decisions", decisions, "--output", merged := tmp_path / "merged.csv")
    rewritten = [(s, "grandfather" if r == HOSTILE else r, o, *time) for s, r, o, *time in FACTS]
    rewritten = [(o, "visits", s, *time) if r == "welcomes" else (s, r, o, *time) for s, r, o, *time in rewritten]
    assert kg.load(merged).table().equals(kg.load(rewritten).table())

    run("synonyms", "--kg", merged, "--decisions", decisions, "--output", tmp_path / "next.html")
    page.goto((tmp_path / "next.html").as_uri())
    assert set(as_decisions(saved(page, tmp_path / "again.sssom.tsv"), kg.load(merged).relations).made) == expected
    validate(decisions)


def test_five_thousand_pairs_are_searched_and_sorted_with_few_rows_drawn(page, tmp_path):
    facts = [(f"s{n % 50} {k}", f"P{n}", f"o{(n * k) % 23}") for n in range(420) for k in range(3 + n % 9)]
    pairs = kg.find_synonyms(facts, min_facts=1, min_score=0, top=5000, max_atoms=2)
    pairs.save(tmp_path / "many.html")
    page.goto((tmp_path / "many.html").as_uri())
    page.keyboard.press("End")
    last = pairs[-1]
    assert page.inner_text("#shown") == "5,000 of 5,000 pairs"
    assert page.inner_text("[aria-selected=true] .names").split() == [last["property_a"], last["property_b"]]
    assert page.locator(".row").count() < 40
    page.select_option("#sort", "facts")
    assert page.inner_text("#detail").count("11 facts") >= 2
    review(page, "P419", "")
    assert page.inner_text("#shown").split()[0] == str(pairs.to_frame().iloc[:, :2].eq("P419").sum().sum())


def test_the_page_warns_of_a_group_that_merge_would_refuse(page, tmp_path):
    kg.find_synonyms([(f"s{n}", name, f"o{n}") for n in range(10) for name in ("P1", "P2", "P3")]).save(
        tmp_path / "r.html"
    )
    page.goto((tmp_path / "r.html").as_uri())
    page.keyboard.type("aar")
    assert page.is_visible("#conflict")
    page.keyboard.type("u")
    assert page.is_hidden("#conflict")


def validate(path):
    result = subprocess.run([tool("sssom"), "validate", path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "not well-formed" not in result.stderr  # It drops such rows and goes on.


def test_odd_names_survive_sssom_and_owl(tmp_path):
    graph = kg.load([(f"s{n}", name, f"o{n}") for n in range(10) for name in ODD_NAMES])
    pairs = kg.find_synonyms(graph, min_score=0, max_atoms=2)
    for name in ("s.sssom.tsv", "s.ttl"):
        pairs.save(tmp_path / name)
    read = as_decisions(tmp_path / "s.sssom.tsv", graph.relations, accept_from=0).made
    assert [decision[:2] for decision in read] == [(pair["property_a"], pair["property_b"]) for pair in pairs]
    axioms = rdflib.Graph().parse(tmp_path / "s.ttl")
    assert len(axioms) == len(kg.load(tmp_path / "s.ttl")) == len(pairs)
    assert len(axioms.all_nodes()) == len(ODD_NAMES)
    assert rdflib.URIRef("http://my.test/a/b(c),d") in axioms.all_nodes()
    validate(tmp_path / "s.sssom.tsv")


def test_owl_holds_the_likely_pairs_or_else_the_accepted_ones(example, tmp_path):
    kg.find_synonyms(example).save(tmp_path / "a.ttl")
    predicates = sorted(rdflib.Graph().parse(tmp_path / "a.ttl").predicates())
    assert predicates == [OWL.equivalentProperty] * 3 + [OWL.inverseOf]
    pairs = kg.find_synonyms(
        example, decisions=[("visits", "welcomes", "inverse"), ("worksFor", "employer", "equivalent", False)]
    )
    pairs.save(tmp_path / "a.ttl")
    assert list(rdflib.Graph().parse(tmp_path / "a.ttl").predicates()) == [OWL.inverseOf]
    assert not {("employer", "worksFor"), ("visits", "welcomes")} & {(p["property_a"], p["property_b"]) for p in pairs}
    assert "employer" not in pairs.groups().to_frame().property.tolist()


def test_an_export_never_replaces_an_input(run, write):
    decisions = write("d.sssom.tsv", "subject_id\tpredicate_id\tobject_id\n")
    arguments = "synonyms", "--kg", "example", "--decisions", decisions, "--output", decisions
    assert "is an input" in run(*arguments, status=1).stderr
