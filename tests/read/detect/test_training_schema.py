"""Later files are read as the training file was, and input for prediction needs no labels."""

import json
import subprocess
import sys

import pytest

from fastlearn.errors import DataError

TRAINING = {
    "csv": "label,text\npos,a fine film\nneg,a dull one\n",
    "bare csv": "pos,a fine film\nneg,a dull one\n",
    "bare tsv": "pos\ta fine film\nneg\ta dull one\n",
    "jsonl": '{"label": "pos", "text": "a fine film"}\n{"label": "neg", "text": "a dull one"}\n',
    "fasttext": "__label__pos a fine film\n__label__neg a dull one\n",
}


@pytest.fixture(params=[*TRAINING, "python"])
def like(request, read):
    if request.param == "python":
        return {"kind": "text"}
    return json.loads(json.dumps(read(TRAINING[request.param]).reader.layout))


@pytest.mark.parametrize(
    "lines",
    [
        ["a dull, overlong film"],
        ["text"],
        ["Text, call or comment"],
        ["pos, I would say"],
        ["1 2:30"],
        ["10 | out of ten"],
        ['"unclosed, and no matter'],
        [""],
        ["", "first, really", "", "a\ttab", "  ", "last"],
        ["same,again"] * 30,
        ["yes, it is", "question, comment", "no, no, no", "one, two, three"],
        [f"well, film {i} was dull" for i in range(30)],
    ],
)
def test_plain_lines_are_one_document_each(read, like, lines):
    for end in ("\n", "\r\n"):
        assert read("".join(line + end for line in lines), labelled=False, like=like).inputs == lines


def test_empty_input_has_no_documents(read, like):
    assert read("", labelled=False, like=like).inputs == []


@pytest.mark.parametrize(
    "data",
    [
        TRAINING["csv"],
        TRAINING["jsonl"],
        TRAINING["fasttext"],
        "id;Text\n1;a fine film\n2;a dull one\n",
        "text\tlabel\na fine film\t\na dull one\t?\n",
        '{"text": "a fine film"}\n{"text": "a dull one"}\n',
    ],
)
def test_a_file_for_prediction_may_have_any_layout_with_or_without_labels(read, like, data):
    result = read(data, labelled=False, like=like)
    assert (result.inputs, result.labels) == (["a fine film", "a dull one"], [])


@pytest.mark.parametrize("kind", TRAINING)
def test_the_training_file_itself_can_be_predicted(read, kind):
    trained = read(TRAINING[kind])
    assert read(TRAINING[kind], labelled=False, like=trained.reader.layout).inputs == trained.inputs


def test_a_csv_of_one_column_keeps_its_quoting_and_its_empty_documents(read, like):
    data = 'text\n"two,\nlines"\n""\nlast\n'
    assert read(data, name="new.csv", labelled=False, like=like).inputs == ["two,\nlines", "", "last"]


def test_chosen_columns_and_the_label_separator_carry_over_unless_options_say_otherwise(read):
    data = "label,head,body,kinds\nx,Hi,there,a;b\n"
    like = read(data, label="kinds", text="head,body", multi_label=True, label_separator=";").reader.layout
    assert read("KINDS\tbody\thead\na;b\tthere\tHi\n", like=like).pairs == [("a+b", "Hi\nthere")]
    assert read('{"body": "there", "head": "Hi"}\n', like=like, labelled=False).inputs == ["Hi\nthere"]
    assert read(data, like=like, label="label", text="body").pairs == [("x", "there")]
    with pytest.raises(DataError, match="training also read the text column 'head'"):
        read("kinds,body\na,there\n", like=like)


def test_positions_carry_over_to_a_file_with_no_header_unless_its_labels_are_elsewhere(read):
    like = read("a\t1\tsome words here\nb\t2\tmore words here\n", label=2, text=3).reader.layout
    assert read("z\t2\tnew\n", like=like).pairs == [("2", "new")]
    assert read("z\tnew\n", like=like, labelled=False).inputs == ["new"]
    assert read("the words come first\tz\t1\n", like=like).pairs == [("1", "the words come first")]


def test_no_quotes_carries_over_only_to_files_that_need_it(read):
    plain = 'label,text\na,"open\nb,two\n'
    like = read(plain, quotes=False).reader.layout
    assert read(plain, like=like).inputs == ['"open', "two"]
    assert read('label,text\na,"x, y"\nb,two\n', like=like).inputs == ["x, y", "two"]


def test_a_label_spelled_otherwise_than_in_training_is_pointed_out(read):
    like = read("label,text\n1,a\n0,b\n").reader.layout
    assert "'1' and '01' differ only" in read("label,text\n01,a\n", like=like).said


def test_numeric_rows_for_prediction_need_no_labels(read):
    like = read("1 1:1\n").reader.layout
    assert read("2:1\n-1 3:1\n? 4:1\n", labelled=False, like=like).inputs == [{2: 1}, {3: 1}, {4: 1}]
    with pytest.raises(DataError, match="data:1: "):
        read("a dull film\n", labelled=False, like=like)
    trained = read("1 | a\n")
    assert read("| a\n'tag| a\n", labelled=False, like=trained.reader.layout).inputs == 2 * trained.inputs


def test_the_saved_layout_never_changes(read):
    assert read("Body;Kind\nsome words;a\n", quotes=True, encoding="cp1251").reader.layout == {
        "format": "csv",
        "kind": "text",
        "multi_label": False,
        "label_separator": ",",
        "names": ["Body", "Kind"],
        "width": 2,
        "label": 2,
        "text": [1],
        "delimiter": ";",
        "quotes": True,
        "encoding": "cp1251",
        "some_labels": ["a"],
    }


@pytest.mark.parametrize("junk", [None, -5, 10**30, "", "rot13", "\0", [[]], [99], ["x"], {"a": 1}, 1.5])
def test_junk_in_a_saved_layout_is_ignored(read, junk):
    for data in (TRAINING["csv"], TRAINING["bare tsv"]):
        trained = read(data)
        for key in trained.reader.layout:
            like = {**trained.reader.layout, key: junk}
            assert read(data, like=like).pairs == trained.pairs
            assert read("a dull, long film\n", like=like, labelled=False).inputs == ["a dull, long film"]
    assert read(data, like=junk).pairs == trained.pairs


def test_plain_text_on_stdin_needs_no_arrow_no_scipy_and_no_kernel():
    script = """
import sys
from fastlearn._read._reader import Reader
before = set(sys.modules)
(batch,) = Reader("-", labelled=False, like={"kind": "text"})
assert list(batch.inputs) == ["a dull, overlong café"]
assert not {"pyarrow", "scipy.sparse"} & set(sys.modules)
assert not [name for name in set(sys.modules) - before if name.startswith("numba")]
from fastlearn._compile import Kernel
assert Kernel.all and not [kernel for kernel in Kernel.all if kernel._dispatcher is not None]
"""
    subprocess.run([sys.executable, "-c", script], input="a dull, overlong café\n".encode(), check=True)
