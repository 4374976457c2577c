import numpy as np
import oracles
import pytest
import torch

import kgtoolkit as kg
from kgtoolkit.embed import chronor, steps
from kgtoolkit.embed.settings import Settings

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


def test_a_step_equals_torchs_adagrad(monkeypatch):
    monkeypatch.setattr(steps, "product_type", lambda device: torch.float32)
    state, batch = steps.State.fresh(random_weights(2)), random_batch()[1]
    twin = chronor.Weights(*(table.requires_grad_() for table in random_weights(2)))
    adagrad = torch.optim.Adagrad(twin, lr=0.1)
    for _ in range(3):
        steps.Step(Settings(), torch.device("cpu"))(state, batch)
        adagrad.zero_grad()
        chronor.loss(twin, batch, Settings()).backward()
        adagrad.step()
    torch.testing.assert_close(state.weights, twin, atol=1e-4, rtol=0)


def test_a_sample_that_holds_every_entity_learns_as_the_full_softmax(monkeypatch):
    monkeypatch.setattr(steps, "product_type", lambda device: torch.float32)
    settings, examples = Settings(negatives=5000), random_batch(24)[0]
    full, sampled = (steps.State.fresh(random_weights(2)) for _ in range(2))
    step = steps.Step(settings, torch.device("cpu"))
    for softmax in (steps.FullSoftmax(full, step), steps.SampledSoftmax(sampled, step, examples[:, 2], settings)):
        softmax.epoch(examples.reshape(2, 12, 4).transpose(0, 2, 1).copy(), np.random.default_rng(0), lambda: None)
    torch.testing.assert_close(sampled.weights, full.weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("k", [2, 3])
def test_the_loss_compiles_to_one_graph_with_the_same_gradients(k):
    weights = chronor.Weights(*(table.requires_grad_() for table in random_weights(k)))
    compiled = torch.compile(chronor.loss, backend="aot_eager", fullgraph=True, dynamic=False)
    values = [loss(weights, random_batch()[1], Settings(k=k)) for loss in (chronor.loss, compiled)]
    torch.testing.assert_close(*(torch.autograd.grad(value, weights) for value in values))


@needs_gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_replayed_steps_on_the_gpu_equal_plain_ones_on_the_cpu(monkeypatch, compiled):
    monkeypatch.setattr(steps, "product_type", lambda device: torch.float32)
    examples = random_batch(96)[0].reshape(8, 12, 4).transpose(0, 2, 1).copy()
    states = []
    for device in map(torch.device, ("cpu", "cuda")):
        states.append(steps.State.fresh(random_weights(2)).to(device))
        step = steps.Step(Settings(), device, compiled=compiled and device.type == "cuda")
        steps.FullSoftmax(states[-1], step).epoch(examples, np.random.default_rng(0), lambda: None)
    torch.testing.assert_close(states[1].weights.to("cpu"), states[0].weights, atol=1e-3, rtol=0)


@needs_gpu
def test_a_model_from_the_gpu_opens_on_the_cpu(example, tmp_path):
    trained = kg.train(example, device="cuda", preset="quick", save=tmp_path)
    query = {"subject": "Ada Alder", "relation": "father", "top": 1}
    assert kg.load_model(tmp_path, device="cpu").predict(**query)[0]["answer"] == trained.predict(**query)[0]["answer"]
