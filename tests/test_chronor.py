from functools import partial

import numpy as np
import oracles
import pytest
import torch
from hypothesis import given
from test_temporal_rules import events

import kgtoolkit as kg
from kgtoolkit.embed import chronor, quaternions, steps
from kgtoolkit.embed.batches import BatchMaker
from kgtoolkit.embed.implied import ImpliedEdges, implied_edges
from kgtoolkit.embed.replay import ReplayedStep
from kgtoolkit.embed.settings import Settings
from kgtoolkit.evaluation.protocol import Material

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ENTITIES, LABELS, STEPS = 9, 4, 5


def random_weights(k, seed=0):
    parts, generator = 2 if k == 2 else 4, torch.Generator().manual_seed(seed)
    shapes = (ENTITIES, 5, k), (LABELS, 2, parts), (LABELS, 5, parts), (STEPS + 1, 3, parts)
    return chronor.Weights(*(0.5 * torch.randn(shape, generator=generator) for shape in shapes))


def random_batch(size=12):
    examples = np.random.default_rng(0).integers([ENTITIES, LABELS, ENTITIES, STEPS + 1], size=(size, 4))
    return examples, chronor.Batch(*torch.from_numpy(examples).T, torch.arange(STEPS - 1), torch.arange(1, STEPS))


@pytest.mark.parametrize("k", [2, 3, 4])
def test_scores_equal_those_of_rotation_matrices(k):
    weights, (examples, batch) = random_weights(k), random_batch()
    scores = chronor.query_vectors(weights, batch.subject, batch.label, batch.time) @ weights.entities.flatten(1).T
    expected = [oracles.chronor_scores(weights, subject, label, time) for subject, label, _, time in examples]
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize("k", [2, 3, 4])
@pytest.mark.parametrize("power", [3, 4])
def test_the_loss_equals_the_naive_one(k, power):
    weights, (examples, batch) = random_weights(k), random_batch()
    settings = Settings(k=k, regulariser=f"{power}-norm", regularisation=0.1, time_smoothing=0.2)
    expected = oracles.chronor_loss(weights, examples, power, 0.1, 0.2)
    assert float(chronor.loss(weights, batch, settings)) == pytest.approx(expected, rel=1e-5)


@pytest.fixture
def exact_products(monkeypatch):
    monkeypatch.setattr(steps, "product_type", lambda device: torch.float32)


@pytest.mark.parametrize("conjugate", [False, True])
def test_the_one_pass_quaternion_product_has_the_gradients_of_the_plain_one(conjugate):
    left, right, weight = (table.requires_grad_() for table in torch.randn(3, 7, 5, 4, generator=torch.Generator()))
    signs = torch.tensor([1, -1, -1, -1]) if conjugate else 1
    plain = torch.stack(quaternions.hamilton_product((signs * left).unbind(-1), right.unbind(-1)), dim=-1)
    fast = quaternions.multiply(left, right, conjugate_left=conjugate)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(product, (left, right), weight) for product in (fast, plain)))


def test_a_step_equals_torchs_adagrad(exact_products):
    state = steps.State.fresh(random_weights(2), Settings())
    batch = random_batch()[1]
    twin = chronor.Weights(*(table.requires_grad_() for table in random_weights(2)))
    adagrad = torch.optim.Adagrad(twin, lr=0.1)
    for _ in range(3):
        steps.Step(state, Settings())(batch)
        adagrad.zero_grad()
        chronor.loss(twin, batch, Settings()).backward()
        adagrad.step()
    torch.testing.assert_close(state.weights, twin, atol=1e-4, rtol=0)


def stepped(weights, examples, settings, wrap=lambda step: step, compiled=False):
    """The weights after a step on each batch of the examples, which are (batches, 4, batch size)."""
    make_batch = BatchMaker(weights, examples[:, 2].ravel(), settings)
    step = wrap(steps.Step(steps.State.fresh(weights, settings), settings, compiled=compiled))
    for number, batch in enumerate(examples):
        step(make_batch(batch, np.random.default_rng(number)).mapped(lambda column: column.to(weights.entities.device)))
    return weights


def in_batches(examples, size):
    return examples.reshape(-1, size, 4).transpose(0, 2, 1).copy()


def test_a_sample_that_holds_every_entity_learns_as_the_full_softmax(exact_products):
    examples = in_batches(random_batch(24)[0], 12)
    full, sampled = (stepped(random_weights(2), examples, Settings(negatives=count)) for count in (0, 5000))
    torch.testing.assert_close(sampled, full, atol=1e-4, rtol=0)


