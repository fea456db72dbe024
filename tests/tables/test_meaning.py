"""A value means the same wherever it comes from, and a model says when a column no longer means what it did."""

import datetime
import gzip
import io
import json
import runpy
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl

N = 300


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def members(random):
    """The label is mostly given by `member`, and by `plan`, which agrees with it."""
    member = random.random(N) < 0.5
    plan = np.where(member, random.choice(["Plus", "Pro"], N), random.choice(["Basic", "Trial"], N))
    columns = {"age": random.integers(18, 80, N), "region": random.choice(["north", "south"], N)}
    return pd.DataFrame(columns | {"member": member, "plan": plan, "label": member ^ (random.random(N) < 0.15)})


def train(data, **options):
    return fl.train(data, **{"bits": 12, "model": "svm"} | options)


def csv(frame, **options):
    return io.BytesIO(frame.to_csv(index=False, **options).encode())


def parquet(table):
    pq.write_table(table if isinstance(table, pa.Table) else pa.Table.from_pandas(table), file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return io.BytesIO(file.getvalue())


def column(data, name, **options):
    return [cell for table, _ in fl.read_batches(data, features="auto", **options) for cell in table[name].to_pylist()]


def exported(model, folder):
    model.export(folder / "exported.py")
    return runpy.run_path(str(folder / "exported.py"))


def assert_same_answers(model, *inputs):
    for other in inputs[1:]:
        np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(inputs[0]))


class TestLabels:
    @pytest.mark.parametrize("kind", [bool, int, float, str, "boolean", "Int8", "category"])
    def test_a_frames_labels_keep_their_type(self, members, kind):
        members["label"] = members.label.astype(kind)
        predicted = train(members).predict(members)
        fitted = fl.Model(bits=12).fit(members.drop(columns="label"), members.label)
        assert (predicted == members.label).mean() > 0.8
        assert list(map(repr, predicted.tolist())) == list(map(repr, fitted.predict(members).tolist()))

    @pytest.mark.parametrize("first", [bool, int, float])
    @pytest.mark.parametrize("later", [bool, int, float])
    @pytest.mark.parametrize("write", [csv, lambda frame: frame])
    def test_a_class_is_one_however_it_is_printed(self, members, first, later, write):
        before, after = (members.astype({"label": kind}) for kind in (first, later))
        model = train(write(before))
        accuracy = model.evaluate(write(before))["accuracy"]
        assert model.evaluate(csv(after))["accuracy"] == model.evaluate(parquet(after))["accuracy"] == accuracy > 0.8
        assert model.score(after, after.label) == accuracy
        assert model.threshold(csv(after), target=later(1), min_recall=0.5)["precision"] > 0.7
        assert len(model.partial_fit(after, after.label).update(csv(after)).classes_) == 2

    def test_codes_in_one_file_stay_apart(self):
        text = "label,text\n" + "01,an old code\n1,a new one\n2,the other\n" * 10
        with pytest.warns(fl.errors.DataWarning):
            model = train(io.BytesIO(text.encode()))
            assert model.classes_.tolist() == ["01", "1", "2"]
            assert model.evaluate(io.BytesIO(text.encode()))["accuracy"] == 1

    def test_measurements_are_refused_but_half_stars_are_classes(self, members, random):
        with pytest.raises(fl.DataError, match=r"measurements such as \d.*grades=True"):
            train(csv(members.assign(score=random.uniform(1, 5, N).round(2))), label="score")
        assert len(train(csv(members.assign(score=random.integers(2, 11, N) / 2)), label="score").classes_) == 9

    def test_na_among_numbered_classes_is_a_bad_row(self, members):
        labels = members.label.astype(int).astype(object).mask(members.index == 7)
        with pytest.raises(fl.DataError, match=r":9: the label.*NA.*skip_bad_rows=True"):
            train(csv(members.assign(label=labels), na_rep="NA"))

    def test_a_fasttext_line_may_have_no_label(self):
        lines = io.BytesIO(b"__label__a __label__b both\nnone of them\n__label__a one\n")
        assert [labels for _, labels in fl.read_batches(lines, multi_label=True)] == [[["a", "b"], [], ["a"]]]

    def test_any_of_fasttexts_blanks_ends_a_label(self):
        ((texts, labels),) = fl.read_batches(io.BytesIO(b"__label__a\vone two\n__label__b\fthree\n"))
        assert (list(texts), list(labels)) == (["one two", "three"], ["a", "b"])

    @pytest.mark.parametrize("separator", ["#", "+", "//"])
    def test_labels_that_any_mark_joins_are_pointed_out(self, separator):
        rows = f"tags,text\nfees,a wrong bill\npost{separator}login,late and locked out\nlogin,no way in\npost,late\n"
        with pytest.warns(fl.errors.DataWarning) as said:
            list(fl.read_batches(io.BytesIO(rows.encode())))
        assert f"multi_label=True, label_separator={separator!r}" in str(said[0].message)


