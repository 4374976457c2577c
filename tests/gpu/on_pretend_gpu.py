"""The GPU path, on a device that keeps CUDA's rules but computes on the CPU. `test_pretend_gpu.py` runs this file."""

import contextlib
import json
import random
import re

import pytest
import torch
from pretend_gpu import OnGpu, pretend_gpu
from torch.utils._python_dispatch import TorchDispatchMode

import kgtoolkit as kg
from kgtoolkit.embed import steps, training
from kgtoolkit.example import example_facts

FACTS = example_facts()[::3]
CHRONOR = {"dim": 8, "epochs": 2, "batch_size": 64}
SMALL = {"chronor": CHRONOR, "rules": {"history_examples": 1000}, "combined": CHRONOR | {"history_examples": 1000}}
QUERIES = [
    ("Ada Alder", "visits", "?", "2024-03-04"),
    ("?", "father", "Finn Alder"),
    ("Ada Alder", "?", "Finn Alder"),
    ("Ada Alder", "visits", "Winter Mill Fair", "?"),
    ("Ada Alder", "father", "Finn Alder"),
]


@pytest.fixture
def gpu():
    with pretend_gpu() as gpu:
        yield gpu


@pytest.fixture
def exact_products(monkeypatch):
    monkeypatch.setattr(steps, "product_type", lambda device: torch.float32)


def chronor(facts=FACTS, **options):
    return kg.train(facts, **{"method": "chronor", "preset": "paper", "learn_all": False} | CHRONOR | options)


def weights(model):
    return model.learnt.predictor.embedding.weights


def assert_same_weights(one, other):
    torch.testing.assert_close(weights(one).to("cpu"), weights(other).to("cpu"), atol=2e-3, rtol=0)


def random_events(count, entities, relations=4, times=20):
    rng = random.Random(0)
    sizes = entities, relations, entities, times
    return [(f"e{s}", f"r{r}", f"e{o}", t) for s, r, o, t in (map(rng.randrange, sizes) for _ in range(count))]


@pytest.mark.parametrize("method", SMALL)
def test_each_method_trains_updates_saves_opens_and_answers(gpu, tmp_path, method):
    trained = kg.train(example_facts(), method=method, save=tmp_path, **SMALL[method])
    assert (gpu.replays > 0) == (method != "rules")
    answers = trained.predict_many(QUERIES, top=2).records()
    assert {row["query"] for row in answers} == {1, 2, 3, 4, 5}
    for device in ("cuda", "cpu"):
        opened = kg.load_model(tmp_path, device=device).predict_many(QUERIES, top=2)
        assert [row["score"] for row in opened] == pytest.approx([row["score"] for row in answers], abs=1e-3)

    new = [("Zed", "father", "Finn Alder"), ("Zed", "visits", "Winter Mill Fair", "2024-12-02")]
    assert trained.evaluate(new).test.mrr > 0
    for earlier in (trained, tmp_path):
        updated = kg.train(new, update=earlier, learn_all=False)
        assert updated.predict(subject="Zed", relation="father", object="Finn Alder")[0]["known"]
    if method != "rules":
        assert weights(updated).entities.is_cuda and len(updated.vectors())
    assert len(kg.forecast(model=trained, top=3)) == 3


@pytest.mark.parametrize("method", ["chronor", "combined"])
def test_tuning_runs_its_trials(gpu, notes, method):
    fixed = {"regularisation": 0.01, "time_smoothing": 0.01, "learn_all": False}
    tuned = kg.train(FACTS, method=method, tune=True, **SMALL[method] | fixed | {"epochs": 1})
    assert "Trial 3" in notes.text and weights(tuned).entities.is_cuda


def test_the_command_trains_and_answers(gpu, run):
    query = "--subject", "Ada Alder", "--relation", "father", "--format", "json"
    result = run("link-predict", "--kg", "example", "--preset", "paper", "--dim", 8, "--epochs", 1, *query)
    assert "Training ChronoR on cuda" in result.stderr and len(json.loads(result.stdout)) == 10


@pytest.mark.parametrize("changes", [{}, {"k": 3}, {"k": 4}, {"negatives": 16}])
def test_the_gpu_learns_what_the_cpu_does(gpu, exact_products, changes):
    facts = random_events(600, entities=30, relations=50, times=2000)  # A batch uses only some rows of each table.
    on_gpu, on_cpu = (chronor(facts, device=device, epochs=1, **changes) for device in ("cuda", "cpu"))
    assert (gpu.replays > 0) == ("negatives" not in changes)
    assert_same_weights(on_gpu, on_cpu)


def promised_bytes(facts, **options):
    with pretend_gpu(memory=10**6), pytest.raises(kg.JobError, match="needs about") as refusal:
        chronor(facts, **options)
    return 1e9 * float(re.search(r"about ([\d.]+) GB", str(refusal.value))[1])


@pytest.mark.parametrize(("train", "test", "batch_size"), [(300, 11_400, 64), (2000, 100, 1000)])
def test_a_job_takes_no_more_memory_than_was_promised(write, train, test, batch_size):
    lines = ["\t".join(map(str, fact)) + "\n" for fact in random_events(train + 20 + test, entities=500)]
    write("g/train.txt", "".join(lines[:train]))
    write("g/valid.txt", "".join(lines[train:-test]))
    folder = write("g/test.txt", "".join(lines[-test:])).parent
    options = {"dim": 1600, "epochs": 1, "batch_size": batch_size}
    promised = promised_bytes(folder, **options)
    with pretend_gpu() as gpu:
        chronor(folder, **options)
    assert 0 < gpu.peak < promised


