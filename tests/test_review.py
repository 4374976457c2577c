import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rdflib
from playwright.sync_api import expect, sync_playwright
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


def predicates(path):
    return sorted(rdflib.Graph().parse(path).predicates())


@pytest.mark.parametrize("options", [[], ["--top", 4], ["--property", "granddad"], ["--method", "rulealign"]])
def test_owl_holds_no_axiom_that_nobody_has_chosen(run, tmp_path, options):
    said = run("synonyms", "--kg", "example", "--output", tmp_path / "a.ttl", *options).stderr
    assert predicates(tmp_path / "a.ttl") == []
    assert "--decisions" in said and "--min-score" in said


def test_owl_holds_the_accepted_pairs_and_those_of_a_named_score(example, tmp_path):
    decisions = [("visits", "welcomes", "inverse"), ("worksFor", "employer", "equivalent", False)]
    pairs = kg.find_synonyms(example, decisions=decisions)
    pairs.save(tmp_path / "a.ttl")
    assert predicates(tmp_path / "a.ttl") == [OWL.inverseOf]
    assert not {("employer", "worksFor"), ("visits", "welcomes")} & {(p["property_a"], p["property_b"]) for p in pairs}
    assert "employer" not in pairs.groups().to_frame().property.tolist()
    kg.find_synonyms(example, min_score=0.8).save(tmp_path / "a.ttl")
    assert predicates(tmp_path / "a.ttl") == [OWL.equivalentProperty] * 3
    kg.find_synonyms(example, decisions=decisions, min_score=0.8).save(tmp_path / "a.ttl")
    assert predicates(tmp_path / "a.ttl") == [OWL.equivalentProperty] * 2 + [OWL.inverseOf]


def test_axioms_never_chain_into_a_rejected_pair(tmp_path):
    facts = [(f"s{n}", name, f"o{n}") for n in range(10) for name in ("P1", "P2", "P3")]
    kg.find_synonyms(facts, decisions=[("P1", "P3", "equivalent", False)], min_score=0).save(tmp_path / "a.ttl")
    assert predicates(tmp_path / "a.ttl") == [OWL.equivalentProperty]


def test_an_export_never_replaces_an_input(run, write):
    decisions = write("d.sssom.tsv", "subject_id\tpredicate_id\tobject_id\n")
    arguments = "synonyms", "--kg", "example", "--decisions", decisions, "--output", decisions
    assert "is an input" in run(*arguments, status=1).stderr


def page_of(graph, path, **options):
    kg.find_synonyms(graph, **options).save(path)
    return path.as_uri()


def verdicts(page, path, graph):
    return {decision[:2]: decision.accepted for decision in as_decisions(saved(page, path), graph.relations).made}


def test_two_tabs_keep_each_others_decisions(page, example, tmp_path):
    address = page_of(example, tmp_path / "r.html")
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(address)
    review(page, "granddad grandfather", "a")
    review(other, "employer worksFor", "r")
    expect(page.locator("#tally")).to_contain_text("1 accepted · 1 rejected", timeout=3000)
    page.reload()
    expected = {("granddad", "grandfather"): True, ("employer", "worksFor"): False}
    assert verdicts(other, tmp_path / "d.tsv", example) == verdicts(page, tmp_path / "d.tsv", example) == expected


@pytest.mark.parametrize("options", [{"top": 1}, {"top": 9}, {"method": "rulealign"}, {"property": "spouse"}], ids=str)
def test_a_page_that_is_made_anew_shows_the_unsaved_decisions(page, example, tmp_path, options):
    page.goto(page_of(example, tmp_path / "r.html", top=4))
    review(page, "visits welcomes", "wa")
    review(page, "citizenOf nationality", "ccca")
    page.goto(page_of(example, tmp_path / "r.html", **options))
    assert page.inner_text("#tally") == "2 accepted · 0 rejected · not saved yet"
    page.select_option("#status", "accepted")
    assert page.locator(".row").count() == 2
    page.focus("#list")
    assert set(as_decisions(saved(page, tmp_path / "d.tsv"), example.relations).made) == {
        Decision("visits", "welcomes", "inverse", keep="visits"),
        Decision("nationality", "citizenOf", "subproperty"),
    }


def test_decisions_follow_a_graph_that_grows_and_stay_out_of_another(page, tmp_path):
    kg.save(FACTS, graph := tmp_path / "g.csv")
    page.goto(page_of(graph, tmp_path / "r.html"))
    page.keyboard.press("a")
    grown = [*FACTS, ("Ada", "admires", "Bo")]
    for path, accepted in ((graph, 1), (tmp_path / "other.csv", 0)):
        kg.save(grown, path)
        page.goto(page_of(path, tmp_path / "r.html"))
        assert page.inner_text("#tally").startswith(f"{accepted} accepted")


def test_a_file_that_was_edited_after_saving_outranks_the_browser(page, example, tmp_path):
    page.goto(page_of(example, tmp_path / "r.html"))
    review(page, "granddad grandfather", "a")
    decisions = saved(page, tmp_path / "d.tsv")
    review(page, "employer worksFor", "a")
    decisions.write_text(decisions.read_text().replace("equivalentProperty\t\t", "equivalentProperty\tNot\t"))
    page.goto(page_of(example, tmp_path / "r.html", decisions=decisions))
    expected = {("granddad", "grandfather"): False, ("employer", "worksFor"): True}
    assert verdicts(page, tmp_path / "again.tsv", example) == expected