class TestCategories:
    @pytest.mark.parametrize("first", [bool, int, float])
    @pytest.mark.parametrize("later", [bool, int, float])
    def test_true_is_one(self, members, first, later):
        before, after = (members.drop(columns="plan").astype({"member": kind}) for kind in (first, later))
        model = train(csv(before))
        assert model.evaluate(csv(after))["accuracy"] == model.evaluate(csv(before))["accuracy"] > 0.8
        assert_same_answers(model, before, after)

    def test_a_group_is_one_however_it_is_printed(self, random):
        users = random.integers(0, 60, N)
        frame = pd.DataFrame({"user": users, "text": [f"by u{u} no {n}" for n, u in enumerate(users)]})
        frame["label"] = random.integers(0, 2, 60)[users]
        mixed = frame.assign(user=[f"{user}.0" if n % 2 else user for n, user in enumerate(users)])
        plain, respelled = (fl.cross_validate(csv(own), group="user", folds=3, bits=12) for own in (frame, mixed))
        assert str(respelled) == str(plain)

    def test_ids_may_be_stored_as_floats(self, members):
        members["shop_id"] = 10**9 * (1 + members.member + 2 * (members.age % 5))
        floats = members.astype({"shop_id": float})
        model = train(members.drop(columns=["member", "plan"]))
        assert_same_answers(model, members, floats, pl.from_pandas(floats))
        assert list(model.predict_lines(csv(floats, float_format="%.9e"))) == list(model.predict_lines(csv(members)))

    def test_a_model_of_format_3_knows_a_long_id_as_arrow_prints_it(self, members):
        floats = members[["age", "label"]].assign(shop_id=12345678901.0 + members.member)
        printed = floats.assign(shop_id=pa.array(floats.shop_id).cast(pa.string()).to_pylist())
        model = train(floats)
        model._state.layout["features"][-1]["notation"] = "vector"
        model.partial_fit(printed, printed.label)
        assert_same_answers(model, printed, floats)

    def test_a_float32_category_is_the_same_in_an_export(self, members, tmp_path):
        frame = members[["age", "label"]].assign(dose=np.where(members.member, 0.1, 0.7).astype(np.float32))
        model = train(frame, categorical="dose", features="auto")
        assert_same_answers(model, frame, pd.read_csv(csv(frame)))
        assert exported(model, tmp_path)["predict"](frame) == model.predict(frame).tolist()


class TestAColumnThatIsNotWhatItWas:
    @pytest.mark.parametrize(
        ("name", "change", "problem"),
        [
            ("plan", lambda frame: pd.factorize(frame.plan)[0], "has a value that training never saw"),
            ("plan", lambda frame: None, "is missing"),
            ("age", lambda frame: np.nan, "is missing"),
            ("age", lambda frame: 365 * frame.age, "is far outside its usual range"),
            ("note", lambda frame: None, "is empty"),
        ],
    )
    def test_is_named_once(self, members, lines, name, change, problem):
        members["note"] = [f"a note of {age} words" for age in members.age]
        train(members, features="auto").save(file := io.BytesIO())
        model, later = fl.load(io.BytesIO(file.getvalue())), members.assign(**{name: change(members)})
        for own in (model, model.compact()):
            for use in (own.predict, own.predict_proba, own.evaluate, lambda f, m=own: list(m.predict_lines(csv(f)))):
                lines.clear()
                use(members)
                assert not [line for line in lines if "The column" in line]
                use(later)
                (warning,) = [line for line in lines if "The column" in line]
                assert f"'{name}' {problem}" in warning

    def test_is_not_one_whose_values_were_always_new_or_a_date(self, members, random, lines):
        def rows(year):
            days = pd.Timestamp(year, 1, 1) + pd.to_timedelta(random.integers(0, 300, N), "D")
            return members.assign(user_id=random.integers(0, 2 * N, N), day=days)

        model = train(rows(2020))
        lines.clear()
        model.predict(rows(2030))
        assert not [line for line in lines if "The column" in line]