class HostTensors(TorchDispatchMode):
    """Notes the size of the largest tensor that is made on the host."""

    largest = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not isinstance(result, OnGpu):
            self.largest = max(self.largest, result.nbytes)
        return result


def test_the_weights_are_never_whole_on_the_host(gpu):
    facts = [(f"e{number}", "r", f"e{number + 1}") for number in range(0, 1000, 2)]
    with HostTensors() as on_host:
        model = chronor(facts, dim=2000, epochs=1, batch_size=500)
    assert 0 < on_host.largest < weights(model).entities.nbytes / 3


def test_checkpoints_that_the_host_cannot_hold_are_refused_at_the_start(gpu, monkeypatch, tmp_path):
    monkeypatch.setattr("kgtoolkit.embed.budget.free_memory", lambda: 10**4)
    with pytest.raises(kg.JobError, match="GB on cpu"):
        chronor(save=tmp_path)
    assert gpu.replays == 0


def test_training_goes_on_when_compiling_fails(gpu, monkeypatch, notes):
    def without_python_h(*_):
        raise RuntimeError("fatal error: Python.h: No such file or directory")

    plain = chronor()
    monkeypatch.setattr(training, "can_compile", lambda device: True)
    monkeypatch.setattr(training, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(torch, "compile", lambda *_, **__: without_python_h)
    assert_same_weights(chronor(), plain)
    assert notes.text.count("Compiling failed (fatal error: Python.h") == 1


def test_training_goes_on_when_no_graph_can_be_captured(gpu, monkeypatch, notes):
    capturing = torch.cuda.graph

    @contextlib.contextmanager
    def failing(graph, **options):
        with capturing(graph, **options):
            yield
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    replayed = chronor()
    replays = gpu.replays
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "graph", failing)
        assert_same_weights(chronor(), replayed)
    assert gpu.replays == replays and notes.text.count("No CUDA graph could be captured") == 1


def test_a_gpu_without_kernels_is_passed_over_unless_it_is_asked_for(gpu, monkeypatch, run):
    def no_kernel(tensor):
        raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nHints")

    monkeypatch.setattr(gpu, "_held", no_kernel)
    arguments = "link-predict", "--kg", "example", "--method", "chronor", "--epochs", 1
    messages = run(*arguments).stderr
    assert messages.count("no kernel image") == 1 and "Training ChronoR on cpu" in messages
    assert "Pass --device cpu" in run(*arguments, "--device", "cuda", status=1).stderr


def test_a_users_tf32_neither_fails_nor_reaches_our_products(gpu, monkeypatch):
    products = torch.backends.cuda.matmul
    seen = set()
    rank = training.rank_events
    monkeypatch.setattr(training, "rank_events", lambda *given: seen.add(products.fp32_precision) or rank(*given))
    products.fp32_precision = "tf32"
    try:
        assert len(chronor().predict_many(QUERIES[:1]))
        assert seen == {"ieee"} and products.fp32_precision == "tf32"
    finally:
        products.fp32_precision = "none"


def run_out_of_memory(gpu, monkeypatch, where, call):
    """The GPU is full from this call of the function on."""
    module, name = where
    function = getattr(module, name)
    calls = iter(range(1, 10**6))

    def filling(*arguments):
        if next(calls) == call:
            gpu.memory = 0
        return function(*arguments)

    monkeypatch.setattr(module, name, filling)


@pytest.mark.parametrize("method", ["chronor", "combined"])
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_run_that_ran_out_of_memory_is_resumed_on_either_device(gpu, monkeypatch, notes, tmp_path, method, device):
    """The two devices default to different presets and, with this limit, to different softmaxes."""
    monkeypatch.setattr("kgtoolkit.embed.settings._FULL_SOFTMAX_ENTITIES", {"cpu": 10, "cuda": 1000})
    options = SMALL[method] | {"method": method, "save": tmp_path, "learn_all": False}
    with monkeypatch.context() as patch, pytest.raises(kg.JobError, match="--device cpu, with --resume"):
        run_out_of_memory(gpu, patch, (training, "rank_events"), call=2)
        kg.train(FACTS, **options)
    gpu.memory = 80 << 30
    resumed = kg.train(FACTS, resume=True, device=device, **options)
    assert "Resuming after epoch 1." in notes.text and weights(resumed).entities.device.type == device


def test_running_out_of_memory_after_training_costs_no_epoch(gpu, monkeypatch, notes, tmp_path):
    monkeypatch.setattr("kgtoolkit.embed.checkpoints._WORK_PER_WRITE", 10**9)
    with monkeypatch.context() as patch, pytest.raises(kg.JobError, match="out of memory"):
        run_out_of_memory(gpu, patch, (kg.evaluation.report, "rank_events"), call=1)
        chronor(save=tmp_path, epochs=3)
    chronor(save=tmp_path, epochs=3, resume=True, device="cpu")
    assert "Resuming after epoch 3." in notes.text
