"""The forms in which labels are written, in files and in memory."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import fastlearn as fl
from fastlearn._labels import as_batch
from fastlearn.errors import DataError

NAMES = ["billing", "late box", "login"]
BITS = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 1], [1, 1, 0], [0, 1, 0], [0, 0, 0]] * 3)
SETS = [[name for name, bit in zip(NAMES, row, strict=True) if bit] for row in BITS]
POSITIONS = [[str(j) for j in np.flatnonzero(row)] for row in BITS]
TEXTS = [f"a note {i} on {' and '.join(own)}" for i, own in enumerate(SETS)]
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t"),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "indented jsonl": lambda frame: " " + frame.to_json(orient="records", lines=True),
    "parquet": lambda frame: frame.to_parquet(),
}
every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


def table(labels):
    return pd.DataFrame({"text": TEXTS[: len(labels)], "labels": labels})


def columns():
    return pd.DataFrame(BITS, columns=NAMES).assign(text=TEXTS)


@every_format
@pytest.mark.parametrize("vectors", [BITS.tolist(), list(BITS.astype(float)), BITS.astype(bool).tolist()])
def test_vectors_of_bits_give_labels_by_position(read, write, vectors):
    result = read(write(table(vectors)))
    assert result.labels == POSITIONS and result.reader.layout["multi_label"]


@every_format
def test_long_vectors_are_found_in_a_column_of_any_name(read, write):
    vectors = np.pad(BITS, [(0, 0), (0, 600)]).tolist()
    assert read(write(pd.DataFrame({"hot": vectors, "words": TEXTS}))).labels == POSITIONS


def test_the_word_null_as_a_class_is_pointed_out(read):
    assert "'NULL' is read as a class" in read("label,text\na,one\nNULL,two\n").said


def test_lists_of_label_numbers_are_not_vectors(read):
    for lists in ([[0, 1], [1], [0]], [[0, 1], [1, 2]], [[0], [1]], [[0, 1], [0, 1], [1]]):
        assert read(WRITERS["jsonl"](table(lists))).labels == [list(map(str, own)) for own in lists]


def test_a_model_remembers_its_vectors(read):
    write = WRITERS["jsonl"]
    like = read(write(table([[1, 0], [0, 1]]))).reader.layout
    assert read(write(table([[0, 1]])), like=like).labels == [["1"]]
    with pytest.raises(DataError, match="data:1: the labels are not a vector of 2"):
        read(write(table([[0, 1, 1]])), like=like)


def test_a_vector_of_another_length_is_a_bad_row(read):
    with pytest.raises(DataError, match="data:3: the labels are not a vector of 3"):
        read(WRITERS["jsonl"](table([[1, 0, 0], [0, 1, 1], [1, 0]])))


PRINTERS = {
    "list": repr,
    "tuple": lambda own: repr(tuple(own)),
    "set": lambda own: repr(set(own)),
    "frozenset": lambda own: repr(frozenset(own)),
    "json": json.dumps,
    "numpy": lambda own: str(np.array(own)),
    "numpy's repr": lambda own: repr(np.array(own, object)),
    "numpy's strings": lambda own: repr(list(np.array(own))),
    "spark": lambda own: f"[{', '.join(own)}]",
    "postgres": lambda own: "{" + ",".join(json.dumps(name) if " " in name else name for name in own) + "}",
    "r": lambda own: f"c({json.dumps(own)[1:-1]})" if own[1:] else own[0] if own else "character(0)",
}


@every_format
@pytest.mark.parametrize("printer", PRINTERS)
@pytest.mark.parametrize("multi_label", [None, True])
def test_a_printed_list_gives_its_labels(read, write, printer, multi_label):
    result = read(write(table([PRINTERS[printer](own) for own in SETS])), multi_label=multi_label)
    assert [sorted(own) for own in result.labels] == SETS and result.reader.layout["multi_label"]


@pytest.mark.parametrize("classes", [["[bug]", "[idea]"], ["[0, 10]", "[10, 20]"], ["(a, b)", "(c)"], ["[]", "x", "y"]])
def test_classes_in_brackets_are_not_lists(read, classes):
    assert read(WRITERS["csv"](table(classes))).labels == [[name] for name in classes]


def test_printed_lists_stay_classes_on_request_and_for_a_model_that_learned_them(read):
    data, cells = WRITERS["csv"](table(["['a']", "['a', 'b']"])), [["['a']"], ["['a', 'b']"]]
    trained = read(data, multi_label=False)
    assert trained.labels == read(data, like=trained.reader.layout).labels == cells


def test_a_list_that_is_cut_short_is_a_bad_row(read):
    with pytest.raises(DataError, match=r"data:4: the labels .* start as a list"):
        read(WRITERS["csv"](table(["['a']", "['a', 'b']", "['a', 'b"])))


@every_format
def test_a_column_for_each_label_is_advised_and_remembered_by_name(read, advised, write):
    with pytest.raises(DataError, match="could each be the label") as refusal:
        read(write(columns()))
    trained = read(write(columns()), **advised(refusal.value))
    assert trained.labels == read(write(columns()), label=NAMES).labels == SETS
    like = json.loads(json.dumps(trained.reader.layout))
    assert read(write(columns().iloc[:, ::-1]), like=like).labels == SETS
    assert read(write(columns()[["text"]]), like=like, labelled=False, name="new.csv").inputs == TEXTS
    with pytest.raises(DataError, match="training also read the label column 'login'"):
        read(write(columns().drop(columns="login")), like=like)


@pytest.mark.parametrize("value", [2, -1, None])
def test_a_label_column_holds_only_bits(read, value):
    with pytest.raises(DataError, match="data:3: 'b' is one of several label columns"):
        read(f"a,b,text\n1,0,one\n0,{value or ''},two\n1,1,three\n", label="a,b")


@pytest.mark.parametrize("separator", [",", ";", "|", " ", "/", "+", " & ", "##"])
def test_the_advice_on_joined_labels_splits_them(read, advised, separator):
    sets = [[name.replace(" ", "-") for name in own] for own in SETS if own]
    data = WRITERS["tsv"](table([separator.join(own) for own in sets]))
    assert read(data, **advised(read(data).said)).labels == sets
    if separator != ",":
        assert read(data, **advised(read(data, multi_label=True).said)).labels == sets


def test_classes_of_several_words_are_not_taken_for_lists(read):
    classes = ["credit card", "debit card", "credit score", "very good", "good", "very bad", "bad", "Sci/Tech"]
    assert len(read(WRITERS["csv"](table(classes * 2))).notes) == 1


def hugging_face(labels, names, lists=False):
    feature = {"names": names, "_type": "ClassLabel"}
    features = {"label": {"feature": feature, "_type": "Sequence"} if lists else feature}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    file = io.BytesIO()
    pq.write_table(pa.table({"text": TEXTS[: len(labels)], "label": labels}, metadata=metadata), file)
    return file.getvalue()


def test_numbered_classes_keep_their_numbers_and_are_matched_by_name(read):
    trained = read(hugging_face([0, 1], ["neg", "pos"]))
    assert trained.labels == [["0"], ["1"]] and "0 = neg, 1 = pos" in trained.said
    like = trained.reader.layout
    assert read(hugging_face([0, 1, 2], ["pos", "new", "neg"]), like=like).labels == [["1"], ["new"], ["0"]]
    assert read(hugging_face([[0, 1], [0]], ["pos", "neg"], True), like=like).labels == [["1", "0"], ["1"]]
    assert read("label,text\npos,a\n0,b\n", like=like).labels == [["1"], ["0"]]


@pytest.mark.parametrize(("known", "expected"), [("neg", "pos"), ("1", "0")])
def test_numbered_classes_are_read_as_a_model_without_their_names_knows_them(read, known, expected):
    like = read(f"label,text\n{known},a\n").reader.layout
    assert read(hugging_face([0], ["pos", "neg"]), like=like).labels == [[expected]]


@pytest.mark.parametrize(
    "data", [hugging_face([0, -1, 1], ["a", "b"]), "0\tone\n\\N\ttwo\n1\tthree\n"], ids=["-1", "N"]
)
def test_a_marker_for_no_label_is_no_class(read, data):
    with pytest.raises(DataError, match=r"data(, row |:)2: the label.*null.*skip_bad_rows=True"):
        read(data)
    assert read(data, skip_bad_rows=True).labels == [["0"], ["1"]]


def test_skipping_is_not_advised_when_most_rows_are_bad(read):
    with pytest.raises(DataError, match="Most rows are bad") as refusal:
        read(hugging_face([-1, -1, 0], ["a", "b"]))
    assert "skip_bad_rows=True" not in str(refusal.value)


FRAME = pd.DataFrame(BITS, columns=NAMES)
BY_POSITION = [
    BITS,
    BITS.tolist(),
    list(BITS > 0),
    pd.Series(list(BITS * 1.0)),
    sparse.csc_matrix(BITS),
    sparse.coo_array(BITS),
]
BY_NAME = [FRAME, FRAME > 0, pl.DataFrame(FRAME), pa.table(FRAME), SETS, pd.Series(map(repr, SETS))]


@pytest.mark.parametrize(
    ("labels", "expected"), [*((y, POSITIONS) for y in BY_POSITION), *((y, SETS) for y in BY_NAME)]
)
def test_a_program_may_give_its_labels_in_the_same_forms(labels, expected):
    found = as_batch(TEXTS, labels).labels
    assert [[str(found.names[c]) for c in own] for own in np.split(found.codes, found.starts[1:-1])] == expected


def test_a_program_may_keep_printed_lists_as_classes():
    assert as_batch(TEXTS[:1], ["['a', 'b']"], printed_lists=False).labels.names == ["['a', 'b']"]


def test_a_matrix_a_frame_and_a_file_give_the_same_model():
    from_file = fl.train(io.BytesIO(WRITERS["csv"](columns()).encode()), label=NAMES)
    assert from_file.classes_.tolist() == NAMES
    for labels in (BITS, FRAME):
        np.testing.assert_array_equal(
            fl.Model().fit(TEXTS, labels).predict_proba(TEXTS), from_file.predict_proba(TEXTS)
        )


@pytest.mark.parametrize("labels", [BITS * 2, BITS * np.nan, FRAME.astype(str), sparse.csr_matrix(BITS * 0.5)])
def test_a_table_of_labels_holds_only_bits(labels):
    with pytest.raises(DataError, match="columns of 0 and 1"):
        as_batch(TEXTS, labels)


@pytest.mark.parametrize("labels", [["a", "b"], [0, 1], [1, 1, 1]])
def test_every_row_having_every_label_is_refused(labels):
    with pytest.raises(DataError, match="Every row has every label"):
        fl.Model().fit(TEXTS, [labels] * len(TEXTS))
    with pytest.raises(DataError, match="Every row has every label"):
        fl.train(io.BytesIO(WRITERS["jsonl"](table([labels] * len(TEXTS))).encode()))
