"""Compacting to a size."""

import io

import numpy as np
import pytest
from click.testing import CliRunner

import fastlearn as fl
from fastlearn._inference._compact import LOST_VARIANCE
from fastlearn.cli._commands import app
from fastlearn.errors import DataError, ParameterError


def products(rows, classes, seed):
    """Texts of one telling word among common ones."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows).tolist()
    return [" ".join([f"c{k}x", *(f"w{n}" for n in random.zipf(1.3, 6) % 2000)]) for k in labels], labels


@pytest.mark.parametrize(("learner", "classes"), [("svm", 2), ("logistic", 4), ("svm", 100), ("nb", 100)])
def test_the_file_comes_just_under_the_size_and_keeps_the_telling_words(tmp_path, learner, classes):
    model = fl.Model(learner, char_ngrams=0, words=False, memory="1MB").fit(*products(3000, classes, 0))
    test = products(500, classes, 1)
    whole = model.compact(output=tmp_path / "whole.fl")
    size = (tmp_path / "whole.fl").stat().st_size // 2
    for source in (model, whole):
        cost = source.compact(size=size, output=tmp_path / "half.fl").compaction_
        assert 0.95 * size < (tmp_path / "half.fl").stat().st_size <= size
        assert 0.5 < cost["variance"] < 1 - LOST_VARIANCE
        assert fl.load(tmp_path / "half.fl").score(*test) > model.score(*test) - 0.03


def test_a_size_that_is_met_already_changes_nothing(topics):
    model, files = fl.Model(bits=14).fit(*topics(200)), (io.BytesIO(), io.BytesIO())
    model.compact().save(files[0])
    model.compact(size="1GB").save(files[1])
    assert files[0].getvalue() == files[1].getvalue()


def test_a_size_that_cannot_be_met_is_refused(topics, tmp_path):
    with pytest.raises(DataError, match="and settings alone"):
        fl.Model(bits=14).fit(*topics(200)).compact(size="1KB", output=tmp_path / "m.fl")
    with pytest.raises(DataError, match="cannot be made smaller"):
        fl.Model().fit(np.eye(4), [0, 1, 0, 1]).compact(size="1KB", output=tmp_path / "m.fl")
    with pytest.raises(ParameterError, match="such as 2MB"):
        fl.Model().fit(np.eye(4), [0, 1, 0, 1]).compact(size="2")
    assert not list(tmp_path.iterdir())


def test_the_command_says_what_the_size_costs(topics, tsv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fl.Model().fit(*topics(500)).save("m.fl")
    tsv(*topics(100, seed=1))

    def compact(line):
        return CliRunner().invoke(app, ["compact", "m.fl", "--size", "5KB", *line.split()], catch_exceptions=False)

    said = compact("-o s.fl").stderr
    assert "% of the variance" in said and "top words are left out" in said
    assert "Paired test of s.fl against m.fl" in compact("data.tsv -o s.fl").stdout
    with pytest.raises(ParameterError, match="one of the inputs"):
        compact("data.tsv -o data.tsv")


@pytest.mark.parametrize(("learner", "classes"), [("svm", 2), ("logistic", 10), ("svm", 100), ("nb", 100)])
def test_with_no_size_hardly_an_answer_changes_even_if_all_are_close_calls(learner, classes):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.zipf(1.2, 12) % 5000) for _ in range(8000)]
    labels = random.integers(classes, size=3000).tolist()
    # A tenth of the rows name their class, so that the model trusts its scores. The test rows do not.
    taught = [f"{text} c{k}x" if n % 10 == 0 else text for n, (text, k) in enumerate(zip(texts, labels, strict=False))]
    model = fl.Model(learner, char_ngrams=0, words=False).fit(taught, labels)
    assert np.mean(model.compact().predict(texts[3000:]) != model.predict(texts[3000:])) <= 0.005
