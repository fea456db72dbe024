"""Starting, losing and leaving a cluster."""

import gc
import io
import os
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import fastlearn as fl
from fastlearn._cluster import Cluster
from fastlearn._cluster._pool import WorkerPool
from fastlearn._system import core_count
from fastlearn.errors import FastlearnError, ParameterError

SMALL = {"bits": 16, "char_ngrams": 0}


def command(*arguments, **options):
    run = [sys.executable, "-m", "fastlearn", *map(str, arguments)]
    return subprocess.run(run, capture_output=True, text=True, timeout=600, **options)


def kill_during(monkeypatch, client, task, partition, skip=0):
    """Kill a partition's worker as soon as it has been given a task. Returns a list that then holds its process id."""
    pids, submit, killed, given = client.run(os.getpid), WorkerPool.submit, [], []

    def submit_and_kill(self, to_partition, function, *arguments):
        future = submit(self, to_partition, function, *arguments)
        given.extend([future] * ((function.__name__, to_partition) == (task, partition)))
        if len(given) > skip and not killed:
            killed.append(pids[self._homes[partition]])
            psutil.Process(killed[0]).kill()
        return future

    monkeypatch.setattr(WorkerPool, "submit", submit_and_kill)
    return killed


@pytest.mark.parametrize(
    ("model", "data", "task", "partition", "skip"),
    [
        ("svm", "part*.tsv.gz", "_on_parcels", 1, 1),
        ("logistic", "whole.tsv", "merged", 0, 1),
        ("nb", "part*.tsv.gz", "read_stats", 0, 0),
        ("forest", "part*.tsv.gz", "_learn_members", 1, 0),
    ],
)
def test_killing_a_worker_changes_nothing(
    client, start_cluster, topics, make_rows, monkeypatch, model, data, task, partition, skip
):
    options = {"model": model, **SMALL, **({"n_estimators": 6} if model == "forest" else {})}
    calm = fl.train(topics / data, client=client, **options)
    with start_cluster(2) as (doomed, _):
        killed = kill_during(monkeypatch, doomed, task, partition, skip)
        disturbed = fl.train(topics / data, client=doomed, **options)
        assert killed
        assert len(doomed.nthreads()) == 1
    texts = [text for _, text in make_rows(300, seed=2)]
    np.testing.assert_array_equal(disturbed.predict_proba(texts), calm.predict_proba(texts))
    assert disturbed.explain() == calm.explain()


def test_losing_every_local_worker_is_an_error():
    with pytest.raises(FastlearnError, match="Every worker has died"), Cluster(1).connect() as pool:
        pool._processes[0].kill()
        pool.run(0, time.sleep, 60)


def limit_memory(limit, dask_worker):
    """What Dask's own monitor does, several times a second, on a worker that has a limit."""
    manager = dask_worker.memory_manager
    manager.memory_limit = limit
    manager._maybe_pause_or_unpause(dask_worker, dask_worker.monitor.get_process_memory())


def test_a_paused_worker_is_an_error_only_if_the_job_cannot_go_on(start_cluster, topics, monkeypatch):
    monkeypatch.setattr("fastlearn._cluster._pool._SECONDS_PAUSED", 1, raising=False)
    with start_cluster(2) as (client, _):
        first, second = client.nthreads()
        client.run(limit_memory, 10**7, workers=[first])
        assert fl.train(topics / "whole.tsv", client=client, **SMALL).info()["rows"] == 8000
        client.run(limit_memory, 10**7, workers=[second])
        with pytest.raises(FastlearnError, match=r"paused the worker at tcp.*10\.0 MB"):
            fl.train(topics / "whole.tsv", client=client, **SMALL)


def test_a_worker_that_pauses_with_a_task_in_its_queue_is_named(start_cluster, monkeypatch):
    monkeypatch.setattr("fastlearn._cluster._pool._SECONDS_PAUSED", 1, raising=False)
    with start_cluster(1) as (client, _), Cluster(client=client).connect() as pool:
        tasks = [pool.submit(0, time.sleep, 0.5) for _ in range(3)]
        pool.wait(tasks[:1])
        client.run(limit_memory, 10**7)
        with pytest.raises(FastlearnError, match="paused the worker"):
            pool.wait(tasks)


def test_an_adaptive_cluster_with_no_workers_starts_one(topics):
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **loopback) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        with Client(cluster, set_as_default=False) as client:
            assert fl.train(topics / "whole.tsv", client=client, **SMALL).info()["rows"] == 8000
            assert not client.futures


