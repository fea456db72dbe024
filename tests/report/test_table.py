from rich.cells import cell_len

from fastlearn._report import print_evaluation
from fastlearn._report._scores import percent


def cells(output, start):
    return next(line for line in output.splitlines() if line.startswith(start)).removeprefix(start).split()


def test_each_class_and_the_baseline_are_shown(evaluation, capsys):
    summary = evaluation(["ham", "spam"]).summary()
    print_evaluation({"model.fl": summary})
    output, spam = capsys.readouterr().out, summary["classes"]["spam"]
    assert cells(output, "spam") == ["200", *(f"{spam[key]:.2%}" for key in ("precision", "recall", "f1"))]
    assert cells(output, "overall") == ["model.fl", "baseline"]
    assert cells(output, "accuracy") == [f"{summary['accuracy']:.2%}", "50.00%"]
    assert '400 rows. The baseline always answers "ham"' in output


def test_two_models_with_different_classes_are_compared(evaluation, capsys):
    first, second = evaluation(["a", "b"]).summary(), evaluation(["a", "only"], labels=["a", "b"]).summary()
    print_evaluation({"first.fl": first, "a-long-name-for-the-second-model.fl": second})
    output = capsys.readouterr().out
    assert cells(output, "accuracy") == [f"{first['accuracy']:.2%}", f"{second['accuracy']:.2%}", "50.00%"]
    assert cells(output, "only") == ["0", "-", "-", "-", "0.00%", "0.00%", "0.00%"]
    assert 'second-model.fl was not trained on 1 label, which counts as an error: "b".' in output


def test_of_many_classes_the_worst_and_the_commonest_confusions_are_shown(evaluation, capsys):
    classes = [f"c{k:03}" for k in range(150)]
    summary = evaluation(classes, labels=[*classes, *(f"new{k}" for k in range(120))], n_rows=2000).summary()
    print_evaluation({"model.fl": summary})
    output, pair = capsys.readouterr().out, summary["confusions"][0]
    missed = {label: round(c["support"] * (1 - c["recall"])) for label, c in summary["classes"].items()}
    lines = output.splitlines()
    assert [missed[line.split()[0]] for line in lines[4:24]] == sorted(missed.values(), reverse=True)[:20]
    assert lines[26].split() == [str(pair["rows"]), pair["true"], "->", pair["predicted"]]
    assert len(lines) < 50 and "not trained on 120 labels" in output


def test_a_multi_label_model_shows_its_ranking(evaluation, capsys):
    summary = evaluation(list("abcdef"), multi_label=True).summary()
    print_evaluation({"model.fl": summary})
    assert cells(capsys.readouterr().out, "nDCG at 5") == [f"{summary['ndcg_at_5']:.2%}"]


def test_labels_stay_text_in_straight_columns(evaluation, capsys):
    labels = ["[bold]x[/red] :smile:", "\x1b[2J\ttab\nline\u202e", "免费"]
    print_evaluation({"\x1b]0;title\x07": evaluation(labels).summary()})
    output = capsys.readouterr().out
    assert all(character.isprintable() for character in output.replace("\n", ""))
    assert labels[0] in output
    assert r"\x1b[2J\ttab\nline\u202e" in output
    assert len(set(map(cell_len, output.splitlines()[:5]))) == 1


def test_nothing_is_cropped_in_a_narrow_pipe(evaluation, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "20")
    print_evaluation({"model.fl": evaluation(["免" + "x" * 300, "免"]).summary()})
    assert len(cells(capsys.readouterr().out, "免" + "x" * 300)) == 4


def test_a_flawed_score_is_never_shown_as_perfect():
    assert [percent(0.999999), percent(1.0)] == ["99.99%", "100.00%"]
