import copy
import pickle

import pytest

import kgtoolkit as kg
from kgtoolkit.arrays import strings
from kgtoolkit.results import Result, Table

SLICES = [slice(2, 5), slice(None, None, -1), slice(1, None, 2), slice(-2, 0, -3), slice(4, 2), slice(0, 10**6)]


@pytest.fixture(scope="module", params=["table", "rules", "new facts", "pairs"])
def result(request, example):
    makers = {
        "table": lambda: Table({"letter": strings("abcdefghijk")}),
        "rules": lambda: kg.mine_rules(example, top=11),
        "new facts": lambda: kg.apply_rules(example, kg.mine_rules(example), top=11),
        "pairs": lambda: kg.find_synonyms(example, min_score=0, top=11),
    }
    return makers[request.param]()


@pytest.mark.parametrize("rows", SLICES, ids=str)
def test_a_slice_of_a_result_is_a_result_of_those_rows(result, rows, monkeypatch):
    monkeypatch.setattr(result, "_rows_at_once", 4)
    records = list(result)
    part = result[rows]
    assert len(records) > 5 and isinstance(part, Result)
    assert list(part) == records[rows]
    assert list(part[::-1][1:]) == records[rows][::-1][1:]
    assert part.table().to_pylist() == result.table().to_pylist()[rows]
    assert list(part.to_frame().columns) == result.table().column_names
    assert len(repr(part).splitlines()) == 1 + len(part)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_results_and_their_slices_can_be_copied_and_pickled(result, duplicate):
    assert list(duplicate(result)) == list(result)
    assert list(duplicate(result[1::2])) == list(result)[1::2]
