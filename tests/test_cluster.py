import gc
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from distributed import Client, LocalCluster, WorkerPlugin
from strategies import random_graph

import kgtoolkit as kg
from kgtoolkit.cluster.connecting import connected
from kgtoolkit.cluster.parcels import Post
from kgtoolkit.embed.settings import choose_settings
from kgtoolkit.store.index import index_facts

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
TUNING = {"method": "chronor", "dim": 16, "epochs": 2, "device": "cpu", "threads": 1, "learn_all": False, "tune": True}


def local_cluster(workers):
    return LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=0, silence_logs=50, **LOOPBACK)


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def graph():
    return kg.load(random_graph(5, entities=200, relations=6, facts=2500))


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.rglob(".kgtool-shared-*"))


def tasks_done(client):
    """By each worker, so far."""
    return np.array(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))


def listening(process):
    return {link.laddr for link in process.net_connections() if link.status == psutil.CONN_LISTEN}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_atoms": 4},
        {"max_atoms": 4, "injective": True, "head": "r1", "pruning": "none"},
        {"constants": True},
        {"constants": True, "top": 200},
        {"constants_for": "r2", "injective": True, "max_atoms": 2, "exclude": "r0"},
    ],
    ids=str,
)
def test_two_workers_find_exactly_the_single_machines_rules(client, graph, options):
    options = {"min_head_coverage": 0, "min_pca_confidence": 0.01} | options
    expected, before = kg.mine_rules(graph, **options).table(), tasks_done(client)
    assert len(expected) > 10 and kg.mine_rules(graph, scheduler=client, **options).table().equals(expected)
    assert (tasks_done(client) > before).all()


def test_an_index_is_the_same_from_one_shard_from_threads_and_from_workers(client, graph, monkeypatch):
    def columns(threads, cluster=None):
        index = index_facts(graph, np.ones(len(graph), bool), threads, cluster)
        return [(ids.dtype, ids.tolist()) for ids in (*index.by_label, *index.by_neighbour, *index.rows)]

    expected = columns(1)
    monkeypatch.setattr("kgtoolkit.store.index._FEWEST_IN_A_SHARD", 1)
    assert columns(3) == columns(64) == expected
    with connected(client, None) as cluster:
        assert columns(1, cluster) == expected


@pytest.mark.parametrize("command", ["mine-rules", "synonyms"])
def test_a_command_takes_an_address_and_shares_a_copy_beside_the_graph(client, run, example, tmp_path, command):
    (tmp_path / "graphs").mkdir()
    kg.save(example, path := tmp_path / "graphs" / "example.tsv")
    before = tasks_done(client)
    result = run(command, "--kg", path, "--scheduler", client.scheduler.address)
    assert result.stdout == run(command, "--kg", path).stdout and len(result.stdout.splitlines()) > 3
    assert (tasks_done(client) > before).all() and list(path.parent.iterdir()) == [path]


def test_workers_map_large_arrays_from_a_private_folder(client):
    numbers = np.arange(10_000)
    with connected(client, None) as cluster:
        ((total, files),) = cluster.map(
            lambda _: (numbers.sum(), [m.path for m in psutil.Process().memory_maps()]), [0]
        )
        (file,) = [Path(file) for file in files if ".kgtool-shared-" in file]
        assert total == numbers.sum() and file.read_bytes() == numbers.tobytes()
        assert file.parent.stat().st_mode & 0o077 == 0


def test_a_shared_file_lasts_as_long_as_a_parcel_or_an_array_needs_it(tmp_path):
    post, numbers = Post(tmp_path, is_client=True), np.arange(10_000)
    first, second = post.pack(numbers), post.pack([numbers, "again"])
    assert len(list(tmp_path.iterdir())) == 1
    del numbers, first
    assert Post(tmp_path, is_client=False).unpack(second.data)[0].tolist() == list(range(10_000))
    del second
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_nothing_listens_beyond_loopback_and_our_client_not_at_all(client):
    before = listening(psutil.Process())
    with connected(client.scheduler.address, None):
        assert listening(psutil.Process()) == before
    workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
    assert {address.ip for address in before.union(*map(listening, workers))} == {"127.0.0.1"}


def test_too_many_rules_from_workers_are_refused(client, graph, monkeypatch):
    monkeypatch.setattr("kgtoolkit.rules.keeping._WORTH_CHECKING", 200_000)
    monkeypatch.setattr("kgtoolkit.rules.keeping.free_memory", lambda: 1000)
    options = {"min_head_coverage": 0, "min_pca_confidence": 0, "scheduler": client}
    assert len(kg.mine_rules(graph, constants=True, max_atoms=2, **options))
    with pytest.raises(kg.JobError, match="too many for memory"):
        kg.mine_rules(graph, constants=True, **options)


def test_tuning_picks_the_same_on_two_workers_on_one_and_without_a_cluster(client, example, notes, monkeypatch):
    def far_from_the_peak(*arguments):
        return choose_settings(*arguments).changed(regularisation=0.1)

    def tuned(**options):
        notes.clear()
        model = kg.train(example, time_smoothing=0.01, **TUNING | options)
        return model, [message for message in notes.messages if message.startswith(("Trial", "Chose"))]

    monkeypatch.setattr("kgtoolkit.predict.embedding_learning.choose_settings", far_from_the_peak)
    expected, trials = tuned()
    assert len(trials) > 5 and trials[0].partition("with ")[2] != trials[-1].removeprefix("Chose ")
    before = tasks_done(client)
    on_two = tuned(scheduler=client)
    assert (tasks_done(client) > before).all()
    with local_cluster(1) as single:
        on_one = tuned(scheduler=single.scheduler_address)
    for model, its_trials in (on_two, on_one):
        assert (model.settings, its_trials) == (expected.settings, trials)
        assert all(map(torch.equal, *(m.learnt.predictor.embedding.weights for m in (model, expected))))


