"""A real cluster on loopback, and files for it."""

import contextlib
import gzip

import numpy as np
import pytest

pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def start_cluster():
    """`with start_cluster(2) as (client, processes)`: worker processes that have all joined."""
    from fastlearn._cluster import local_cluster

    @contextlib.contextmanager
    def start(workers):
        with local_cluster(workers) as (client, processes):
            client.wait_for_workers(workers, timeout=120)
            yield client, processes

    return start


@pytest.fixture(scope="package")
def client(start_cluster):
    with start_cluster(2) as (client, _):
        yield client


@pytest.fixture(scope="session")
def write_rows():
    def write(path, rows):
        data = "".join(f"{label}\t{text}\n" for label, text in [("label", "text"), *rows]).encode()
        path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)
        return path

    return write


@pytest.fixture(scope="session")
def make_rows():
    """Documents of four topics, sorted by topic. A fifth of their words lean towards it."""

    def make(count, seed=0):
        chance = np.random.default_rng(seed)
        topics = np.sort(chance.choice(4, count, p=[0.4, 0.3, 0.2, 0.1]))
        words = chance.integers(0, 400, (count, 20))
        words = np.where(chance.random(words.shape) < 0.2, words % 40 + 40 * topics[:, None], words)
        return [(f"topic{k}", " ".join(f"w{w}" for w in row)) for k, row in zip(topics, words.tolist(), strict=True)]

    return make


@pytest.fixture(scope="session")
def topics(tmp_path_factory, make_rows, write_rows):
    """A folder with `whole.tsv`, the same rows in `part0.tsv.gz` to `part3.tsv.gz`, and `test.tsv`."""
    folder, rows = tmp_path_factory.mktemp("topics"), make_rows(8000)
    write_rows(folder / "whole.tsv", rows)
    for k in range(4):
        write_rows(folder / f"part{k}.tsv.gz", rows[2000 * k : 2000 * (k + 1)])
    write_rows(folder / "test.tsv", make_rows(4000, seed=1))
    return folder
