"""The model file: damage is refused, a failed save loses nothing, and every released format goes on loading."""

import errno
import gzip
import io
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastlearn as fl
from fastlearn._base import read_model_file
from fastlearn._base._model_file import FORMAT_VERSION, write_model_file

FORMATS = Path(__file__).parent / "formats"
KEPT = sorted(FORMATS.glob("v*/*.fl"))
TEXTS = ["good film", "fine plot", "bad film", "dull plot"]


@pytest.fixture
def saved(tmp_path):
    fl.Model().fit(TEXTS, list("ppnn")).save(tmp_path / "m.fl")
    return tmp_path / "m.fl"


def test_a_file_of_each_format_version_is_kept():
    assert {path.parent.name for path in KEPT} == {f"v{version}" for version in range(1, FORMAT_VERSION + 1)}


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_predicts_as_it_did_and_goes_on_learning(path):
    expected = json.loads((path.parent / "expected.json").read_text("utf-8"))
    wanted, loaded = expected["files"][path.name], fl.load(path)
    inputs = expected[wanted["inputs"]]
    if hasattr(loaded, "transform"):
        X = loaded.transform(inputs)
        assert X.indices.tolist() == wanted["columns"]
        np.testing.assert_allclose(X.data, wanted["values"], atol=1e-6)
        return
    np.testing.assert_allclose(loaded.predict_proba(inputs), wanted["probabilities"], atol=1e-4)
    assert loaded.predict(inputs).tolist() == wanted["labels"]
    if wanted["next"]:
        assert not np.allclose(
            loaded.partial_fit(inputs, wanted["next"]).predict_proba(inputs), wanted["probabilities"]
        )


def test_a_cut_or_flipped_file_is_refused_or_unharmed(saved):
    data, wanted = saved.read_bytes(), fl.load(saved).predict_proba(TEXTS)
    for length in range(0, len(data), 97):
        saved.write_bytes(data[:length])
        with pytest.raises(fl.ModelFileError, match=r"m\.fl"):
            fl.load(saved)
    refused = 0
    for place in range(0, len(data), 11):
        saved.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        try:
            np.testing.assert_array_equal(fl.load(saved).predict_proba(TEXTS), wanted)  # it hit a date or the like
        except fl.ModelFileError:
            refused += 1
    assert refused > len(data) / 11 / 2


def places(content, path=()):
    parts = content.items() if isinstance(content, dict) else enumerate(content) if isinstance(content, list) else ()
    for key, part in parts:
        yield content, key, (*path, key)
        yield from places(part, (*path, key))


def test_content_that_makes_no_sense_is_refused_or_harmless(saved):
    content, refused = read_model_file(saved)._content, 0
    for parent, key, path in list(places(content)):
        value = parent[key]
        wrong = (
            [value[:-1], np.full_like(value, 2**31 - 1 if value.itemsize > 1 else 255)]
            if isinstance(value, np.ndarray)
            else [-1, 1 << 40, "x", None]
        )
        for parent[key] in wrong:
            write_model_file(saved, content)
            try:
                assert len(fl.load(saved).predict(TEXTS)) == 4, path
            except fl.FastlearnError:
                refused += 1
        parent[key] = value
    assert refused > 150


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.fl", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "fastlearn", "version": FORMAT_VERSION + 1}))
    with pytest.raises(fl.ModelFileError, match="Upgrade"):
        fl.load(tmp_path / "m.fl")


def test_a_full_disk_leaves_the_previous_model(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*m\.fl"):
        fl.Model().fit(TEXTS, list("abab")).save(saved)
    assert saved.read_bytes() == before and os.listdir(saved.parent) == ["m.fl"]


def test_a_kill_during_a_save_leaves_the_previous_model(saved):
    before = saved.read_bytes()
    script = """if True:
        import os, sys, numpy, fastlearn
        model = fastlearn.load(sys.argv[1])
        numpy.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), 9)
        model.save(sys.argv[1])
    """
    assert subprocess.run([sys.executable, "-c", script, saved]).returncode == -9
    assert saved.read_bytes() == before


@pytest.mark.parametrize("name", ["tree", "newton", "numeric", "BernoulliNB", "AdaBoostClassifier"])
def test_a_small_file_that_declares_millions_of_columns_is_refused_at_once(name, tmp_path):
    content = read_model_file(FORMATS / f"v1/{name}.fl")._content
    for parent, key, _ in list(places(content)):
        if key in ("size", "n_features"):
            parent[key] = 1 << 28
    write_model_file(tmp_path / "m.fl", content)
    tracemalloc.start()
    try:
        with pytest.raises(fl.ModelFileError, match="'size' out of range"):
            fl.load(tmp_path / "m.fl")
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_file_that_declares_more_bytes_than_it_can_hold_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.fl", "w") as archive:
        archive.writestr("manifest.json", "{}")
        archive.filelist[0].file_size = 1 << 31
    with pytest.raises(fl.ModelFileError, match="declares more"):
        fl.load(tmp_path / "m.fl")


def test_open_files_serve_as_paths_do(topics, tmp_path):
    model = fl.Model(bits=12).fit(*topics(50))
    model.save(tmp_path / "m.fl")
    with gzip.open(tmp_path / "m.gz", "wb") as file:  # it cannot seek back
        file.write(b"before")
        model.save(file)
    with gzip.open(tmp_path / "m.gz") as file:
        assert file.read(6) == b"before"
        assert (fl.Model.load(file).predict_proba(["ham1"]) == model.predict_proba(["ham1"])).all()
        assert not file.closed
    whole = (tmp_path / "m.fl").read_bytes()
    assert gzip.decompress((tmp_path / "m.gz").read_bytes())[6:] == whole
    with pytest.raises(fl.ModelFileError, match=r"<file>: .* cut short"):
        fl.load(io.BytesIO(whole[:-30]))
    for call in (fl.load, model.save):
        with pytest.raises(fl.ParameterError, match="binary mode"):
            call(io.StringIO())