class TestTypedValues:
    FRAME = pd.DataFrame({"amount": [8.206, "2,5", 1.234, "7,25"], "region": list("nsns"), "label": list("abab")})

    @pytest.mark.parametrize(
        "write",
        [
            lambda frame: frame,
            lambda frame: workbook(rows=frame),
            lambda frame: io.BytesIO("\n".join(map(json.dumps, frame.to_dict("records"))).encode()),
        ],
    )
    def test_are_never_parsed(self, write):
        assert column(write(self.FRAME), "amount") == [8.206, 2.5, 1.234, 7.25]

    def test_in_dicts_are_never_parsed(self, members):
        model, row = train(members.assign(age=members.age / 10)), members.iloc[0].to_dict()
        assert_same_answers(model, *([row | {"age": 1.234}, row | {"age": age}] for age in (2.5, "2,5")))

    def test_a_duration_keeps_its_fraction(self, members):
        members["wait"] = pd.to_timedelta(members.age, "ms")
        for data in (members, parquet(members), csv(members)):
            np.testing.assert_allclose(column(data, "wait"), members.age / 1000)

    def test_an_instant_is_the_same_in_any_zone(self, members, random, tmp_path):
        stamps = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(random.integers(0, 9000, N), "h")
        local = members.assign(at=stamps, label=stamps.hour < 12)
        model, utc = train(local), local.assign(at=stamps.tz_convert("UTC"))
        assert_same_answers(model, local, utc, pd.read_csv(csv(utc)), pd.read_csv(csv(local)))
        predict = exported(model, tmp_path)["predict"]
        assert predict(utc) == predict(local) == predict(pd.read_csv(csv(local)))

    def test_infinity_is_beyond_the_other_values(self, members):
        members = members[["age", "label"]].assign(ratio=np.where(members.member, np.inf, members.age / 10))
        for model in ("svm", "nb", "tree"):
            assert train(csv(members), model=model).evaluate(members)["accuracy"] > 0.8
        assert max(column(csv(members), "ratio")) == np.inf


class TestDates:
    @pytest.mark.parametrize(
        "cell",
        ["2022-09-11 3:27 p.m.", "3:27 PM, Sep 11, 2022", "Sunday, 11 September 2022 at 15:27"],
    )
    def test_have_one_reading_in_the_library_and_an_export(self, members, cell, tmp_path):
        morning = cell.replace("p.m.", "a.m.").replace("PM", "AM").replace("15:", "03:")
        frame = members[["age", "label"]].assign(called=np.where(members.member, cell, morning))
        assert set(column(csv(frame), "called")) == {datetime.datetime(2022, 9, 11, hour, 27) for hour in (3, 15)}
        model = train(frame)
        assert exported(model, tmp_path)["predict"](frame) == model.predict(frame).tolist()

    @pytest.mark.parametrize(
        ("name", "as_number"),
        [
            ("ordered", lambda days: days.strftime("%Y%m%d").astype(int)),
            ("created_at", lambda days: days.as_unit("s").astype("int64")),
            ("DateKey", lambda days: days.strftime("%Y%m%d").astype(int)),
            ("Order Date", lambda days: (days - pd.Timestamp("1899-12-30")).days),
            ("timestamp", lambda days: days.as_unit("ms").astype("int64")),
        ],
    )
    def test_may_be_whole_numbers(self, members, random, name, as_number):
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 360, N), "D")
        frame = members.assign(**{name: as_number(days)})
        assert column(csv(frame), name) == column(frame, name) == days.tolist()
        assert column(frame, name, numeric=name) == frame[name].tolist()


