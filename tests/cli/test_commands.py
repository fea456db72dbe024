"""The commands, as whole processes."""

import json
import os
import pty
import select
import subprocess
import sys

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fastlearn as fl

COMMAND = [sys.executable, "-m", "fastlearn"]
GOOD, BAD = ["great", "moving", "fine", "witty"], ["dull", "awful", "overlong", "flat"]


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    for label in random.choice(["pos", "neg"], count):
        words = random.choice((GOOD if label == "pos" else BAD) * 4 + GOOD + BAD, 3)
        yield f"{label}\ta {words[0]} film, {words[1]} and {words[2]} part {random.integers(1000)}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    for name, seed in (("train.tsv", 0), ("test.tsv", 1)):
        (folder / name).write_text("label\ttext\n" + "".join(rows(600, seed)))
    subprocess.run([*COMMAND, "train", "train.tsv", "-o", "m.fl"], cwd=folder, check=True)
    return folder


@pytest.fixture
def run(folder):
    def run(line, *more, stdin="", status=0):
        done = subprocess.run([*COMMAND, *line.split(), *more], cwd=folder, input=stdin, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_a_second_process_compiles_nothing_and_says_what_it_read(run, folder):
    done = run("train - -o piped.fl", stdin=(folder / "train.tsv").read_text())
    assert done.stdout == "" and "Compiling" not in done.stderr
    assert "TSV" in done.stderr and "600 rows, 2 classes" in done.stderr
    assert (folder / "piped.fl").read_bytes() == (folder / "m.fl").read_bytes()


def test_predict_gives_a_line_for_each_line(run, folder):
    texts = ["a dull, overlong film", "", "great\tand witty"]
    lines = [line.split("\t") for line in run("predict m.fl --top-k 5", stdin="\n".join(texts)).stdout.splitlines()]
    wanted = np.sort(fl.load(folder / "m.fl").predict_proba(texts))[:, ::-1]
    assert (lines[0][::2], lines[2][::2]) == (["neg", "pos"], ["pos", "neg"])
    np.testing.assert_allclose([list(map(float, line[1::2])) for line in lines], wanted, atol=1e-6)


def test_evaluate_agrees_with_predict(run, folder):
    predicted = [line.split("\t")[0] for line in run("predict m.fl test.tsv").stdout.splitlines()]
    scores = json.loads(run("evaluate m.fl test.tsv --json").stdout)
    assert scores["accuracy"] == np.mean(np.array(predicted) == [row[:3] for row in rows(600, 1)])
    assert {"rows", "macro_f1", "micro_f1", "precision_at_1", "log_loss", "classes"} <= set(scores)


def test_the_model_is_as_accurate_as_scikit_learns(run, folder):
    # Each of three words is of the row's class 5 times in 6, so nothing beats their majority: (125 + 75) / 216, or
    # 92.6%. From 600 rows, any learner of words and pairs also fits the "part" numbers, and loses about two points.
    # So the measure is a peer that learns from the same rows. Other draws of those rows move the gap by half a point.
    labels, texts = zip(*(row.split("\t") for row in rows(600)), strict=True)
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()).fit(texts, labels)
    unseen = list(rows(20_000, 3))  # a standard error of 0.2 points, where that of 600 rows is 1.2
    theirs = peer.score([row[4:] for row in unseen], [row[:3] for row in unseen])
    ours = json.loads(run("evaluate m.fl - --json", stdin="label\ttext\n" + "".join(unseen)).stdout)["accuracy"]
    assert ours > theirs - 0.01


def test_settings_reach_the_model_and_a_holdout_is_printed(run):
    done = run("train train.tsv -o set.fl --model logistic --set l2=1e-4 --set bits=18 --ngrams 1 --holdout 0.2 -q")
    facts = json.loads(run("info set.fl --json").stdout)
    assert (facts["model"], facts["params"]["l2"], facts["bits"], facts["ngrams"]) == ("logistic", 1e-4, 18, 1)
    assert "baseline" in done.stdout and facts["rows"] == pytest.approx(480, abs=2)


def test_update_threshold_compact_and_a_report(run, folder):
    (folder / "new.tsv").write_text("label\ttext\n" + "ad\tbuy cheap tickets now\nad\tcheap offer for you\n" * 50)
    assert "forget" not in run("update m.fl new.tsv -o new.fl --replay train.tsv").stderr
    assert "precision" in run("threshold new.fl test.tsv --class neg --min-precision 0.99 -o strict.fl").stdout
    run("compact strict.fl -o small.fl")
    scores = json.loads(run("evaluate strict.fl test.tsv --json --against small.fl --report r.html").stdout)
    assert scores["classes"]["neg"]["precision"] >= 0.99
    assert scores["against"]["accuracy"] == pytest.approx(scores["accuracy"], abs=0.02)
    assert "overlong" in (folder / "r.html").read_text()
    run("evaluate m.fl test.tsv --report first.html")  # after a replay, the learning curve would be too good
    assert ["Rows learned" in (folder / name).read_text() for name in ("first.html", "r.html")] == [True, False]


