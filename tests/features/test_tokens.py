"""The token rules and the hash. Saved models depend on both."""

import re
import unicodedata
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastlearn as fl
from fastlearn._data import Texts, as_texts
from fastlearn.features import Rules
from fastlearn.features._spans import find_spans
from fastlearn.features._tokens import count_features

pytestmark = pytest.mark.kernels

MASK = 2**64 - 1


def absorb(state, word):
    state = (state ^ word) * 0x9E3779B97F4A7C15 & MASK
    return state ^ state >> 32


def word_hash(word):
    data, state = word.encode(), 0x9E3779B97F4A7C15
    for start in range(0, max(len(data), 16), 8):
        state = absorb(state, int.from_bytes(data[start : start + 8], "little"))
    return state


def slow_features(tokens, rules):
    """docs/model-file.md, in plain Python."""
    states = []
    for n in range(1, rules.ngrams + 1):
        for first in range(len(tokens) - n + 1):
            states.append(0)
            for token in tokens[first : first + n]:
                states[-1] = (states[-1] * 0xC2B2AE3D27D4EB4F + word_hash(token)) & MASK
    states *= 3 if rules.shorter_char_ngrams else 1
    words = [f" {token} " for token in tokens if rules.char_ngrams and len(token.encode()) > 1]
    for padded, length in product(words, range(rules.char_ngrams - rules.shorter_char_ngrams, rules.char_ngrams + 1)):
        for first in range(len(padded) - length + 1):
            states.append(0x165667B19E3779F9)
            for byte in padded[first : first + length].encode():
                states[-1] = absorb(states[-1], byte)
    return Counter((state * 0xD6E8FEB86659FD93 & MASK) >> (64 - rules.bits) for state in states)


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


@given(st.lists(st.lists(pieces, max_size=60).map("".join), max_size=5), rules)
def test_the_kernel_equals_a_regular_expression_and_a_counter(texts, rules):
    wanted = [slow_features(re.findall(r"[a-z0-9жя]+|[!#$%+?]", text.lower()), rules) for text in texts]
    assert features(texts, rules) == wanted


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
    assert features(["免费奖品"])[0] == slow_features(list("免费奖品"), Rules(3, 0, 22))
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


def test_text_that_expands_or_is_all_tokens_outgrows_the_first_guess():
    texts = ["ﷺ" * 3000, *(" ".join(f"{chr(97 + n % 26)}!{n % 10}" for n in range(k, k + 40)) for k in range(400))]
    assert features(texts) == [features([text])[0] for text in texts]


def test_a_huge_document_keeps_its_counts():
    X = fl.TextVectorizer(use_idf=False, sublinear_tf=False, norm=None).transform(["spam eggs " * 1_000_000])
    assert np.sort(X.data).tolist() == [999_999, 1_000_000, 1_000_000, 1_000_000]
