"""The token rules and the hash. Saved models depend on both."""

import inspect
import json
import os
import random
import re
import shutil
import subprocess
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastlearn as fl
from fastlearn._data import Texts, as_texts, stack_rows
from fastlearn._features import Rules
from fastlearn._features._counting import count_features
from fastlearn._features._spans import find_spans
from fastlearn._inference._export_features import character_runs
from fastlearn._inference.standalone import Tokeniser

pytestmark = pytest.mark.kernels

TABLE = [array.tolist() for array in character_runs().values()]
PLAIN = Tokeniser(*TABLE)


def slow_features(text, rules):
    return PLAIN.count(text, *rules[:4])


def features(texts, rules=Rules(2, 0, 22)):  # noqa: B008
    rows = count_features(as_texts(texts), rules)
    spans = zip(rows.starts[:-1], rows.starts[1:], strict=True)
    return [Counter(dict(zip(rows.columns[a:b].tolist(), rows.values[a:b].tolist(), strict=True))) for a, b in spans]


def tokens(text):
    spans = find_spans(as_texts([text]), Rules(1, 0, 22))
    names, last = [], -1
    for name, begin in zip(spans.names(slice(None)), spans.begins, strict=True):  # single tokens come first, in order
        if begin <= last:
            break
        names, last = [*names, name], begin
    return names


rules = st.builds(
    Rules.checked, st.integers(1, 3), st.sampled_from([0, 1, 3, 4, (1, 4), (2, 3), (1, 8)]), st.sampled_from([8, 22])
)
pieces = st.sampled_from(["a", "Zq", "7", " ", "x" * 31, "!", "$", ".", "\0", "\x01", "_", "жя", "word ", " " * 60])
of_each_kind = st.sampled_from([*"免费がﾞ한ดี\u0301\u200b\u00a0👍£™ﷺİß\ud800", "免费奖品"])
documents = st.lists(pieces | of_each_kind | st.characters(), max_size=60).map("".join)


@given(st.lists(documents, max_size=5), rules)
def test_the_kernel_equals_the_exported_tokeniser(texts, rules):
    assert features(texts, rules) == [slow_features(text, rules) for text in texts]


@given(st.lists(pieces, max_size=60).map("".join))
def test_simple_text_is_split_as_a_regular_expression_splits_it(text):
    assert [token for token, _ in PLAIN.tokens(text)] == re.findall(r"[a-z0-9жя]+|[!#$%+?]", text.lower())


def test_they_agree_on_every_entry_of_the_character_table():
    """Both ends of each run of like characters, after a letter and after a glyph. Hangul's syllables are sampled."""
    codes = sorted({code for first in PLAIN.firsts[1:] for code in (first - 1, first)} | {*range(128), 0x10FFFF})
    codes = [code for code in codes if not 0xAC00 < code < 0xD7A3 or code % 29 == 0]
    texts = [f"a{chr(code)}b免{chr(code)}é" for code in codes]
    assert features(texts, Rules(1, 0, 22)) == [slow_features(text, Rules(1, 0, 22)) for text in texts]