def test_an_unreachable_scheduler_is_named(topics, tmp_path):
    with socket.socket() as closed:  # bound, so that nothing else can listen there
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = command("train", topics / "whole.tsv", "-o", tmp_path / "model.fl", "--scheduler", address)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: Cannot reach a Dask scheduler at {address} within 4 seconds.")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("cluster", [{"scheduler": ""}, {"scheduler": "nonsense://127.0.0.1:1"}, {"client": "text"}])
def test_what_is_no_cluster_is_refused(topics, cluster):
    with pytest.raises(ParameterError, match=next(iter(cluster))):
        fl.train(topics / "whole.tsv", **cluster)


def test_pipes_and_open_files_are_refused(tmp_path):
    with pytest.raises(ParameterError, match="workers cannot share a pipe or an open file"):
        fl.train(io.BytesIO(b"a\tb\n"), workers=2)
    done = command("train", "-", "-o", tmp_path / "model.fl", "--workers", 2, input="a\tb\n")
    assert (done.returncode, "stdin: workers cannot share a pipe" in done.stderr) == (2, True)


def test_the_commands_take_a_scheduler_and_relative_paths(client, topics, tmp_path):
    model, cluster = tmp_path / "model.fl", ("--scheduler", client.scheduler.address)
    assert command("train", "part*.tsv.gz", "-o", model, *cluster, cwd=topics).returncode == 0
    done = command("predict", model, "test.tsv", *cluster, cwd=topics)
    truth = [line.split("\t")[0] for line in (topics / "test.tsv").read_text().splitlines()[1:]]
    right = np.mean([line.split("\t")[0] == label for line, label in zip(done.stdout.splitlines(), truth, strict=True)])
    assert right == pytest.approx(fl.load(model).evaluate(topics / "test.tsv")["accuracy"])


def test_a_script_needs_no_main_guard_and_leaves_no_process_or_file(topics, tmp_path):
    (tmp_path / "temp").mkdir()
    (tmp_path / "script.py").write_text(
        "import fastlearn as fl, psutil\n"
        f"print(fl.train({str(topics / 'whole.tsv')!r}, workers=2, bits=16).info()['rows'])\n"
        "print(psutil.Process().children())\n"
    )
    env = {**os.environ, "TMPDIR": str(tmp_path / "temp")}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, env=env)
    assert (done.stdout, done.stderr) == ("8000\n[]\n", "")
    assert not list((tmp_path / "temp").iterdir())


def test_a_local_cluster_listens_on_loopback_only_and_has_no_dashboard(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert set(listening) == {"127.0.0.1"}
    assert not client.cluster.scheduler.http_application.applications


def test_workers_share_the_cores(client):
    with Cluster(client=client).connect() as pool:
        assert (pool.partitions, pool.threads) == (2, 1)
    with Cluster(1).connect() as pool:
        assert pool.threads == core_count()


def test_a_job_leaves_nothing_on_the_workers(client, topics):
    def kept():
        from fastlearn._cluster._worker import _caches

        return sum(len(cache._kept) for cache in _caches.values())

    fl.train(topics / "whole.tsv", client=client, **SMALL)
    assert not any(client.run(kept).values())
    assert not client.futures


def test_a_clients_other_work_survives_a_job(client, topics):
    other = client.submit(sum, [1, 2])
    fl.train(topics / "part*.tsv.gz", model="forest", n_estimators=4, client=client, **SMALL)
    assert client.submit(abs, other).result() == 3


def test_no_read_is_under_way_on_a_workers_stdin(client):
    """On Windows, such a read would block the loading of SciPy. A read of the null device never waits."""
    assert all(client.run(lambda: os.path.samestat(os.fstat(0), os.stat(os.devnull))).values())


def test_a_worker_ends_when_its_parent_does(start_cluster):
    with start_cluster(1) as (_, (process,)):
        process.stdin.close()
        process.stdin = None
        assert process.wait(60) == 0


def test_workers_let_go_of_a_result_that_was_long_waited_for(client, monkeypatch):
    monkeypatch.setattr("fastlearn._cluster._pool._TICK", 0.01)
    gc.disable()  # a client that makes few objects may not collect for a whole job
    try:
        with Cluster(client=client).connect() as pool:
            key = pool.run(0, time.sleep, 0.2).key
            for _ in range(200):
                if not (is_held := key in client.who_has()):
                    break
                time.sleep(0.05)
            assert not is_held
    finally:
        gc.enable()