def test_tuning_on_workers_resumes_from_its_finished_trials(client, example, tmp_path, notes, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    options = TUNING | {"scheduler": client, "save": tmp_path / "m", "time_smoothing": 0.01, "relation_share": 0.2}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("kgtoolkit.embed.tuning.note", interrupt)
        kg.train(example, **options)
    resumed = kg.train(example, resume=True, **options)
    assert "Resuming after epoch 2" in notes.text
    assert resumed.report.summary() == kg.train(example, **options | {"scheduler": None}).report.summary()


@pytest.mark.parametrize("command", ["mine-rules", "synonyms", "link-predict --tune"])
def test_a_scheduler_that_cannot_be_reached_is_one_message(run, command, monkeypatch):
    monkeypatch.setattr("kgtoolkit.cluster.dispatch._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = run(*command.split(), "--kg", "example", "--scheduler", address, status=1)
    assert f"Cannot reach a Dask scheduler at {address}" in result.stderr and not result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("command", ["mine-rules", "link-predict --tune"])
def test_a_worker_that_cannot_see_the_graph_is_one_message(client, run, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # As on two machines, the path leads elsewhere in each process.
    options = "--scheduler", client.scheduler.address, "--shared-folder", "/proc/self/cwd"
    message = run(*command.split(), "--kg", "example", *options, status=1).stderr.splitlines()[-1]
    assert "The worker tcp://127.0.0.1" in message and "cannot see the graph" in message


def test_workers_with_another_version_are_refused(client, monkeypatch):
    monkeypatch.setattr("kgtoolkit.cluster.worker.__version__", "0.0")
    with pytest.raises(kg.JobError, match=r"but this is kgtoolkit 0\.0"):
        kg.mine_rules("example", scheduler=client)


def test_a_cluster_without_workers_is_an_error_not_a_wait(monkeypatch):
    monkeypatch.setattr("kgtoolkit.cluster.dispatch._SECONDS_WITHOUT_WORKERS", 0)
    with local_cluster(0) as empty, pytest.raises(kg.JobError, match="has no workers"):
        kg.mine_rules("example", scheduler=empty.scheduler_address)


def test_a_client_that_loses_its_scheduler_midway_is_an_error(client):
    with Client(client.scheduler.address, set_as_default=False) as doomed, connected(doomed, None) as cluster:
        task = cluster.start(time.sleep, 1)
        doomed.loop.add_callback(doomed.scheduler_comm.comm.abort)
        with pytest.raises(kg.JobError, match="stopped answering"):
            cluster.output(task)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("mine-rules --scheduler=", "--scheduler must be an address"),
        ("mine-rules --scheduler 127.0.0.1:port", "--scheduler must be an address"),
        ("mine-rules --shared-folder .", "--shared-folder goes with --scheduler"),
        ("mine-rules --temporal --scheduler 127.0.0.1:1", "Leave --scheduler out"),
        ("link-predict --scheduler 127.0.0.1:1", "--scheduler goes with --tune"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(run, arguments, message):
    assert message in run(*arguments.split(), "--kg", "example", status=2).stderr


def test_without_dask_mining_works_and_a_scheduler_names_the_extra():
    code = """import sys; sys.modules["dask"] = sys.modules["distributed"] = sys.modules["cloudpickle"] = None
import kgtoolkit as kg
from kgtoolkit.embed.settings import choose_settings
print(len(kg.mine_rules("example")))
kg.mine_rules("example", scheduler="127.0.0.1:1")"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert int(result.stdout) > 0 and "JobError: --scheduler needs Dask" in result.stderr


@pytest.mark.parametrize("options", [{}, {"constants": True, "top": 200}], ids=str)
def test_the_rules_are_the_same_when_a_worker_is_killed_midway(client, graph, tmp_path, options):
    """Last in this file, since the worker's successor has to load everything anew."""
    last_words = tmp_path / "killed"

    class Killer(WorkerPlugin):
        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += (start, finish) == ("executing", "memory")
            if finish == "executing" and self.finished >= (30 if options else 5):
                last_words.write_text(f"{key[0]} {key[1]}")
                os.kill(os.getpid(), signal.SIGKILL)

    async def arm(dask_worker):
        await dask_worker.plugin_add(Killer())

    client.wait_for_workers(2, timeout=60)
    address, pid = min(client.run(os.getpid).items())
    client.run(arm, workers=[address])
    options = {"min_head_coverage": 0, "min_pca_confidence": 0.01} | options
    assert kg.mine_rules(graph, scheduler=client, **options).table().equals(kg.mine_rules(graph, **options).table())
    assert not psutil.pid_exists(pid)
    name, number = last_words.read_text().split()
    story = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.story((name, int(number))))
    states = [finish for key, _, finish, *_ in story if tuple(key) == (name, int(number))]
    assert states.count("processing") >= 2 and "memory" in states  # Another worker did its task.
