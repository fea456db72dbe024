"""CSV and TSV: dialects, headers, columns, and broken rows."""

import csv
import io

import pandas as pd
import pytest

from fastlearn.errors import DataError, ParameterError


def written(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


HEADERS = [[], [("label", "text")], [(" LABEL ", "Text ")], [("v1", "v2")], [("Category", "Message")], [("0", "1")]]


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_every_dialect_gives_the_same_rows(read, rows, header, delimiter, quoting):
    for end in ("\n", "\r\n", "\r"):
        assert read(written(header + rows, delimiter=delimiter, quoting=quoting, lineterminator=end)).pairs == rows
    swapped = [row[::-1] for row in header + rows]
    if header != [("0", "1")]:
        assert read(written(swapped, delimiter=delimiter, quoting=quoting)).pairs == rows


@pytest.mark.parametrize(
    "top",
    [
        "Film reviews\n\nlabel,text\n",
        "Film reviews,\n,\nlabel,text\n",
        "Exported,2024-01-05\nRows,40\n\nlabel,text\n",
        "Values,\nlabel,text\n",
        "Film reviews\nv1,v2\n",
        "sep=,\nlabel,text\n",
        "sep=,\n",
        "\n\n  \nlabel,text\n",
        "\ufefflabel,text\n",
    ],
)
def test_what_stands_above_the_rows_is_no_row(read, rows, top):
    assert read(top + written(rows)).pairs == rows


def test_a_class_that_could_name_a_column_does_not_make_its_row_a_header(read):
    for rows in ([("spam", "win cash"), ("ham", "see you")], [("bug", "it fails"), ("question", "why"), ("y", "z z")]):
        assert read(written(rows)).pairs == rows


@pytest.mark.parametrize("line", ["{}\t{}\n", "__label__{} {}\n"])
def test_a_document_that_lists_column_names_is_no_header(read, line):
    rows = [("a", "fields: id, title, body, comment"), ("b", "other words"), ("a", "tag, label, text")]
    assert read("".join(line.format(*row) for row in rows)).pairs == rows


def test_a_title_is_reported_and_counts_in_line_numbers(read, rows):
    assert "1 line(s) of title" in read("Reviews\n\nlabel,text\n" + written(rows)).said
    with pytest.raises(DataError, match=r"data:44: "):
        read("Reviews\n\nlabel,text\n" + written(rows) + "oops\n")


def test_empty_rows_padding_and_a_missing_last_newline_change_nothing(read, rows):
    lines = written([("label", "text"), *rows]).splitlines()
    assert read("\n".join([*lines[:5], "", "  ", ",", '"",""', *lines[5:]])).pairs == rows
    assert read("".join(f"{line},\n" for line in lines)).pairs == rows
    assert read("".join(line.replace(",", ", ", 1) + "\n" for line in lines)).pairs == rows
    assert read("".join(line.replace(",", " ,", 1) + "\n" for line in lines)).pairs == rows


def test_a_quoted_cell_with_a_line_break_and_a_bar_is_one_plain_document(read):
    assert read('label,text\na,"meet at\n10:30 a|b"\nb,"say ""no"""\n').inputs == ["meet at\n10:30 a|b", 'say "no"']


def test_a_quote_in_tsv_is_plain_text(read):
    rows = [("a", '"open and never closed'), ("b", "plain"), ("a", 'six feet 2"'), ("b", '"whole"')]
    assert read("label\ttext\n" + "".join(f"{a}\t{b}\n" for a, b in rows)).pairs == rows
    assert read("label\ttext\n" + "".join(f"{a}\t{b}\n" for a, b in rows[:3])).pairs == rows[:3]


@pytest.mark.parametrize("text", ['say "no"', "two\nlines", "a\ttab"])
def test_tsv_from_pandas_is_unquoted_even_if_its_first_quote_comes_late(read, small_blocks, text):
    rows = [("ab"[i % 2], f"plain words {i}") for i in range(200)] + [("a", text), ("b", "last")]
    assert read(pd.DataFrame(rows, columns=["label", "text"]).to_csv(sep="\t", index=False)).pairs == rows


def test_the_index_column_of_pandas_is_not_used(read, rows):
    for names in (["label", "text"], ["verdict", "words"]):
        assert read(pd.DataFrame(rows, columns=names).to_csv()).pairs == rows


def test_labels_are_strings(read):
    assert read("label,text\n01,a\n1,b\nNA,c\nnull,d\n").labels == [["01"], ["1"], ["NA"], ["null"]]


def test_padding_and_decomposed_accents_do_not_make_a_new_class(read):
    assert read("label,text\ncafé,a\n cafe\u0301 ,b\n").labels == [["café"], ["café"]]


@pytest.mark.parametrize("twin", ["POS", "pos.", "ｐｏｓ"])
def test_labels_that_differ_only_in_spelling_are_pointed_out(read, twin):
    assert f"'pos' and '{twin}' differ only" in read(f"label,text\npos,a\n{twin},b\n").said


def test_a_total_row_is_pointed_out(read, rows):
    assert "data:41: 'Total' is read as a class" in read(written([*rows, ("Total", "")])).said


def test_a_repeated_header_is_skipped_and_reported(read, rows):
    result = read(2 * ("\ufeff" + written([("label", "text"), *rows])))
    assert result.pairs == 2 * rows
    assert "1 with a repeat of the header (first at data:42)" in result.said


def test_text_that_spills_into_unnamed_columns_is_kept(read):
    assert read("label,text,,\na,one, two,three\nb,four,,\nb,five\n").inputs == ["one, two,three", "four", "five"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('pos,"never closed\n', r"data:4: a quote opens here and never closes\. .*quotes=False"),
        ('pos,"closed" early\n', r"data:4: a quote opens here .*quotes=False"),
        ("pos,an unquoted, comma\n", r"data:4: .*has 3 column\(s\), not 2.*delimiter ','"),
        ("a stray line\n", r"data:4: .*has 1 column\(s\), not 2"),
        (",no label\n", r"data:4: the label, 'label', is empty"),
    ],
)
def test_a_broken_row_is_named_by_its_true_line_or_skipped_on_request(read, line, message):
    data = 'label,text\nneg,"two\nlines"\n' + line + "pos,next\nneg,last\n"
    with pytest.raises(DataError, match=message + ".*skip_bad_rows=True"):
        read(data)
    result = read(data, skip_bad_rows=True)
    assert result.inputs == ["two\nlines", "next", "last"]
    assert "Skipped 1 row(s)" in result.said and "first at data:4" in result.said


