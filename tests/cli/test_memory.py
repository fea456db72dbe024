"""The peak memory of whole commands, against --memory."""

import subprocess
import sys

import numpy as np
import pytest

import fastlearn as fl
from data_gen import Corpus, write

pytest.importorskip("resource")

# A process starts with the peak of the one that it was forked from, so a small one stands between pytest and the
# command. Its children's peak is that of the largest, workers included.
LAUNCHER = """if True:
    import resource, shutil, subprocess, sys
    piped, *command = sys.argv[1:]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        if piped:
            shutil.copyfileobj(open(piped, "rb"), process.stdin)
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def run(*words, piped=""):
    """The peak in megabytes, and the messages, of a run that has nothing to compile."""
    command = [sys.executable, "-c", LAUNCHER, piped, sys.executable, "-m", "fastlearn", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return run(*words, piped=piped) if "Compiling" in done.stderr else (int(done.stdout) / 1e6, done.stderr)


def train(path, *flags, piped=False):
    return run("train", "-" if piped else path, "-o", path.with_suffix(".fl"), *flags, piped=path if piped else "")


def assert_within(limit, peak, messages):
    assert peak < limit and "error" not in messages and "more than --memory" not in messages, (peak, messages)


def generated(path, size, **settings):
    write(Corpus(**settings), [path], size=size)
    return path


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    """20 classes, with enough distinct bigrams to fill the tables."""
    return generated(tmp_path_factory.mktemp("memory") / "text.tsv", 20_000_000, classes=20)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_text_that_is_larger_than_the_room_for_it(tmp_path, piped):
    path = generated(tmp_path / "large.tsv", 15_000_000)
    header, rows = path.read_bytes().split(b"\n", 1)
    path.write_bytes(header + b"\n" + rows * 9)
    assert_within(300, *train(path, "--memory", "300MB", "--passes", "1", piped=piped))
    path.unlink()


def test_every_command_with_a_model_of_many_classes(text):
    model, limit = text.with_suffix(".fl"), ("--memory", "300MB")
    assert_within(300, *train(text, "--passes", "1", *limit))
    assert_within(300, *run("evaluate", model, text, *limit))
    assert_within(300, *run("update", model, text, "-o", text.with_name("updated.fl"), "--passes", "1", *limit))


def test_the_same_text_takes_more_without_a_limit_and_its_model_is_then_refused(text):
    model = text.with_name("whole.fl")
    assert run("train", text, "-o", model, "--passes", "1", "--model", "pegasos")[0] > 400
    assert "more than --memory allows" in run("predict", model, text, "--memory", "300MB")[1]


def test_svmlight_of_many_classes(tmp_path):
    path = generated(tmp_path / "rows.svm", 15_000_000, classes=100)
    assert_within(300, *train(path, "--memory", "300MB", "--passes", "1"))


def test_thousands_of_classes(tmp_path):
    path = generated(tmp_path / "titles.tsv", 7_000_000, classes=20, length=12)
    header, *rows = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(header + b"".join(b"%d-%s" % (number % 500, row) for number, row in enumerate(rows)))
    assert_within(300, *train(path, "--memory", "300MB", "--passes", "1"))


def test_hundreds_of_labels_shown_for_each_row(tsv):
    path = tsv([f"w{n % 300} v{n % 77}" for n in range(15_000)], [f"class {n % 300}" for n in range(15_000)])
    fl.train(path, output=path.with_suffix(".fl"), passes=1, char_ngrams=0)
    assert_within(300, *run("predict", path.with_suffix(".fl"), path, "--top-k", "300", "--memory", "300MB"))


def test_thousands_of_columns(tmp_path):
    cells = np.random.default_rng(0).choice(list("pqrstu"), (2500, 2000)).tolist()
    lines = [["label", *(f"c{n}" for n in range(2000))], *(["ab"[n % 2], *row] for n, row in enumerate(cells))]
    (path := tmp_path / "wide.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    assert_within(300, *train(path, "--memory", "300MB", "--passes", "1"))


def test_tiny_rows(tmp_path):
    rows = "".join(f"{word % 2}\tw{word}\n" for word in np.random.default_rng(0).integers(0, 500, 100_000))
    (path := tmp_path / "tiny.tsv").write_text("label\ttext\n" + rows * 20)
    assert_within(300, *train(path, "--memory", "300MB", "--passes", "1"))


def test_boosting_is_refused_with_a_size_that_it_then_keeps_to(tmp_path):
    path, flags = generated(tmp_path / "rows.tsv", 15_000_000), ("--model", "boost", "--set", "n_estimators=2")
    peak, messages = train(path, *flags, "--memory", "300MB")
    assert peak < 300 and "more than --memory allows" in messages and not path.with_suffix(".fl").exists()
    needed = int(messages.split("raise --memory to ")[1].removesuffix("MB.\n"))
    assert_within(needed, *train(path, *flags, "--memory", f"{needed}MB"))


def test_a_worker(text):
    pytest.importorskip("distributed")
    fl.warm_up("svm")  # workers do not say when they compile
    assert_within(600, *train(text, "--workers", "2", "--memory", "600MB", "--passes", "1"))
    with pytest.raises(fl.ParameterError, match="memory= must be at least 500MB"):
        fl.train(text, workers=2, memory="400MB")


def test_a_limit_that_cannot_be_kept_is_pointed_out(tsv):
    path = tsv(["good film", "bad film"], ["pos", "neg"])
    assert "below 300MB cannot be kept to" in train(path, "--memory", "50MB")[1]
    assert path.with_suffix(".fl").exists()
