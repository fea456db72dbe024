"""Tuning: what wins, when the search stops, and the command that repeats the winner."""

import itertools
import shlex
import signal
import subprocess
import time

import numpy as np
import pytest

import fastlearn as fl
from fastlearn._selection._scoring import METRICS, FoldScore, lead
from fastlearn._selection._stopping import Stopwatch
from fastlearn.cli._selection import _quoted

SMALL = {"bits": 14, "char_ngrams": 0}
ONLY_NGRAMS = {**SMALL, "model": "nb", "alpha": 0.1}
OF_SEVERAL_LABELS = ("precision_at_3", "precision_at_5")


def parity(rows, seed=0):
    """Texts whose label only three words in a row can tell."""
    random = np.random.default_rng(seed)
    bits = random.integers(0, 2, (rows, 3))
    texts = [f"a{a} b{b} c{c} row{seed}x{n}" for n, (a, b, c) in enumerate(bits)]
    return texts, np.where(bits.sum(axis=1) % 2, "odd", "even").tolist()


@pytest.mark.parametrize("metric", [metric for metric in METRICS if metric not in OF_SEVERAL_LABELS])
def test_settings_that_are_clearly_better_win_by_any_metric(metric):
    grades = metric in ("spearman", "rmse", "mae")
    rows, others = (
        (texts, np.equal(labels, "odd") if grades else labels) for texts, labels in (parity(400), parity(200, 1))
    )
    model = fl.tune(*rows, trials=10, metric=metric, grades=grades, **ONLY_NGRAMS)
    assert model.tuning_["settings"]["ngrams"] >= 3 and model.score(*others) > 0.95
    assert model.info()["rows"] == 400


def test_a_winner_keeps_the_passes_that_it_was_scored_with():
    settings = {"model": "svm", "learning_rate": 0.3, "initial_accumulator": 0.1, "emphasis": 0, "C": 0.1}
    model = fl.tune(*parity(1000), trials=8, **settings, **SMALL)
    winner = next(trial for trial in model.tuning_["trials"] if trial["status"] == "winner")
    assert "passes" not in winner["settings"] and winner["settings"]["ngrams"] >= 3
    # A fold has 800 rows, and so needs 38 passes to see 30,000. All the rows would get 30.
    assert model.info()["params"]["passes"] == model.tuning_["settings"]["passes"] == 38


def test_the_default_stays_where_labels_are_noise_and_poor_trials_are_dropped():
    texts, labels = parity(400)
    tuning = fl.tune(texts, np.random.default_rng(0).permutation(labels), trials=12, passes=2, **SMALL).tuning_
    assert tuning["settings"] == {} and [trial["status"] for trial in tuning["trials"]].count("winner") == 1
    assert any(trial["status"] == "dropped" and trial["folds"] < 5 for trial in tuning["trials"])


def test_given_settings_are_not_searched(topics):
    given = {"model": "svm", "ngrams": 1, "passes": 1, "l2": 1e-6, **SMALL}
    trials = fl.tune(*topics(200), trials=50, **given).tuning_["trials"]
    searched = {name for trial in trials for name in trial["settings"]}
    assert "learning_rate" in searched and not searched & {*given, "C"}


def test_validation_rows_are_scored_as_evaluate_scores_them(topics, tsv):
    data, validation = tsv(*topics(300)), tsv(*topics(200, seed=1), name="validation.tsv")
    first = fl.tune(data, validation=validation, trials=1, metric="log_loss", **SMALL).tuning_["trials"][0]
    assert first["score"] == pytest.approx(fl.train(data, **SMALL).evaluate(validation)["log_loss"])


@pytest.mark.parametrize("metric", OF_SEVERAL_LABELS)
def test_precision_at_3_and_5_are_those_of_evaluate(metric, topics):
    def tagged(rows, seed):
        (texts, labels), (more_texts, more) = topics(rows, "abcd", seed), topics(rows, "efgh", seed + 1)
        return list(map(" ".join, zip(texts, more_texts, strict=True))), list(map(list, zip(labels, more, strict=True)))

    data, validation = tagged(200, 0), tagged(100, 2)
    first = fl.tune(*data, validation=validation, trials=1, metric=metric, passes=2, **SMALL).tuning_["trials"][0]
    assert first["score"] == pytest.approx(fl.Model(passes=2, **SMALL).fit(*data).evaluate(*validation)[metric])


def test_the_search_is_the_same_on_any_threads():
    one, two = (fl.tune(*parity(300), trials=14, passes=3, threads=n, **SMALL).tuning_ for n in (1, 2))
    assert one["settings"] == two["settings"] != {}
    assert [t | {"seconds": 0} for t in one["trials"]] == [t | {"seconds": 0} for t in two["trials"]]


def test_a_lead_has_the_standard_error_of_the_paired_gaps():
    ours, theirs = FoldScore(0.5, np.array([0.2, 0.8, np.nan])), FoldScore(0.3, np.array([0.1, 0.5, 0.0]))
    assert lead("accuracy", [ours], [theirs, theirs]) == pytest.approx((0.2, 0.1))
    assert lead("log_loss", [ours], [theirs]).gain == pytest.approx(-0.2)