class TestPandasAndArrow:
    def test_an_index_in_parquet_is_no_feature(self, members):
        assert list(train(parquet(members.sample(frac=1, random_state=0))).info()["columns"]) == list(members)[:-1]

    def test_a_categorical_of_integers_is_a_category_in_parquet(self, members):
        assert train(parquet(members.astype({"age": "category"}))).info()["columns"]["age"] == "category"

    @pytest.mark.parametrize("label", [0, 2])
    def test_a_number_names_the_column_of_that_name(self, members, label):
        frame = members[["age", "member", "label"][:: label - 1]].set_axis(range(3), axis=1)
        assert set(train(frame, label=label).info()["columns"]) == {"0", "1", "2"} - {str(label)}

    def test_a_key_may_be_in_any_letter_case(self, members, tmp_path):
        model, rows = train(members), members.to_dict("records")
        mixed = [{key.upper() if n % 2 else key: cell for key, cell in row.items()} for n, row in enumerate(rows)]
        assert_same_answers(model, rows, mixed)
        lines = io.BytesIO("\n".join(map(json.dumps, mixed)).encode())
        assert model.evaluate(lines)["accuracy"] == model.evaluate(members)["accuracy"]
        assert exported(model, tmp_path)["predict"](mixed) == model.predict(rows).tolist()

    def test_arrows_other_types_are_read(self):
        ids, vectors = [uuid.UUID(int=n % 3) for n in range(40)], np.arange(160, dtype=np.float32).reshape(40, 2, 2)
        table = pa.table(
            {
                "shop_id": pa.array([own.bytes for own in ids], pa.uuid()),
                "view": pa.array(["x", "y"] * 20, pa.string_view()),
                "half": np.arange(40, dtype=np.float16) / 4,
                "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(vectors),
                "label": ["a", "b"] * 20,
            }
        )
        ((read, _),) = fl.read_batches(table, features="auto")
        expected = [list(map(str, ids)), ["x", "y"] * 20, [n / 4 for n in range(40)], vectors.reshape(40, 4).tolist()]
        assert list(read.to_pydict().values()) == expected
        assert column(parquet(table.drop_columns("view")), "tensor") == expected[-1]

    def test_a_type_that_cannot_be_read_is_refused_by_name(self, members):
        table = pa.table(members).append_column("gap", pa.array([(1, 2, 3)] * N, pa.month_day_nano_interval()))
        with pytest.raises(fl.DataError, match="'gap' holds month_day_nano_interval"):
            train(table)

    def test_polars_categoricals_and_lazy_frames_are_read(self, members):
        frame = pl.from_pandas(members).cast({"plan": pl.Categorical})
        np.testing.assert_array_equal(
            train(frame.lazy()).predict_proba(frame.lazy()), train(members).predict_proba(frame)
        )

    def test_a_frame_of_numbers_is_a_table_and_predicts_its_files(self, random):
        frame = pd.DataFrame(random.normal(size=(N, 2)), columns=["x", "y"])
        model = fl.Model().fit(frame, frame.x.abs() > 0.7)
        assert model.score(frame, frame.x.abs() > 0.7) > 0.85  # no line divides these
        assert_same_answers(model, frame, frame[["y", "x"]], frame.to_numpy())
        answers = [line.split("\t")[0] == "true" for line in "".join(model.predict_lines(csv(frame))).splitlines()]
        assert answers == model.predict(frame).tolist()


class TestTablesWithNoText:
    @pytest.fixture
    def frame(self, random):
        times = [f"{8 + n % 12:02}:{n % 60:02}" for n in range(N)]
        amounts = random.uniform(1, 9, N).round(2)
        columns = {"start": times, "city": random.choice(["Lima", "Oslo"], N), "amount": amounts}
        return pd.DataFrame(columns | {"label": np.where(amounts + random.normal(size=N) > 5, "hi", "lo")})

    @pytest.mark.parametrize("unused", ["start", "city"])
    @pytest.mark.parametrize(
        "write",
        [
            lambda frame: frame.to_csv(index=False),
            lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
            lambda frame: frame.to_csv(index=False, sep="|", decimal=","),
            lambda frame: frame.to_csv(index=False).replace("\n", ",\n", 1),
        ],
    )
    def test_any_dialect_gives_the_frames_model(self, frame, unused, write, tmp_path):
        frame = frame.drop(columns=unused)
        (tmp_path / "t.csv").write_text(write(frame))
        np.testing.assert_array_equal(train(tmp_path / "t.csv").predict_proba(frame), train(frame).predict_proba(frame))

    def test_the_only_sheet_with_a_table_is_read(self, frame):
        notes = pd.DataFrame({"Read me": ["The rows are on the next sheet."]})
        assert column(workbook(notes=notes, rows=frame), "amount") == frame.amount.tolist()
        with pytest.raises(fl.DataError, match=r"sheet 'notes' has one column.*not 'more'.*sheet="):
            train(workbook(notes=notes, more=notes))

    def test_an_error_in_a_cell_is_as_in_csv(self, frame):
        calamine, xlsxwriter = map(pytest.importorskip, ["python_calamine", "xlsxwriter"])
        if not hasattr(calamine, "CellError"):
            pytest.skip("this release of python-calamine gives an error as an empty cell")
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            for n, row in enumerate([list(frame), *frame.to_numpy().tolist()]):
                sheet.write_row(n, 0, row)
            sheet.write_formula(5, 2, "=1/0", None, "#DIV/0!")
        with pytest.raises(fl.DataError, match="row 6: 'amount' holds '#DIV/0!', which is not a number"):
            train(io.BytesIO(file.getvalue()))


