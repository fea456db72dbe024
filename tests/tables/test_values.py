"""Numbers, dates and vectors as people and programs write them."""

import datetime
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastlearn as fl
from fastlearn._read.values import parse_strings
from fastlearn._values import LARGEST

BAD = np.inf


@pytest.mark.parametrize(
    ("notation", "cells"),
    [
        ("plain", {"12": 12, " -1.5 ": -1.5, "+.5": 0.5, "5.": 5, "1e-3": 0.001, "2E+2": 200, "12%": 0.12}),
        ("plain", {"$5": 5, "-$5": -5, "5 €": 5, "(12)": -12, "−3": -3, "1 234": 1234, "1'234'567": 1234567}),
        ("plain", {"1,234": BAD, "1,5": BAD, "1.2.3": BAD, "12 kg": BAD, "infant": BAD, "$": BAD}),
        (
            "plain",
            {
                "inf": LARGEST,
                "-Infinity": -LARGEST,
                "1e99": LARGEST,
                "True": 1,
                "0.73-": -0.73,
                "0 days 00:01:00.25": 60.25,
            },
        ),
        ("plain", {"1-2": BAD, "--1": BAD, "(1": BAD, "1 2": BAD, "5%%": BAD, "1e": BAD, "9" * 500: BAD}),
        ("plain", dict.fromkeys(["", " ", "N/A", "nan", "NULL", "?", "-", "#N/A"], np.nan)),
        ("point", {"1,234.50": 1234.5, "1,23,456": 123456, "1,5": BAD, "1,23": BAD, "0,123": BAD, "1234,567": BAD}),
        ("comma", {"1,5": 1.5, "1.234,50": 1234.5, "1\u202f234,5": 1234.5, "12,5 %": 0.125, "1.5": BAD}),
    ],
)
def test_numbers(notation, cells):
    np.testing.assert_allclose(parse_strings(list(cells), notation), list(cells.values()))


@given(st.lists(st.floats(-1e30, 1e30), min_size=1))
def test_floats_come_back_as_they_were_printed(numbers):
    np.testing.assert_allclose(parse_strings(list(map(repr, numbers)), "plain"), numbers, rtol=1e-14, atol=1e-300)


@pytest.mark.parametrize(
    ("notation", "pattern"),
    [
        ("date", "%Y-%m-%d %H:%M:%S"),
        ("date", "%Y-%m-%dT%H:%M:%S.%f+05:30"),
        ("date", "%a %b %d %H:%M:%S PDT %Y"),
        ("date", "%d %B %Y, %I:%M:%S %p"),
        ("day first", "%d.%m.%y %H:%M:%S"),
        ("month first", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_dates_are_the_clock_time_that_is_written_or_its_instant(notation, pattern):
    seconds = np.random.default_rng(0).integers(0, 3_000_000_000, 500)
    moments = (datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=int(own)) for own in seconds)
    cells = [moment.strftime(pattern) for moment in moments]
    assert parse_strings(cells, notation, utc=False).tolist() == seconds.tolist()
    ahead = 19800 if "+05:30" in pattern else -7 * 3600 if "PDT" in pattern else 0
    assert parse_strings(cells, notation, utc=True).tolist() == (seconds - ahead).tolist()


def test_impossible_and_ambiguous_dates_are_bad():
    cells = ["2023-02-29", "2024-13-01", "01/02/2024", "2024-01-01 25:00", "soon", "1.2.3", "2019-20", "May", "1:5"]
    assert np.isinf(parse_strings(cells, "date")).all()
    assert parse_strings(["1900-03-01", "10:30", "1970-02"], "date").tolist() == [-25508 * 86400, 37800, 31 * 86400]


def test_vectors_as_python_numpy_and_databases_print_them():
    cells = ["[1.5, 2, 3]", "[ 1.5 -2.\n 3e-2]", "{1.5,2,3}", "[1, 2]", "[1, 2, 3, 4]", "[1, x, 3]", "1, 2, 3", ""]
    np.testing.assert_array_equal(parse_strings(cells, "vector", 3), [1.5, 1.5, 1.5, BAD, BAD, BAD, BAD, np.nan])


def read(delimiter, *columns, **options):
    """The first column, as it is read."""
    rows = [["label", *(f"x{k}" for k in range(len(columns)))], *zip("ab" * 999, *columns, strict=False)]
    text = "".join(delimiter.join(f'"{c}"' if delimiter in c else c for c in row) + "\n" for row in rows)
    ((table, _),) = fl.read_batches(io.BytesIO(text.encode()), features="auto", **options)
    return table["x0"].to_pylist()


@pytest.mark.parametrize(
    ("delimiter", "columns", "options", "expected"),
    [
        (";", [["1,5", "1.234"]], {}, [1.5, 1234]),
        (";", [["1.234", "7"], ["2,5", "3"]], {}, [1234, 7]),
        (",", [["1,234", "987"]], {}, [1234, 987]),
        (",", [["1.234", "7"]], {}, [1.234, 7]),
        ("\t", [["1,234", "5,678"]], {"decimal": ","}, [1.234, 5.678]),
        (",", [["01/02/2024", "13/02/2024"]], {}, [datetime.datetime(2024, 2, 1), datetime.datetime(2024, 2, 13)]),
        (",", [["01/02/2024"] * 2], {"day_first": False}, [datetime.datetime(2024, 1, 2)] * 2),
    ],
)
def test_the_notation_comes_from_the_column_the_file_or_an_option(delimiter, columns, options, expected):
    assert read(delimiter, *columns, **options) == expected


@pytest.mark.parametrize(
    ("delimiter", "cells", "message"),
    [
        ("\t", ["1,234", "5,678"], "'x0' has numbers such as '1,234'.*decimal="),
        (";", ["1.234", "7"], "'x0' has numbers such as '1.234'.*decimal="),
        (",", ["01/02/2024", "03/04/2024"], "'x0' has dates such as '01/02/2024'.*day_first=True"),
        (";", [*map(str, range(0, 24, 2)), "1,5", *map(str, range(0, 3000, 2))], ":14: 'x0' holds '1,5'.*decimal="),
        (",", [*(f"{k}.5" for k in range(40)), "ten"], ":42: 'x0' holds 'ten', which is not a number"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused_by_name(delimiter, cells, message):
    with pytest.raises(fl.DataError, match=message):
        read(delimiter, cells)