def test_a_double_click_accepts_one_pair(page, example, tmp_path):
    page.goto(page_of(example, tmp_path / "r.html"))
    page.get_by_role("button", name="Accept").dblclick()
    assert page.inner_text("#tally").startswith("1 accepted")
    page.keyboard.type("j ")
    assert page.inner_text("#tally").startswith("1 accepted")


def test_what_to_keep_is_chosen_for_the_pair_just_accepted(page, example, tmp_path):
    page.goto(page_of(example, tmp_path / "r.html"))
    page.get_by_role("button", name="Accept").click()
    page.get_by_label("Property to keep").select_option(label="Keep A")
    (decision,) = as_decisions(saved(page, tmp_path / "d.tsv"), example.relations).made
    assert decision.keep == decision.property_a


@pytest.mark.parametrize(
    "menu, typed, shown",
    [
        ("Decision", "accepted", "Accepted"),
        ("Kind of this pair", "inverse", "Inverse"),
        ("Property to keep", "keep a", "Keep A"),
    ],
)
def test_typing_in_a_menu_only_chooses_from_it(page, example, tmp_path, menu, typed, shown):
    page.goto(page_of(example, tmp_path / "r.html"))
    page.get_by_label(menu, exact=True).focus()
    page.keyboard.type(typed)
    assert page.inner_text("#tally").startswith("0 accepted · 0 rejected")
    assert page.get_by_label(menu, exact=True).locator(":checked").inner_text() == shown


CURATED = """\
#curie_map:
#  name: http://my.test/people/
#  my: 'urn:kgtoolkit:name:'
#license: https://my.test/free
#mapping_set_title: Spring review
## Ask Ada before changing this
subject_id|predicate_id|object_id|mapping_justification|author_id|subject_category|object_category|comment|Ticket
my:granddad|owl:equivalentProperty|my:grandfather|{by_hand}|name:ada|old|new|"the ""old"" word,
for  now"|T-1
my:father|skos:narrowMatch|my:mother|{by_hand}|name:bo|wide|narrow||T-2
my:bornIn|skos:closeMatch|my:livesIn|{by_hand}|name:bo|||vague|-3
my:spouse|owl:equivalentProperty|my:gone|semapv:LexicalMatching|||||T-4
my:citizenOf|owl:equivalentProperty|my:nationality|semapv:CompositeMatching|||||T-5
""".format(by_hand="semapv:ManualMappingCuration").replace("|", "\t")


def rows_by_ticket(text, columns=None):
    rows = csv.DictReader(io.StringIO(text[text.index("subject_id") :]), delimiter="\t")
    return {row["Ticket"]: {column: row[column] for column in columns or row} for row in rows if row["Ticket"]}


@pytest.mark.parametrize("through", ["page", "sssom"])
def test_all_of_an_earlier_file_is_saved_again(page, example, write, tmp_path, through):
    earlier = write("d.sssom.tsv", CURATED)
    again = tmp_path / "again.sssom.tsv"
    if through == "page":
        page.goto(page_of(example, tmp_path / "r.html", decisions=earlier))
        saved(page, again)
    else:
        kg.find_synonyms(example, decisions=earlier).save(again)
    text = again.read_text()
    expected = rows_by_ticket(CURATED)
    assert all(kept in text for kept in ("Ticket", "https://my.test/free", "Spring review", "Ask Ada", "/people/"))
    assert rows_by_ticket(text, expected["T-1"]) == expected
    assert len([line for line in text.splitlines() if "my:nationality" in line and "my:citizenOf" in line]) == 1
    assert as_decisions(again, example.relations).made == as_decisions(earlier, example.relations).made
    if through == "page":
        validate(again)


def test_an_earlier_decision_that_is_changed_keeps_its_other_cells(page, example, write, tmp_path):
    page.goto(page_of(example, tmp_path / "r.html", top=3, decisions=write("d.sssom.tsv", CURATED)))
    review(page, "granddad grandfather", "x")
    review(page, "father mother", "r")
    review(page, "citizenOf nationality", "r")
    again = saved(page, tmp_path / "again.sssom.tsv")
    rows = rows_by_ticket(again.read_text(), ["subject_id", "subject_category", "author_id"])
    assert list(rows["T-1"].values()) == ["my:granddad", "old", "name:ada"]
    assert list(rows["T-2"].values()) == ["my:mother", "narrow", "name:bo"]
    assert set(as_decisions(again, example.relations, accept_from=0.5).made) == {
        Decision("mother", "father", "subproperty", accepted=False),
        Decision("citizenOf", "nationality", accepted=False),
    }


def test_a_table_of_three_columns_is_still_decided_when_it_is_written_again(example, write, tmp_path):
    earlier = write("d.csv", "subject_id,predicate_id,object_id,Notes\nvisits,owl:inverseOf,welcomes,=SUM(A1)\n")
    kg.find_synonyms(example, decisions=earlier).save(again := tmp_path / "again.sssom.tsv")
    assert as_decisions(again, example.relations).made == (Decision("visits", "welcomes", "inverse"),)
    assert "\t'=SUM(A1)\n" in again.read_text()


def test_every_path_may_start_with_a_tilde(example, run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    kg.find_synonyms(example).save("~/s.sssom.tsv")
    outputs = ["r.html", "a.ttl", "pairs.csv"]
    for name in outputs:
        run("synonyms", "--kg", "example", "--decisions", "~/s.sssom.tsv", "--output", f"~/{name}")
    run("merge", "--kg", "example", "--decisions", "~/s.sssom.tsv", "--accept-from", 0.8, "--output", "~/g.tsv")
    assert {path.name for path in tmp_path.iterdir()} == {"s.sssom.tsv", "g.tsv", *outputs}