def test_explain_names_words(run):
    def strongest(model):
        classes = json.loads(run(f"explain {model} --json --top 4").stdout)["classes"]
        return [[entry["word"] for entry in classes[label]] for label in ("pos", "neg")]

    # "and dull" favours its class by 5 to 1, exactly as "dull" does, so the sample decides which of them leads. And
    # "dull" shares its weight with its pieces, which are not listed. Without phrases and pieces there is one answer.
    run("train train.tsv -o words.fl --ngrams 1 --set char_ngrams=0")
    assert [set(words) for words in strongest("words.fl")] == [set(GOOD), set(BAD)]
    for phrases, own in zip(strongest("m.fl"), (GOOD, BAD), strict=True):
        assert [len(set(own) & set(phrase.split())) for phrase in phrases] == [1] * 4
    assert run("explain m.fl", "so dull").stdout.splitlines()[2].endswith("dull")


def test_labels_cannot_break_lines_or_garble_the_terminal(run, folder):
    fl.Model().fit(["one", "two"], ["a\tb\nc", "\x1b[2J[red]"]).save(folder / "odd.fl")
    assert [line.split("\t")[0] for line in run("predict odd.fl", stdin="one\ntwo\n").stdout.splitlines()] == [
        r"a\tb\nc",
        r"\x1b[2J[red]",
    ]
    for command in ("info odd.fl", "explain odd.fl"):
        assert r"\x1b[2J[red]" in run(command).stdout


def test_a_saved_estimator_predicts_svmlight_rows(run, folder):
    fl.LinearSVM().fit([[0, 1, 0], [0, 0, 1]], [-1.0, 1.0]).save(folder / "bare.fl")
    lines = run("predict bare.fl --format svmlight", stdin="1 2:1 99:5\n1 1:1\n").stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["1", "-1"]


@pytest.mark.parametrize(
    ("line", "stdin", "status", "message"),
    [
        ("train - -o m.fl", 'label,text\na,fine\nb,"never closed\na,x\n', 1, "stdin:3"),
        ("train absent.tsv -o m.fl", "", 1, "absent.tsv"),
        ("train train.tsv -o nowhere/m.fl", "", 1, "folder does not exist"),
        ("train train.tsv -o train.tsv", "", 2, "would be overwritten"),
        ("train train.tsv -o m.fl --model perceptron", "", 2, "model must be one of"),
        ("train train.tsv -o m.fl --set depth=3", "", 2, "depth"),
        ("train train.tsv", "", 2, "--output"),
        ("predict train.tsv", "x", 1, "not a fastlearn model"),
        ("threshold m.fl test.tsv --class meh --f-beta 1 -o m.fl", "", 1, "no class 'meh'"),
        (
            "threshold m.fl - --class pos --min-precision 0.9 -o m.fl",
            "label\ttext\nneg\tgreat\npos\tdull\n",
            1,
            "is 0.5",
        ),
    ],
)
def test_a_failure_names_its_cause_and_changes_no_file(run, folder, line, stdin, status, message):
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert message in run(line, stdin=stdin, status=status).stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_live_pipe_is_answered_line_by_line(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, "predict", folder / "m.fl"], **pipes) as process:
        for text, label in ((b"dull\n", b"neg"), (b"great\n", b"pos")):
            process.stdin.write(text)
            assert select.select([process.stdout], [], [], 120)[0]
            assert process.stdout.readline().startswith(label)


def test_a_terminal_shows_progress(folder):
    ours, theirs = pty.openpty()
    environment, shown = {**os.environ, "TERM": "xterm", "COLUMNS": "120", "TTY_INTERACTIVE": "1"}, b""
    with subprocess.Popen(
        [*COMMAND, "train", "train.tsv", "-o", "shown.fl"], cwd=folder, stderr=theirs, env=environment
    ):
        while b"Saved" not in shown and select.select([ours], [], [], 120)[0]:
            shown += os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert all(part in shown for part in (b"learning", b"rows/s", b"loss", b"s left"))


def test_after_warming_up_nothing_is_compiled(run):
    run("warm-up --model nb")
    assert "Compiling" not in run("train train.tsv -o nb.fl --model nb").stderr


def test_predict_prints_the_models_probabilities_to_six_places(run, folder):
    texts, model = [row[4:-1] for row in rows(200, 2)], fl.load(folder / "m.fl")
    ranked = (sorted(zip(row, model.classes_, strict=True), reverse=True) for row in model.predict_proba(texts))
    expected = ["\t".join(f"{label}\t{p:.6f}" for p, label in row) for row in ranked]
    assert run("predict m.fl --top-k 2", stdin="\n".join(texts)).stdout.splitlines() == expected
