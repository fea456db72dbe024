"""Which rows `filter` keeps, and what becomes of its folder."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest

import fastlearn as fl

NAMES = ["a.jsonl.zst", "b.csv.gz", "c/d.parquet", "c/e.txt", "f.jsonl"]
TENTH = {"target": "spam", "top_share": 0.1}


@pytest.fixture(scope="module")
def texts(topics):
    return topics(12_000, seed=2)[0]


@pytest.fixture(scope="module")
def shards(tmp_path_factory, save, texts):
    folder = tmp_path_factory.mktemp("shards")
    for k, name in enumerate(NAMES):
        save(folder / name, texts[k : 1500 : len(NAMES)])
    return folder


def texts_in(folder):
    files = [folder / name for name in NAMES]
    return [text for batch, _ in fl.read_batches(files, labelled=False) for text in batch]


@pytest.mark.filterwarnings("ignore:.*have no rows")
@pytest.mark.parametrize("order", [0, 1, -1])
def test_a_top_share_is_found_from_a_sample_in_any_order(model, save, texts, tmp_path, monkeypatch, order):
    rows = [
        f"{one} {other}"
        for shift in range(1 + 2 * (not order))
        for one, other in zip(texts, texts[shift:], strict=False)
    ]
    monkeypatch.setattr("fastlearn._write._selection._SAMPLED_ROWS", 1000 if order else 20_000)
    monkeypatch.setattr("fastlearn._write._selection._SAMPLED_ABOVE", 1)
    scores = model.predict_proba(rows)[:, 1]
    parts = np.split(np.argsort(order * scores, kind="stable"), [700, 1000, 9000, 11_500])
    for name, part in zip(NAMES, parts, strict=True):
        save(tmp_path / "in" / name, [rows[k] for k in part])
    result = model.filter(tmp_path / "in", tmp_path / "out", **TENTH)
    assert result["rows"] == len(rows) and 0.095 <= result["kept"] / len(rows) <= 0.105
    assert sorted(texts_in(tmp_path / "out")) == sorted(np.array(rows)[scores >= result["threshold"]])
    assert repr(result["threshold"]) in result["summary"]


def test_rows_that_tie_are_kept_up_to_the_share(model, save, tmp_path):
    path = save(tmp_path / "a.txt", ["spam1 spam2", "ham1", "spam1 spam2 spam3"] * 50 + ["spam1 spam2"] * 850)
    assert model.filter(path, tmp_path / "out", **TENTH)["kept"] == 100
    assert (tmp_path / "out/a.txt").read_text().count("spam3") == 50


@pytest.mark.parametrize("goal", [{"min_score": 1e-9}, {"top_share": 0.5}])
def test_a_document_with_no_known_word_is_never_kept_for_its_score(model, save, tmp_path, goal):
    texts = ["", "  ", "未知的词", "ham1 ham2", "ham3", "zyx"]
    assert model.predict_proba([""])[0, 1] > model.predict_proba(["ham3"])[0, 1]
    model.filter(save(tmp_path / "a.txt", texts), tmp_path / "out", target="spam", **goal)
    assert (tmp_path / "out/a.txt").read_text() == "ham1 ham2\nham3\n"


def test_words_that_only_the_hash_makes_known_do_not_count(topics, texts, save, tmp_path):
    crowded = fl.Model("svm", char_ngrams=0, bits=14).fit(*topics(1000))
    unknown = [" ".join(f"x{row}y{word}" for word in range(10)) for row in range(500)]
    assert len(set(crowded.predict_proba(unknown)[:, 1])) > 450
    crowded.filter(save(tmp_path / "a.txt", unknown + texts[:500]), tmp_path / "out", target="spam", min_score=1e-300)
    kept = (tmp_path / "out/a.txt").read_text().splitlines()
    assert kept[-500:] == texts[:500] and len(kept) < 515


def test_outputs_lie_below_the_folder_that_has_all_the_inputs(model, shards, tmp_path):
    def names(data, output):
        model.filter(data, tmp_path / output, target="spam", min_score=0.9)
        return sorted(p.relative_to(tmp_path / output).as_posix() for p in (tmp_path / output).rglob("[!.]*.*"))

    assert names(shards / "c/e.txt", "file") == ["e.txt"]
    assert names(f"{shards}/*/*.txt", "pattern") == ["c/e.txt"]
    assert names([shards / "c", shards / "f.jsonl", shards / "f.jsonl"], "both") == NAMES[2:]


def test_a_rerun_skips_what_is_finished_and_refuses_what_is_not_its_own(
    model, shards, save, topics, tmp_path, contents
):
    out = tmp_path / "out"
    first, whole = model.filter(shards, out, **TENTH), contents(out)
    (out / NAMES[1]).unlink()
    stamp = (out / NAMES[0]).stat().st_ino
    again = model.save(file := io.BytesIO()) or fl.load(io.BytesIO(file.getvalue())).set_params(threads=1)
    assert again.filter(shards, out, **TENTH) == first | {"skipped": 4}
    assert (out / NAMES[0]).stat().st_ino == stamp
    other, elsewhere = fl.Model("svm").fit(*topics(100)), save(tmp_path / "new" / NAMES[0], ["spam1"])
    for own, data, options, message in [
        (other, shards, TENTH, "another model"),
        (model, shards, {"target": "ham", "top_share": 0.1}, r"other settings \(class\)"),
        (model, shards, {"target": "spam", "min_score": 0.5}, "other settings"),
        (model, shards, TENTH | {"text": "id"}, r"other settings \(reading\)"),
        (model, elsewhere, TENTH, "was not made from"),
    ]:
        with pytest.raises(fl.ParameterError, match=message):
            own.filter(data, out, **options)
    assert contents(out) == whole


def test_no_input_and_no_strangers_file_is_written_over(model, save, tmp_path, contents):
    data, mine = save(tmp_path / "in/a.txt", ["spam1", "ham1"]), save(tmp_path / "mine/a.txt", ["mine"])
    (tmp_path / "link").symlink_to(data.parent)
    before = contents(tmp_path)
    for output, rejects in [
        ("in", None),
        ("link", None),
        ("in/kept", None),
        (".", None),
        ("mine", None),
        (mine, None),
        ("out", "in"),
        ("out", "out"),
        ("out", "out/rejects"),
    ]:
        with pytest.raises(fl.ParameterError):
            model.filter(data.parent, tmp_path / output, rejects=rejects and tmp_path / rejects, **TENTH)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_score": 0.5}, "target="),
        (TENTH | {"min_score": 0.5}, "not both"),
        ({"target": "spam", "top_share": 10}, "at most 1"),
        ({"target": "spam", "min_score": 2}, "at most 1"),
        ({"target": "eggs"}, "no class 'eggs'"),
        (TENTH | {"score_column": ""}, "column's name"),
        (TENTH | {"format": "folder"}, "one document"),
        *((TENTH | {"shard": shard}, "I/N") for shard in ("4/3", "1", "0/0", 2)),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(model, shards, tmp_path, options, message):
    with pytest.raises(fl.FastlearnError, match=message):
        model.filter(shards, tmp_path / "out", **options)
    assert not os.listdir(tmp_path)


def test_damaged_shards_are_reported_and_the_others_finished(model, shards, save, command, tmp_path):
    folder = tmp_path / "in"
    save(folder / "0.jsonl", b'{"text": "spam1"}\n{"text": "spa\n')
    save(folder / "1.parquet", b"<Error>Access denied</Error>\n")
    (folder / "2.jsonl.zst").write_bytes((shards / NAMES[0]).read_bytes()[:-9])
    (folder / "2.txt.gz").touch()
    save(folder / "3.txt", ["spam1", "ham1"])
    model.save(tmp_path / "m.fl")
    done = command("filter", "m.fl", "in", "-o", "out", "--class", "spam", "--min-score", 0.5, cwd=tmp_path, status=1)
    for said in ("0.jsonl:2: this is not valid JSON", "1.parquet: this is not Parquet", "2.jsonl.zst: this zstd file"):
        assert said in done.stderr
    assert "4 file(s) failed" in done.stderr and "Read 2 rows in 1 file(s), and kept 1" in done.stderr
    assert sorted(os.listdir(tmp_path / "out")) == [".3.txt.done", ".fastlearn-filter.json", "3.txt"]


@pytest.fixture(scope="module")
def job(model, shards, tmp_path_factory, contents):
    """The options of a run into a folder, and the files that an unbroken one leaves there."""

    def options(folder):
        return TENTH | {"output": folder / "kept", "rejects": folder / "rejects"}

    model.filter(shards, **options(folder := tmp_path_factory.mktemp("unbroken")))
    return options, contents(folder)


@pytest.mark.parametrize("parts", [("3/3", "1/3", "2/3"), ((0, 3), (1, 3), (2, 3))])
def test_three_jobs_give_the_folder_of_one(model, shards, job, tmp_path, contents, parts):
    options, whole = job
    for place, part in enumerate(parts):  # each alone, so that none takes another's threshold
        model.filter(shards, **options(tmp_path / str(place)), shard=part)
        assert model.filter(shards, **options(tmp_path / "all"), shard=part)["files"] in (1, 2)
    assert contents(tmp_path / "0") | contents(tmp_path / "1") | contents(tmp_path / "2") == whole
    assert contents(tmp_path / "all") == whole


# One process imports everything, and forks a run for each line. A run kills itself at its nth write or renaming.
KILLED = """
import os, signal, sys
import fastlearn as fl
model, shards = fl.load(sys.argv[1]).set_params(threads=1), sys.argv[2]
def run(folder):
    model.filter(shards, folder + "/kept", rejects=folder + "/rejects", target="spam", top_share=0.1)
def count(event, arguments):
    global left
    if event == "os.rename" or (event == "open" and str(arguments[0]).endswith(".tmp")):
        if not (left := left - 1):
            os.kill(os.getpid(), signal.SIGKILL)
run(sys.argv[3] + "/warm")
for moments in sys.argv[4:]:
    for left in map(int, moments.split(",")):
        if not os.fork():
            sys.addaudithook(count)
            run(sys.argv[3] + "/" + moments)
            os._exit(0)
        assert os.WTERMSIG(os.wait()[1]) == signal.SIGKILL
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_killed_run_is_finished_by_the_next(model, shards, job, tmp_path, contents):
    options, whole = job
    model.save(tmp_path / "m.fl")
    moments = ["2", "8", "11", "44", "15,3,8"]
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "m.fl", shards, tmp_path, *moments], check=True)
    for folder in (tmp_path / moment for moment in moments):
        left = contents(folder)
        assert left != whole and all(whole[name] == data for name, data in left.items() if not name.endswith(".tmp"))
        model.filter(shards, **options(folder))
        assert contents(folder) == whole
