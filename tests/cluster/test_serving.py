"""Evaluating and predicting on a cluster give what one machine gives."""

import copy

import pyarrow.parquet as pq
import pytest

import fastlearn as fl
from fastlearn._cluster import _serving


@pytest.fixture(scope="module")
def model(topics):
    return fl.train(topics / "whole.tsv", bits=16, char_ngrams=0)


def lines(model, data, client=None):
    return list(model.predict_lines(data, top_k=2, client=client))


def test_scores_are_those_of_one_machine(client, topics, model):
    data, other = [topics / "test.tsv", topics / "part*.tsv.gz"], model.compact()
    alone, together = model.evaluate(data, against=other), model.evaluate(data, against=other, client=client)
    for ours, theirs in ((together, alone), (together["against"], alone["against"])):
        assert (ours["rows"], ours["classes"]) == (12_000, theirs["classes"])
        assert ours["log_loss"] == pytest.approx(theirs["log_loss"])


def test_lines_come_in_the_order_of_the_input(client, topics, model):
    data = [topics / "part3.tsv.gz", topics / "whole.tsv", topics / "part0.tsv.gz"]
    pages = lines(model, data, client)
    assert len(pages) > 4
    assert "".join(pages) == "".join(lines(model, data))


@pytest.mark.parametrize("forget", [False, True])
def test_a_file_that_cannot_be_cut_comes_back_in_pages(client, model, tmp_path, make_rows, write_rows, forget):
    """With `forget`, the worker loses its open reader after a page, as when another takes over."""
    path = write_rows(tmp_path / "long.tsv.gz", make_rows(5000) * 20)
    usual = _serving._PAGE

    def set_page(size):
        from fastlearn._cluster import _serving

        _serving._PAGE = size

    def drop_readers():
        from fastlearn._cluster._worker import _caches

        for cache in _caches.values():
            cache._kept.clear()

    client.run(set_page, 1000)
    try:
        pages = []
        for page in model.predict_lines(path, top_k=2, client=client):
            pages.append(page)
            if forget:
                client.run(drop_readers)
    finally:
        client.run(set_page, usual)
    assert len(pages) > 2
    assert "".join(pages) == "".join(lines(model, path))


def test_a_model_abstains_as_on_one_machine(client, topics, model):
    model, data = copy.deepcopy(model), topics / "part*.tsv.gz"
    model.threshold(topics / "test.tsv", abstain=True, min_coverage=0.5)
    alone, together = model.evaluate(data), model.evaluate(data, client=client)
    assert together["coverage"] == alone["coverage"] < 1
    assert together["answered_accuracy"] == alone["answered_accuracy"]
    text = "".join(lines(model, data, client))
    assert text == "".join(lines(model, data)) and "\n\t" in text


def test_kept_columns_come_under_one_header(client, topics, model):
    options = {"keep": "all", "output_format": "csv"}
    together = "".join(model.predict_lines(topics / "whole.tsv", client=client, **options))
    assert together == "".join(model.predict_lines(topics / "whole.tsv", **options))


def test_workers_write_the_same_parquet(client, model, topics, tmp_path):
    for name, cluster in (("alone.parquet", None), ("together.parquet", client)):
        model.predict_file(topics / "whole.tsv", tmp_path / name, keep="all", client=cluster)
    assert pq.read_table(tmp_path / "together.parquet") == pq.read_table(tmp_path / "alone.parquet")


def test_two_workers_filter_into_the_folder_of_one_process(client, model, topics, tmp_path):
    def run(folder, **cluster):
        options = {"target": "topic1", "top_share": 0.1, "score_column": "p", "rejects": folder / "rejects"}
        result = model.filter(topics, folder / "kept", **options, **cluster)
        return result, {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*")}

    result, files = run(tmp_path / "together", client=client)
    assert (result, files) == run(tmp_path / "alone")
    assert result["files"] == 6 and len(files) == 2 * 13


def test_workers_learn_and_score_grades(client, tmp_path, make_rows, write_rows):
    rows = [(int(label[-1]) + number % 97 / 100, text) for number, (label, text) in enumerate(make_rows(3000))]
    parts = [write_rows(tmp_path / f"{k}.tsv", rows[1500 * k : 1500 * (k + 1)]) for k in range(2)]
    alone, together = (fl.train(parts, model="svm", char_ngrams=0, grades=True, client=own) for own in (None, client))
    assert together.classes_ == pytest.approx(alone.classes_)
    scores = together.evaluate(parts, client=client)
    assert scores["spearman"] == pytest.approx(together.evaluate(parts)["spearman"]) and scores["spearman"] > 0.8
