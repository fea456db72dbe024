"""Short titles in very many classes, like a product catalogue's."""

import numpy as np

_OWN_WORDS, _COMMON_WORDS = 6, 2000


def titles(rows: int, classes: int, seed: int = 0, prefix: str = "") -> tuple[list[str], list[str]]:
    """Titles and their labels. A title has three of its class's six words, which other classes share, and four others.

    The classes' words do not depend on `seed`, so another seed gives test rows. `prefix` starts each label and word.

    >>> texts, labels = titles(4, 2)
    >>> len(texts[0].split()), sorted(labels)
    (7, ['c0', 'c0', 'c1', 'c1'])
    """
    own = np.random.default_rng(classes).integers(2 * classes + 100, size=(classes, _OWN_WORDS)) + _COMMON_WORDS
    random = np.random.default_rng(seed)
    labels = random.permutation(max(rows, classes))[:rows] % classes
    chosen = np.take_along_axis(own[labels], random.random((rows, _OWN_WORDS)).argsort(axis=1)[:, :3], axis=1)
    words = random.permuted(np.hstack([chosen, random.zipf(1.3, (rows, 4)) % _COMMON_WORDS]), axis=1)
    return [" ".join(f"{prefix}w{word}" for word in row) for row in words.tolist()], [f"{prefix}c{k}" for k in labels]


def tagged_titles(rows: int, labels: int, seed: int = 0) -> tuple[list[str], list[list[str]]]:
    """Titles with one to five labels each, whose frequencies follow a power law.

    A title has two words of each of its first three labels, and three others.

    >>> texts, tags = tagged_titles(100, 20)
    >>> sorted({len(text.split()) for text in texts}), max(map(len, tags))
    ([5, 7, 9], 5)
    """
    own = np.random.default_rng(labels).integers(2 * labels + 100, size=(labels, _OWN_WORDS)) + _COMMON_WORDS
    random, shares = np.random.default_rng(seed), 1 / (np.arange(labels) + 10)
    tags, counts = random.choice(labels, (rows, 5), p=shares / shares.sum()), random.integers(1, 6, rows).tolist()
    chosen = own[tags[:, :3].repeat(2, axis=1), random.integers(_OWN_WORDS, size=(rows, 6))]
    words = np.hstack([random.zipf(1.3, (rows, 3)) % _COMMON_WORDS, chosen]).tolist()
    texts = [" ".join(f"w{word}" for word in row[: 3 + 2 * count]) for row, count in zip(words, counts, strict=True)]
    return texts, [sorted({f"c{k}" for k in row[:count]}) for row, count in zip(tags.tolist(), counts, strict=True)]