class TestFolders:
    @pytest.mark.parametrize("name", ["000000_0", "part-00000.gz", "rows.txt"])
    def test_the_content_tells_parts_from_documents(self, tmp_path, name):
        rows = "".join(f"{'ab'[n % 2]}\tthe text of row {n}\n" for n in range(21)).encode()
        for day in ("dt=1", "dt=2"):
            (tmp_path / day).mkdir()
            (tmp_path / day / name).write_bytes(gzip.compress(rows) if name.endswith("gz") else rows)
        assert [len(labels) for _, labels in fl.read_batches(tmp_path)] == [42]

    def test_a_few_long_files_are_refused(self, tmp_path):
        for name in ("good", "random"):
            (tmp_path / name).mkdir()
            (tmp_path / name / f"{name}.txt").write_text("a line of words\n" * 3000)
        with pytest.raises(fl.DataError, match=r"only 2, of about 3,000 lines.*format='folder'"):
            train(tmp_path)


class TestAFairSample:
    def test_rounded_quantities_are_numbers(self, members, random):
        frame = members.assign(loan=6 * random.integers(1, 20, N), pressure=2 * random.integers(45, 90, N))
        assert {train(csv(frame)).info()["columns"][name] for name in ("loan", "pressure")} == {"number"}

    @pytest.mark.parametrize("pack", [bytes, gzip.compress])
    def test_a_sorted_label_is_offered(self, random, pack):
        frame = pd.DataFrame({"dept": random.choice(["hr", "it"], 2000), "left": np.arange(2000) < 1500})
        with pytest.raises(fl.DataError, match="columns 1, 2 could each be the label"):
            train(io.BytesIO(pack(csv(frame.assign(pay=random.normal(size=2000))).getvalue())))

    def test_a_label_in_a_late_column_is_offered(self, random):
        frame = pd.DataFrame(random.integers(0, 3, (N, 20))).add_prefix("q").assign(outcome=["yes", "no"] * (N // 2))
        with pytest.raises(fl.DataError, match=r"21 could each be the label.*21 'outcome'"):
            train(csv(frame))

    @pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
    def test_a_large_file_is_sampled_throughout(self, random, tmp_path, kind):
        size, path = 40_000, tmp_path / f"t.{kind}"
        late = np.where(np.arange(size) < 0.9 * size, np.nan, random.normal(size=size))
        frame = pd.DataFrame({"late": late, "x": random.normal(size=size), "filler": "z" * 100, "label": late > 0})
        if kind == "parquet":
            frame.to_parquet(path, row_group_size=2000)
        else:
            frame.to_csv(path, index=False) if kind == "csv" else frame.to_json(path, orient="records", lines=True)
        assert pa.types.is_floating(next(fl.read_batches(path))[0]["late"].type)


class TestMessages:
    def test_python_names_the_keyword_and_the_command_the_flag(self, tmp_path, command):
        (path := tmp_path / "t.csv").write_text("day,n,label\n01/02/2024,1,a\n03/04/2024,2,b\n")
        with pytest.raises(fl.DataError, match=r"Pass day_first=True or day_first=False\.$"):
            train(path)
        assert "Pass --day-first or --month-first." in command("train", path, "-o", tmp_path / "m", status=1).stderr

    @pytest.mark.parametrize(
        ("written", "shown"),
        [
            ("pass --no-quotes.", "pass quotes=False."),
            ("pass --text 'a b,c'. Or --ngrams 1.", "pass text='a b,c'. Or ngrams=1."),
            ("If ' quotes it, pass --quote-char \"'\".", "If ' quotes it, pass quote_char=\"'\"."),
            ("more than --memory allows.", "more than memory= allows."),
            ("Pass --delimiter or --format.", "Pass delimiter= or format=."),
            ("it holds 'use --force', from `zstd --long`", "it holds 'use --force', from `zstd --long`"),
        ],
    )
    def test_only_our_own_flags_become_keywords(self, written, shown):
        assert str(fl.DataError(written)) == shown
