"""Whatever a program has told torch, our calls give the same results and leave its settings alone."""

import contextlib
from functools import partial

import pytest
import torch

import kgtoolkit as kg
from kgtoolkit.example import example_facts


@contextlib.contextmanager
def set_to(getter, setter, value):
    earlier = getter()
    setter(value)
    try:
        yield
        assert getter() == value
    finally:
        setter(earlier)


def in_bfloat16_products():
    products = torch.backends.mkldnn.matmul
    return set_to(lambda: products.fp32_precision, lambda value: setattr(products, "fp32_precision", value), "bf16")


SETTINGS = {
    "float64": lambda: set_to(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
    "another default device": lambda: torch.device("meta"),
    "inference mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
    "rounded products": in_bfloat16_products,
}


def results(folder):
    facts = example_facts()[::4]
    model = kg.train(facts, dim=8, epochs=1, history_examples=500, device="cpu", learn_all=False)
    model.save(folder)
    query = {"subject": "Ada Alder", "relation": "visits", "time": "2024-03-04"}
    return [
        list(model.predict(**query)),
        list(kg.load_model(folder, device="cpu").predict(**query)),
        model.evaluate(example_facts()[1::40]).test,
        model.vectors()[0],
        list(kg.audit(facts[::4], top=3)),
        list(kg.forecast(facts[::2], top=3)),
    ]


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return results(tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_programs_own_torch_settings_change_nothing(usual, tmp_path, name):
    with SETTINGS[name]():
        assert results(tmp_path) == usual


def test_an_inherited_precision_is_inherited_again_after_our_calls():
    with set_to(lambda: torch.backends.fp32_precision, partial(setattr, torch.backends, "fp32_precision"), "tf32"):
        kg.train([("a", "r", "b")], method="chronor", dim=2, epochs=1, device="cpu")
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    assert torch.backends.cuda.matmul.fp32_precision == "none"