def test_an_unclosed_quote_does_not_swallow_rows_up_to_the_next_quote(read, rows, small_blocks):
    data = written([("label", "text"), *rows * 5]) + 'pos,"open\n' + "neg,plain\n" * 100 + written(rows)
    with pytest.raises(DataError, match="data:202: a quote opens here"):
        read(data)
    assert len(read(data, skip_bad_rows=True).inputs) == 340


def test_every_guess_has_a_flag(read):
    assert read('a,"x\nb,y\n', quotes=False).inputs == ['"x', "y"]
    assert read('a\t"x"\nb\tyy\n', quotes=True).inputs == ["x", "yy"]
    assert read("label,text\nb,yy\n", header=False, label=1).pairs == [("label", "text"), ("b", "yy")]
    assert read("p,qq\nb,yy\n", header=True).pairs == [("b", "yy")]
    assert read("a^x, y\nb^z, w\n", delimiter="^").inputs == ["x, y", "z, w"]
    assert read("1 |x y\n2 |z w\n", format="csv").pairs == [("1", "x y"), ("2", "z w")]


@pytest.mark.parametrize("text", ["head,body", ["head", "body"], "2,3", (2, "BODY")])
def test_several_text_columns_are_joined(read, text):
    assert read("id,head,body,kind\n1,Hi,there,a\n2,,alone,b\n", text=text, label="4").inputs == ["Hi\nthere", "alone"]