def other_pythons():
    """One for each version of Unicode but ours, among the supported Pythons on the path and in pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = {}
    for path in [*pyenv.glob("versions/3.1?.*/bin/python"), *(shutil.which(f"python3.{n}") for n in range(10, 16))]:
        ask = [path, "-I", "-c", "import unicodedata; print(unicodedata.unidata_version)"]
        if path and "shims" not in str(path) and (done := subprocess.run(ask, capture_output=True, text=True)).stdout:
            found[done.stdout.strip()] = path
    return [path for version, path in found.items() if version != unicodedata.unidata_version]


def test_a_python_with_another_unicode_gives_the_same_features():
    if not (pythons := other_pythons()):
        pytest.skip("no Python with another version of Unicode")
    # Letters, digits, marks and symbols from Unicode 14, 15, 15.1 and 16, and any others.
    new = "\u2c2f\U00010570\U00016ac1\U0001e030\U00011f50\U0001fae8\u0cf3\U0002ebf0\u2ffc\ua7cb\U0001ccd6\U00010d50"
    chance = random.Random(0)
    characters = [*new * 20, *"aZ !" * 50, *map(chr, chance.sample(range(0xE000, 0x20000), 300))]
    texts, rules = ["".join(chance.choices(characters, k=20)) for _ in range(100)], Rules.checked(2, (2, 3), 22)
    code = inspect.getsource(inspect.getmodule(Tokeniser)) + (
        "\nimport json, sys; table, texts, rules = json.load(sys.stdin); tokeniser = Tokeniser(*table)"
        "\nprint(json.dumps([list(tokeniser.count(text, *rules).items()) for text in texts]))"
    )
    for python in pythons:
        counted = subprocess.check_output(
            [python, "-I", "-c", code], input=json.dumps([TABLE, texts, rules[:4]]).encode()
        )
        assert [dict(pairs) for pairs in json.loads(counted)] == features(texts, rules)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Win £1,000 NOW!!", "win £ 1 000 now ! !"),
        ("C++ or C#? 50% off, $5", "c + + or c # ? 50 % off $ 5"),
        ("Straße ΟΔΟΣ İstanbul ＦＲＥＥ 𝐟𝐫𝐞𝐞 ﬁn", "strasse οδοσ istanbul free free fin"),
        ("v\u200bia\u00adgra", "viagra"),
        ("免费领取iPhone，快！", "免 费 领 取 iphone 快 !"),
        ("がんばってｶﾞﾝ", "が ん ば っ て ガ ン"),
        ("좋은 영화", "좋 은 영 화"),
        ("ไม่ดี", "ไ ม่ ดี"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया"),
        ("مَرْحَبًا ١٢٣؟", "مرحبا 123 ?"),
        ("good👍🏽job❤️❤️", "good 👍 job ❤ ❤"),
        ("no\u00a0break\u2014here\u3000too", "no break here too"),
    ],
)
def test_every_script_gives_useful_tokens(text, wanted):
    assert tokens(text) == wanted.split()


def test_a_script_without_spaces_has_ngrams_one_longer():
    assert features(["免费奖品"])[0] == features(["免 费 奖 品"])[0]
    assert features(["免费奖品"])[0].total() == 4 + 3 + 2
    long, short = features(["免费领取奖品", "免费奖品"])
    assert len(long & short) == 6


@given(st.text(st.characters(categories=["L", "Zs"], max_codepoint=0xD7A3)))
def test_composed_and_decomposed_text_are_the_same(text):
    text = "".join(char for char in text if unicodedata.ucd_3_2_0.category(char) != "Cn")
    composed, decomposed = features([unicodedata.normalize(form, text) for form in ("NFC", "NFD")])
    assert composed == decomposed


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=4), rules)
def test_any_bytes_give_the_same_row_alone_and_among_others(documents, rules):
    together = features(Texts.from_bytes(documents), rules)
    assert together == [features(Texts.from_bytes([document]), rules)[0] for document in documents]


@pytest.mark.parametrize("stray", [b"\x80", b"\xe5\x85", b"\xff", b"\xf0\x9f\x91", b"\x80" * 70])
def test_stray_bytes_are_spaces_wherever_they_fall_in_a_block(stray):
    texts = [b"x" * n + before.encode() + stray + "Ж免".encode() for n in range(50, 70) for before in ("", "ж", "👍")]
    rules = Rules.checked(2, (1, 3), 22)
    assert features(Texts.from_bytes(texts), rules) == [slow_features(t.decode(errors="replace"), rules) for t in texts]


@given(documents, rules)
def test_every_feature_is_found_again_in_its_text(text, rules):
    assert set(find_spans(as_texts([text]), rules).buckets.tolist()) == set(features([text], rules)[0])


def test_text_that_expands_or_is_all_tokens_outgrows_the_first_guess():
    texts = ["ﷺ" * 3000, *(" ".join(f"{chr(97 + n % 26)}!{n % 10}" for n in range(k, k + 40)) for k in range(400))]
    assert features(texts) == [features([text])[0] for text in texts]


def test_a_huge_document_keeps_its_counts():
    X = fl.TextVectorizer(use_idf=False, sublinear_tf=False, norm=None).transform(["spam eggs " * 1_000_000])
    assert np.sort(X.data).tolist() == [999_999, 1_000_000, 1_000_000, 1_000_000]


def test_a_large_batch_that_is_fuller_than_its_sample_keeps_every_row():
    texts = [" ".join(f"w{n + k}" for k in range(250)) if n % 64 else "same " * 250 for n in range(2048)]
    rows = count_features(as_texts(texts), rules := Rules.checked(2, 0, 22))
    parts = [count_features(as_texts(texts[first : first + 256]), rules) for first in range(0, 2048, 256)]
    assert (rows.to_scipy() != stack_rows(parts).to_scipy()).nnz == 0 and rows.n_rows == 2048
