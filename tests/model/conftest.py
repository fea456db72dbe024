import numpy as np
import pytest


@pytest.fixture(scope="session")
def topics():
    """`topics(rows, labels)` is texts of common words with a few of each label's own, and their labels."""

    def make(rows, labels=("ham", "spam"), seed=0, shares=None):
        random = np.random.default_rng(seed)
        chosen = [labels[k] for k in random.choice(len(labels), rows, p=shares)]
        words = [[f"w{n}" for n in random.zipf(1.5, 12) % 500] for _ in chosen]
        for row, label in zip(words, chosen, strict=True):
            row[:3] = (f"{label}{n}" if random.random() < 0.6 else "filler" for n in random.integers(0, 20, 3))
        return [" ".join(random.permutation(row)) for row in words], chosen

    return make


@pytest.fixture
def tsv(tmp_path):
    def write(texts, labels, name="data.tsv"):
        lines = (f"{label}\t{text}\n" for label, text in zip(labels, texts, strict=True))
        (tmp_path / name).write_text("label\ttext\n" + "".join(lines), encoding="utf-8")
        return tmp_path / name

    return write