def test_a_title_column_joins_the_body_and_unused_columns_are_named(read):
    result = read("Class Index,Title,Description,url\n3,Oil up,Prices rose again,x\n4,New chip,It is fast,y\n")
    assert result.pairs == [("3", "Oil up\nPrices rose again"), ("4", "New chip\nIt is fast")]
    assert "label: 'Class Index'; text: 'Title', 'Description'; not used: 'url'" in result.said


def test_columns_are_found_by_content_among_ids(read, rows):
    assert read(written([(i, text, f"user{i}", label) for i, (label, text) in enumerate(rows)])).pairs == rows


def test_a_file_sorted_by_label_is_read_as_any_other(read, rows):
    one_class = [("pos", text) for _, text in rows]
    assert read(written(one_class)).pairs == read(written([("v1", "v2"), *one_class])).pairs == one_class


def test_two_likely_label_columns_are_not_guessed_between(read, rows):
    with pytest.raises(DataError, match=r"columns 1, 2 could each be the label\. Pass label="):
        read(written([(label, i % 5, text) for i, (label, text) in enumerate(rows)]))


@pytest.mark.parametrize(("label", "kind"), [("note", "free text"), ("id", "an id"), ("price", "measurements")])
def test_a_column_that_holds_no_classes_is_refused_as_the_label(read, rows, label, kind):
    table = [("id", "note", "price", "text"), *((i, text, i + 0.25, text) for i, (_, text) in enumerate(rows))]
    with pytest.raises(DataError, match=f"{kind}.*Pass label="):
        read(written(table), label=label)


def test_a_column_named_label_may_have_a_class_for_each_row(read):
    assert len(read("label,text\n" + "".join(f"c{i},words {i}\n" for i in range(500))).inputs) == 500


def test_columns_that_cannot_be_found_are_refused_with_those_that_exist(read):
    with pytest.raises(DataError, match=r"no column 'kind', which label= asks for.*1 'label', 2 'text'"):
        read("label,text\na,b\n", label="kind")
    with pytest.raises(DataError, match="several columns are named 'text'"):
        read("label,text,text\na,b,c\n")
    with pytest.raises(DataError, match="no column holds text"):
        read("x,y,label\n,,a\n,,b\n")
    with pytest.raises(DataError, match="no labels found"):
        read("just some words\nand some more\n")
    with pytest.raises(ParameterError, match="both name column 2"):
        read("label,text\na,b\n", label=2, text="text")


def test_labels_are_split_only_on_request(read):
    data = "label\ttext\na,b\tone\nb\ttwo\na, a\tthree\n"
    assert read(data).labels == [["a,b"], ["b"], ["a, a"]]
    assert "pass --multi-label" in read(data).said
    result = read(data + "\tfour\n", multi_label=True)
    assert result.labels == [["a", "b"], ["b"], ["a"], []] and result.reader.layout["multi_label"]
    assert "--label-separator ';'" in read(data.replace(",", ";")).said
    assert read(data.replace(",", ";"), multi_label=True, label_separator=";").labels == [["a", "b"], ["b"], ["a"]]


@pytest.mark.parametrize("frame", ["label\ttext\na\t{}\nb\tend\n", 'label,text\na,"{}"\nb,end\n'])
def test_a_document_of_64_megabytes_is_read(read, frame):
    document = ("word " * 199 + ("end.\n" if '"' in frame else "end. ")) * (64 * 1049)
    result = read(frame.format(document))
    assert len(document) > 64 << 20
    assert [len(text) for text in result.inputs] == [len(document), 3]


def test_a_line_beyond_the_limit_is_refused(read, small_blocks, monkeypatch):
    monkeypatch.setattr("fastlearn._read.stream._blocks.MAX_ROW_BYTES", 1 << 20)
    with pytest.raises(DataError, match="data:2: this line is over 1 MB"):
        read("label,text\na," + "x" * (2 << 20))
