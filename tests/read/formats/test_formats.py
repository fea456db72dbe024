"""svmlight, Vowpal Wabbit, fastText, JSON Lines and Parquet."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastlearn._read import load_svmlight
from fastlearn.errors import DataError, ParameterError

pytestmark = pytest.mark.kernels


def test_svmlight_takes_comments_query_ids_disorder_and_repeats(read):
    result = read("# made by a tool\n+1 qid:3 7:2 0:1 7:0.5 # note: 1:2\n\n1.0 2:0 3:1e-2\r\n-1\n1\t4:1\t4:-1")
    assert result.pairs == [("1", {0: 1, 7: 2.5}), ("1", {3: pytest.approx(0.01)}), ("-1", {}), ("1", {})]
    assert result.reader.layout["kind"] == "numeric" and not result.reader.layout["multi_label"]


def test_svmlight_label_lists_make_it_multi_label(read):
    result = read("1,3 1:1\n 2:1\n2,2.0 3:1\n")
    assert result.labels == [["1", "3"], [], ["2"]] and result.reader.layout["multi_label"]


def test_a_lone_huge_feature_id_is_just_a_column(read):
    assert read("1 2147483647:1\n0 1:1\n").inputs == [{2147483647: 1}, {1: 1}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:nan", "the value in '2:nan' is not a finite number"),
        ("1 2:inf", "the value in '2:inf'"),
        ("1 2:", "the value in '2:'"),
        ("1 2:1,5", "the value in '2:1,5'"),
        ("1 2:1e39", "a value is too large for float32"),
        ("1 2:3e38 2:3e38", "a value is too large for float32"),
        ("1 -2:1", "'-2:1' is not id:value"),
        ("1 2", "'2' is not id:value"),
        ("1 2147483648:1", "the id in '2147483648:1' is over"),
        ("1 18446744073709551617:1", "the id in .* is over"),
        ("cat 2:1", "the label 'cat' is not a number"),
        ("2:1 3:1", "this row has no label"),
    ],
)
def test_a_broken_svmlight_line_is_named_or_skipped(read, line, message):
    data = f"1 1:1\n# comment\n\n{line}\n0 2:1\n"
    with pytest.raises(DataError, match=f"data:4: {message}"):
        read(data)
    assert read(data, skip_bad_rows=True).pairs == [("1", {1: 1}), ("0", {2: 1})]


def column(namespace, name):
    digest = 0xCBF29CE484222325
    for byte in f"{namespace}|{name}".encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest * 0x9E3779B97F4A7C15 % 2**64 >> 42


def test_the_hash_of_vw_features_never_changes(read):
    assert read("1 |f 13:2 | word |é ü :3\n").inputs == [{104360: 3, 2428519: 2, 2606368: 1, 3640254: 1}]
    assert read("1 |f 13:2 | word |é ü\n").inputs == [
        {column("f", "13"): 2, column("", "word"): 1, column("é", "ü"): 1}
    ]


def test_vw_takes_importances_tags_namespaces_and_scales(read):
    result = read("1 2 0.5 'id7|a:2 x y:3 x|b x\n-1 tag| x:0 z\n+1 0.25 'note |a\n")
    assert result.inputs == [{column("a", "x"): 4, column("a", "y"): 6, column("b", "x"): 1}, {column("", "z"): 1}, {}]
    assert (result.labels, result.weights) == ([["1"], ["-1"], ["1"]], [2, 1, 0.25])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1| a", "this row has no label. A token that touches the bar is a tag"),
        ("1 a b", r"this line has no \|"),
        ("1 -2 | a", "'-2' does not fit"),
        ("1:0.5 2:1 | a", "the label '1:0.5'"),
        ("1 | a:nan", "the value in 'a:nan'"),
    ],
)
def test_a_broken_vw_line_is_named_or_skipped(read, line, message):
    data = f"1 | a\n{line}\n0 3 | b\n"
    with pytest.raises(DataError, match=f"data:2: {message}"):
        read(data)
    assert read(data, skip_bad_rows=True).weights == [1, 3]


def test_a_vw_value_that_is_a_string_is_part_of_the_name(read):
    features = {column("u", "city:paris"): 2, column("u", "age"): 6, column("u", "name:nancy"): 2}
    assert read("1 |u:2 city:paris age:3 name:nancy\n").inputs == [features]


@pytest.mark.parametrize("token", ["a:-Inf", "a:infinity", "a:", "a:3x", "|space:word"])
def test_a_vw_value_that_is_neither_a_finite_number_nor_a_string_is_refused(read, token):
    with pytest.raises(DataError, match="data:1: the value in"):
        read(f"1 | {token}\n")


@pytest.mark.parametrize("top", ["", "3 9 4\n", "\n3 9 4\r\n"])
@pytest.mark.parametrize("comma", [",", ", "])
def test_svmlight_may_start_with_its_counts_and_space_its_labels(read, top, comma):
    data = f"{top}0{comma}3 1:1 2:2\n1 4:1\n2{comma}1{comma}0 8:1\n"
    assert read(data).pairs == [("0+3", {1: 1, 2: 2}), ("1", {4: 1}), ("2+1+0", {8: 1})]
    assert load_svmlight(io.BytesIO(data.encode()), multilabel=True)[1] == [(0, 3), (1,), (0, 1, 2)]


def test_punctuation_between_fasttext_labels_is_no_part_of_them(read):
    data = "__label__c++, __label__c#; __label__c words\n__label__c, __label__c# more\n"
    assert read(data).labels == [["c++", "c#", "c"], ["c", "c#"]]
    assert read("__label__a, one, two\n__label__b; three\n").pairs == [("a", "one, two"), ("b", "three")]
    assert read(data, like={"some_labels": ["c,"]}).labels[1] == ["c,", "c#"]


@pytest.mark.parametrize(
    ("end", "warning"), [("\xa0so", "unusual space"), ("\u200b", "differ only"), (":", "differ only")]
)
def test_what_else_clings_to_a_fasttext_label_is_pointed_out(read, end, warning):
    assert warning in read(f"__label__a one\n__label__a{end} two\n").said


def test_a_table_with_bars_is_not_taken_for_vw_nor_the_reverse(read):
    assert read("1|a fine film\n0|a dull one\n").pairs == [("1", "a fine film"), ("0", "a dull one")]
    with pytest.raises(DataError, match=r"data:1: .*delimiter='\|'"):
        read("1| a\n0| b\n")


def test_every_fasttext_label_counts_wherever_it_stands(read):
    result = read("__label__a one __label__b two\r\n\nthree x__label__c __label__a __label__a\n__label__c\t_four_\n")
    assert result.pairs == [("a+b", "one two"), ("a", "three x__label__c"), ("c", "_four_")]
    assert result.reader.layout["multi_label"]


def test_several_labels_may_first_show_late(read, small_blocks):
    data = "__label__a some words\n" * 100
    assert not read(data).reader.layout["multi_label"]
    assert read(data + "__label__a __label__b more\n").reader.layout["multi_label"]
    with pytest.raises(DataError, match="data:101: this row has 2 labels"):
        read(data + "__label__a __label__b more\n", multi_label=False)


@pytest.mark.parametrize("line", ["no label here", "__label__a\xa0__label__b\xa0words"])
def test_a_fasttext_line_without_a_proper_label_is_refused(read, line):
    with pytest.raises(DataError, match="data:2: "):
        read(f"__label__a one\n{line}\n__label__b two\n")


@pytest.mark.parametrize("line", ["{} 1:1", "{} | a", "__label__{} words"])
def test_a_stray_carriage_return_between_rows_does_not_join_them(read, line):
    data = "".join(line.format(label) + end for label, end in enumerate(["\n", "\r", "\r\n"]))
    assert read(data).labels == [["0"], ["1"], ["2"]]


def test_column_flags_are_refused_for_a_format_without_columns(read):
    with pytest.raises(ParameterError, match="fastText, which has no columns"):
        read("__label__a one\n", label="kind")


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(records, **settings):
    file = io.BytesIO()
    pq.write_table(records if isinstance(records, pa.Table) else pa.Table.from_pylist(records), file, **settings)
    return file.getvalue()


@pytest.mark.parametrize("write", [json_lines, parquet, lambda records: " " + json_lines(records)])
@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["01", " NA"], [["01"], ["NA"]]),
        ([1, -2], [["1"], ["-2"]]),
        ([1.0, 2.5], [["1"], ["2.5"]]),
        ([True, False], [["true"], ["false"]]),
        ([[], ["a,b", "c", "c"]], [[], ["a,b", "c"]]),
        ([[1, 2], [2]], [["1", "2"], ["2"]]),
    ],
)
def test_labels_may_be_strings_numbers_booleans_or_lists(read, write, values, labels):
    result = read(write([{"text": 'é\n"x"', "label": values[0]}, {"text": None, "label": values[1]}]))
    assert (result.labels, result.inputs) == (labels, ['é\n"x"', ""])
    assert result.reader.layout["multi_label"] == isinstance(values[0], list)
    assert "1 row(s) have a null or missing text" in result.said


@pytest.mark.parametrize("write", [json_lines, parquet, lambda records: " " + json_lines(records)])
def test_records_take_several_text_columns_and_split_labels(read, write):
    cells = [("x", "y", "a,b"), (None, "y", "a"), ("x", "", "")]
    data = write([{"one": one, "two": two, "kind": kind} for one, two, kind in cells])
    result = read(data, text="one,two", label="kind", multi_label=True)
    assert result.pairs == [("a+b", "x\ny"), ("a", "y"), ("", "x")]


def test_json_keys_may_come_and_go_and_values_change_type(read):
    records = [{"label": 1, "id": 1}, {"meta": {"a": []}, "text": "b", "label": "1"}, {"label": [1.0, "x"], "text": 7}]
    assert read(json_lines(records)).pairs == [("1", ""), ("1", "b"), ("1+x", "7")]


def test_half_a_surrogate_pair_in_json_leaves_valid_text(read):
    assert read('{"label":"a","text":"x\\udc00"}\n{"label":"b","text":"\\ud83d\\ude00"}\n').inputs == ["x?", "😀"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"label": "a", "text": "cut', "this is not valid JSON"),
        ('{"label": "a", "text": "x"} {"label": "a", "text": "y"}', "this is not valid JSON"),
        ("null", "this is JSON, but not an object"),
        ('{"text": "x"}', "the label, 'label', is missing"),
        ('{"text": "x", "label": {"a": 1}}', "'label' is nested"),
        pytest.param('{"text": ' + "[" * 100_000, "this JSON is nested too deeply", id="deep"),
    ],
)
def test_a_broken_json_line_is_named_or_skipped(read, line, message):
    data = f'{{"label": "a", "text": "one"}}\n\n{line}\n{{"label": "b", "text": "two"}}\n'
    with pytest.raises(DataError, match=f"data:3: {message}"):
        read(data)
    assert read(data, skip_bad_rows=True).inputs == ["one", "two"]


def test_parquet_takes_any_string_type_from_a_path_or_a_compressed_stream(read, rows, tmp_path, small_blocks):
    labels, texts = zip(*rows, strict=True)
    columns = {"vector": [[0.5]] * 40, "body": pa.array(texts, pa.large_string())}
    data = parquet(pa.table({**columns, "kind": pa.array(labels).dictionary_encode()}), row_group_size=7)
    (tmp_path / "rows").write_bytes(data)
    assert read(tmp_path / "rows").pairs == read(gzip.compress(data)).pairs == rows


def test_a_bad_parquet_row_or_file_is_named(read):
    data = parquet([{"label": label, "text": "x"} for label in ("a", "b", None)], row_group_size=2)
    with pytest.raises(DataError, match="data, row 3: the label"):
        read(data)
    with pytest.raises(DataError, match="data: cannot be read as Parquet"):
        read(data[:-20])
    with pytest.raises(DataError, match="'label' is nested"):
        read(parquet([{"label": {"a": 1}, "text": "x"}]))
