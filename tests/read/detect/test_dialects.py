"""Tables as databases, Spark and R write them, and columns that are easy to mistake."""

import csv
import io

import pandas as pd
import pytest

from fastlearn.errors import DataError


def written(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n", **dialect).writerows(rows)
    return file.getvalue()


BACKSLASH = {"doublequote": False, "escapechar": "\\"}
STYLES = [
    {**BACKSLASH, "quoting": csv.QUOTE_ALL},
    {**BACKSLASH, "quoting": csv.QUOTE_MINIMAL},
    {**BACKSLASH, "quoting": csv.QUOTE_NONE},
    {**BACKSLASH, "quoting": csv.QUOTE_ALL, "quotechar": "'"},
    {"quotechar": "'"},
    {"quotechar": "'", "quoting": csv.QUOTE_ALL},
]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("header", [[], [("label", "text")]])
def test_backslashes_and_single_quotes_are_detected(read, rows, style, delimiter, header):
    rows = [*rows, ("pos", f'it\'s "so"{delimiter} good\\'), ("neg", f"two\nlines{delimiter} of it")]
    assert read(written(header + rows, delimiter=delimiter, **style)).pairs == rows


def test_spark_leaves_a_backslash_in_a_bare_cell_alone(read):
    assert read('label,text\na,"say \\"no\\", twice"\nb,C:\\dir\\\na,end\n').inputs == [
        'say "no", twice',
        "C:\\dir\\",
        "end",
    ]


def test_apostrophes_and_backslashes_in_an_ordinary_file_are_text(read):
    rows = [("a", "'tis fine"), ("b", "'quoted'"), ("a", "one\\ntwo, C:\\"), ("b", "the dogs'")]
    assert read(written([("label", "text"), *rows])).pairs == rows


@pytest.mark.parametrize("style", [BACKSLASH, {"quotechar": "'"}])
def test_the_advice_on_quoting_that_first_shows_late_works(read, advised, small_blocks, style):
    rows = [("ab"[i % 2], "plain words") for i in range(200)] + [("a", 'say "no", twice')]
    data = written([("label", "text"), *rows], **style)
    with pytest.raises(DataError, match="data:202: ") as refusal:
        read(data)
    assert read(data, **advised(refusal.value)).pairs == rows


def test_a_database_dump_has_nulls_and_escapes(read):
    result = read('a\tone\\ntwo\\tthree \\\\n\nb\t\\N\na\t"open\n')
    assert result.inputs == ["one\ntwo\tthree \\n", "", '"open'] and "1 row(s) have a null" in result.said
    assert read("a\tone\\ntwo\n").inputs == ["one\\ntwo"] and read("a\tone\\ntwo\n", escapes=True).inputs == [
        "one\ntwo"
    ]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("header", [[], [("label", "text")]])
@pytest.mark.parametrize("usual", ["{} plain words", "{} and{} usually more"])
def test_the_advice_on_a_delimiter_in_the_last_column_keeps_the_row(read, advised, delimiter, header, usual):
    rows = [("ab"[i % 2], usual.format(i, delimiter)) for i in range(30)]
    rows += [("a", f"one{delimiter} two{delimiter}{delimiter}3"), ("b", "the end")]
    data = "".join(delimiter.join(row) + "\n" for row in header + rows)
    with pytest.raises(DataError) as refusal:
        read(data)
    trained = read(data, **advised(refusal.value))
    assert trained.pairs == read(data, like=trained.reader.layout).pairs == rows


@pytest.mark.parametrize("delimiter", ",\t ")
@pytest.mark.parametrize("names", [("label", "text"), ("verdict", "words")])
def test_row_names_need_no_header_cell(read, rows, delimiter, names):
    table = [names, *((i + 1, *row) for i, row in enumerate(rows))]
    assert read(written(table, delimiter=delimiter, quoting=csv.QUOTE_ALL, **BACKSLASH)).pairs == rows


@pytest.mark.parametrize("header", [("polarity", "tweet"), ("label", "text"), ("verdict", "words")])
@pytest.mark.parametrize("line", [4, 33])
def test_a_header_among_the_rows_is_pointed_out(read, rows, header, line):
    rows = [(label, f"{text} and some more words") for label, text in rows]
    said = read(written([*rows[: line - 1], header, *rows[line - 1 :]])).said
    assert f"data:{line}: this row looks like a header" in said


def test_rows_that_are_taken_for_a_title_are_pointed_out(read, rows):
    said = read(written([("rare", "the only one of its class"), ("label", "text"), *rows])).said
    assert "line 2 is taken as the header" in said


@pytest.mark.parametrize("names", [("sentence1", "sentence2"), ("premise", "hypothesis"), ("question", "sentence")])
def test_the_advice_on_a_second_text_reads_both(read, advised, rows, names):
    data = written([(*names, "label"), *((text, f"and yet more {text}", label) for label, text in rows)])
    both = read(data, **advised(read(data).said))
    assert both.inputs == [f"{text}\nand yet more {text}" for _, text in rows] and len(both.notes) == 1


@pytest.mark.parametrize("header", [True, False])
def test_constants_dates_ids_and_scores_are_not_offered_as_the_label(read, rows, header):
    frame = pd.DataFrame(rows, columns=["verdict", "words"]).assign(
        query="NO_QUERY",
        created=["Mon Apr 06 22:19:45 PDT 2009", "Tue Apr 07 02:00:01 PDT 2009"] * 20,
        published=["2024-01-05", "2024-01-06"] * 20,
        account=["1467810369", "1467810672"] * 20,
        confidence=[0.5, 0.75, 1.0, 0.25] * 10,
    )
    assert read(frame.to_csv(index=False, header=header)).pairs == rows


def test_a_constant_column_is_pointed_out_since_the_label_may_be_sorted(read, advised, rows):
    rows = [("neg", text) for _, text in rows * 100]
    data = written([(label, ("en", "fr")[i % 2], text) for i, (label, text) in enumerate(rows)])
    assert read(data, **advised(read(data).said)).pairs == rows