@pytest.mark.parametrize("negatives", [0, 4])
def test_a_step_on_the_rows_in_use_equals_one_on_whole_tables(exact_products, monkeypatch, negatives):
    def weights():
        generator = torch.Generator().manual_seed(0)
        shapes = (ENTITIES, 5, 2), (100, 2, 2), (100, 5, 2), (100_000, 3, 2)
        return chronor.Weights(*(0.5 * torch.randn(shape, generator=generator) for shape in shapes))

    def counting(step):
        return lambda batch: rows.append(len(batch.time_rows) + len(batch.relation_rows)) or step(batch)

    rows = []
    settings = Settings(negatives=negatives, batch_size=12)
    examples = in_batches(np.random.default_rng(0).integers([ENTITIES, 100, ENTITIES, 30], size=(36, 4)), 12)
    sparse = stepped(weights(), examples, settings, counting)
    assert max(rows) < 300
    monkeypatch.setattr(BatchMaker, "_rows_in_use", lambda self, table_size, *columns: (None, columns))
    torch.testing.assert_close(sparse, stepped(weights(), examples, settings), atol=1e-5, rtol=0)


def test_steps_go_on_when_torch_cannot_compile_the_backward_pass(monkeypatch, notes):
    from torch._dynamo.backends.common import aot_autograd

    def no_compiler(*_):
        raise OSError("no C compiler")

    backend = aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=no_compiler)
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    examples = in_batches(random_batch(24)[0], 12)
    compiled, plain = (stepped(random_weights(2), examples, Settings(), compiled=flag) for flag in (True, False))
    assert all(map(torch.equal, compiled, plain)) and notes.text.count("Compiling failed") == 1


def test_dropout_drops_whole_points_and_keeps_the_mean_score():
    weights = random_weights(3)
    examples = random_batch()[0].T.copy()
    make_batch = BatchMaker(weights, examples[2], Settings(k=3, dropout=0.25))
    rng = np.random.default_rng(0)
    scales = torch.stack([make_batch(examples, rng).dropout_scales for _ in range(400)]).view(400, 5, 3)
    assert (scales == scales[..., :1]).all()
    assert ((scales == 0).float().mean(), scales.mean()) == pytest.approx((0.25, 1), abs=0.04)


@given(events("abc", most=60))
def test_implied_edges_are_the_naive_ones(facts):
    edges = Material.of(kg.load(facts)).events.both_ways()
    implied = implied_edges(edges, 2)
    found = dict(zip(zip(*implied.edges, strict=True), implied.chances, strict=True))
    assert found == pytest.approx(oracles.implied_edges(list(zip(*edges, strict=True)), 2))


def test_each_implied_edge_is_drawn_as_often_as_its_chance():
    chances = np.array([1, 0.1, 0.5, 0, 0.9])
    rng = np.random.default_rng(0)
    drawn = np.concatenate([ImpliedEdges(None, chances).draw(rng) for _ in range(2000)])
    np.testing.assert_allclose(np.bincount(drawn) / 2000, chances, atol=0.03)


@pytest.mark.parametrize("k", [2, 3])
def test_the_loss_compiles_to_one_graph_with_the_same_gradients(k):
    weights = chronor.Weights(*(table.requires_grad_() for table in random_weights(k)))
    compiled = torch.compile(chronor.loss, backend="aot_eager", fullgraph=True, dynamic=False)
    values = [loss(weights, random_batch()[1], Settings(k=k)) for loss in (chronor.loss, compiled)]
    torch.testing.assert_close(*(torch.autograd.grad(value, weights) for value in values))


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_replayed_steps_on_the_gpu_equal_plain_ones_on_the_cpu(exact_products, notes, compiled):
    examples = in_batches(random_batch(96)[0], 12)
    on_gpu = stepped(random_weights(2).to("cuda"), examples, Settings(), ReplayedStep, compiled)
    assert "goes on without" not in notes.text
    torch.testing.assert_close(on_gpu.to("cpu"), stepped(random_weights(2), examples, Settings()), atol=1e-3, rtol=0)


@needs_gpu
def test_a_model_from_the_gpu_opens_on_the_cpu(example, tmp_path):
    trained = kg.train(example, device="cuda", preset="quick", save=tmp_path)
    query = {"subject": "Ada Alder", "relation": "father", "top": 1}
    assert kg.load_model(tmp_path, device="cpu").predict(**query)[0]["answer"] == trained.predict(**query)[0]["answer"]