def test_with_no_time_the_default_model_is_given_with_a_warning(topics):
    with pytest.warns(UserWarning, match="Allow more time"):
        model = fl.tune(*topics(200), time=1e-9, **SMALL)
    assert model.tuning_["settings"] == {} and model.info()["rows"] == 200


def test_the_search_ends_before_a_clock_reaches_its_time(topics, monkeypatch):
    ticks = itertools.count()
    for clock in ("time.monotonic", "fastlearn._selection._tune.monotonic"):
        monkeypatch.setattr(clock, lambda: float(next(ticks)))
    trials = fl.tune(*topics(200), time=120, passes=1, threads=1, **SMALL).tuning_["trials"]
    assert len(trials) > 1 and 80 < time.monotonic() <= 120


def test_ctrl_c_keeps_the_best_so_far(tmp_path):
    class Impatient(fl.Monitor):
        def notify(self, line):
            if "ngrams=3" in line:
                signal.raise_signal(signal.SIGINT)

    with Impatient():
        model = fl.tune(*parity(400), output=tmp_path / "m.fl", threads=1, **ONLY_NGRAMS)
    assert model.tuning_["trials"][-1]["status"] == "winner" and fl.load(tmp_path / "m.fl").info()["ngrams"] == 3
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_the_printed_command_trains_the_same_model(command, tsv, tmp_path):
    data, output = tsv(*parity(400), name="it's $HOME.tsv"), tmp_path / "my model.fl"
    flags = "--trials 5 --model nb --seed 3 --no-quotes --set bits=14 --set char_ngrams=[2,3]"
    words = shlex.split(command("tune", data, "-o", output, *flags.split()).stdout.splitlines()[-1])
    tuned = output.read_bytes()
    output.unlink()
    command(*words[1:])
    assert words[0] == "fastlearn" and "--ngrams" in words and output.read_bytes() == tuned


def test_pairs_of_a_tables_categories_are_tried_and_the_command_repeats_them(command, tmp_path):
    data, output = tmp_path / "table.csv", tmp_path / "m.fl"
    cells = np.random.default_rng(0).integers(0, 2, (200, 2))
    data.write_text("label,a,b\n" + "".join(f"{'same' if a == b else 'other'},a{a},b{b}\n" for a, b in cells))
    flags = "--label label --features a,b --passes 2 --trials 4 --set bits=12"
    words = shlex.split(command("tune", data, "-o", output, *flags.split()).stdout.splitlines()[-1])
    tuned = output.read_bytes()
    command(*words[1:])
    assert "--pairs" in words and output.read_bytes() == tuned and fl.load(output).evaluate(data)["accuracy"] == 1


def test_a_control_character_in_a_name_is_spelled_out_for_the_shell():
    name = "é\x1b[2J'a\nb"
    assert _quoted(name).isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {_quoted(name)}"]) == name.encode()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "speed"}, "metric must be one of"),
        ({"metric": "roc_auc"}, "needs two classes"),
        ({"metric": "precision_at_3"}, "needs several labels a row"),
        ({"time": 0}, "time must be"),
        ({"output": "data.tsv"}, "would be overwritten"),
        ({"output": "other.tsv", "validation": "other.tsv"}, "would be overwritten"),
    ],
)
def test_bad_arguments_are_refused(options, message, tsv, topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tsv(*topics(40), name="other.tsv")
    with pytest.raises(fl.ParameterError, match=message):
        fl.tune(tsv(*topics(60, ("a", "b", "c"))), **options)


def test_more_passes_are_more_than_the_default_made(topics):
    trials = fl.tune(*topics(100), trials=2, loss="hinge", **SMALL).tuning_["trials"]
    assert trials[1]["settings"] == {"passes": 100}  # the default makes 50


def test_a_winner_states_what_the_pilot_chose_so_that_train_repeats_it():
    model = fl.tune(*parity(400), trials=8, bits=14)
    settings, texts = model.tuning_["settings"], parity(20, 1)[0]
    assert settings["ngrams"] >= 3 and {"model", "char_ngrams"} <= settings.keys()
    again = fl.Model(bits=14, **settings).fit(*parity(400))
    assert np.array_equal(again.predict_proba(texts), model.predict_proba(texts))


def test_trials_run_side_by_side_only_if_they_fit_in_the_budget(topics, monkeypatch):
    widths, run_each = [], Stopwatch.run_each
    monkeypatch.setattr(Stopwatch, "run_each", lambda *given: widths.append(given[3]) or run_each(*given))
    for size in (10**9, 3 * 10**8):
        monkeypatch.setattr("fastlearn._system._budget._USUAL", size)
        fl.tune(*topics(100), trials=2, threads=2, **SMALL)
    assert (widths[0], widths[-1]) == (2, 1)
