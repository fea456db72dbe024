"""Writes the present format version's folder. Run it once, when the version goes up; never change an older folder."""

import json
from pathlib import Path

import numpy as np

import fastlearn as fl
from data_gen import titles
from fastlearn._base._model_file import FORMAT_VERSION
from fastlearn._model._files import saved_size

WORDS = {
    "ham": ["lunch", "Später", "завтра", "ありがとう", "내일", "don't"],
    "promo": ["50%", "SALE!", "优惠活动", "ลดราคา", "छूट", "£10"],
    "spam": ["prize", "ＦＲＥＥ", "免费领取", "جائزة", "🎁", "supercalifragilisticexpialidocious"],
}
random = np.random.default_rng(0)
labels = [list(WORDS)[row % 3] for row in range(42)]
texts = [" ".join([*random.choice(WORDS[label], 2), random.choice(WORDS[random.choice(labels)])]) for label in labels]
rows = (random.poisson(1 + np.eye(3, 5)[np.arange(42) % 3] * 3) + np.array([0, 0, 0, 0, 100])).tolist()
two = [label == "spam" for label in labels]
records = [
    {
        "note": text,
        "word": WORDS[label][k % 2],
        "shop_id": k % 5,
        "x": row[0] or None,
        "day": f"2024-{k % 12 + 1:02}-13",
    }
    | {"vector": row[1:3]}
    for k, (text, label, row) in enumerate(zip(texts, labels, rows, strict=True))
]
SMALL = {"forest": {"n_estimators": 3}, "boost": {"n_estimators": 3}}


def fitted():
    for name in ("svm", "logistic", "pegasos", "nb", "nbsvm", "tree", "forest", "boost"):
        yield name, fl.Model(name, params=SMALL.get(name)).fit(texts, labels), "texts"
    yield (
        "multi-label",
        fl.Model().fit(
            texts, [[label, "long"][: 1 + (len(text) > 20)] for label, text in zip(labels, texts, strict=True)]
        ),
        "texts",
    )
    model = fl.Model().fit(texts, two)
    model.threshold(texts, two, target=True, f_beta=1)
    yield "threshold", model, "texts"
    yield "compact", model.compact(), "texts"
    yield "compact-sized", model.compact(size=saved_size(model.compact()) - 200), "texts"
    for name in ("svm", "nb"):
        rare = fl.Model(name, char_ngrams=0).fit(
            [f"{texts[k % 42]} n{k}" for k in range(400)], np.arange(400) % 21 == 2
        )
        yield f"rare-{name}", rare, "texts"
    yield "stream", fl.Model().partial_fit(texts[:20], labels[:20]).partial_fit(texts[20:], labels[20:]), "texts"
    model = fl.Model().fit(texts, labels)
    model.threshold(texts, labels, abstain=True, min_coverage=0.8)
    yield "abstaining", model, "texts"
    many, products = titles(800, 400)
    for name, given in (("sparse", products), ("sparse-multi-label", [[k, k[:2]] for k in products])):
        model = fl.Model(memory="1MB", char_ngrams=0, passes=2, words=False).fit(many, given)
        yield name, model, "titles"
    yield "compact-sparse", model.compact(), "titles"
    model = fl.Model("nb", memory="1MB", words=False).fit(many, products)
    yield "sparse-nb", model, "titles"
    yield "compact-sparse-nb", model.compact(), "titles"
    model = fl.Model(bits=8, char_ngrams=0).fit(texts, two)
    model._state.features.select_all()  # as for a large file
    yield "every-bucket", model.partial_fit(texts, two), "texts"
    for name in ("svm", "nb", "boost"):
        model = fl.Model(name, bits=12, pairs=True, params=SMALL.get(name)).fit(records, labels, text="note")
        yield f"{name}-table", model, "records"
    yield "mean-table", fl.Model("svm+tree", bits=12).fit(records, labels, text="note"), "records"
    yield "piloted", fl.Model(bits=12).fit([f"{texts[k % 42]} n{k}" for k in range(336)], two * 8), "texts"
    yield "graded", fl.Model(grades=True, bits=12).fit(texts, [len(text) % 5 for text in texts]), "texts"
    yield "stream-table", fl.Model(bits=12).partial_fit(records[:10], labels[:10]), "records"
    stream = fl.Model(bits=10, char_ngrams=0)
    for batch in range(16):  # the labels turn, just before the model is saved
        stream.partial_fit(texts, [label != (batch == 15) for label in two])
    yield "stream-drifting", stream, "texts"
    yield "numeric", fl.Model().fit(rows, labels), "rows"
    yield "TextVectorizer", fl.TextVectorizer(char_ngrams=3).fit(texts), "texts"
    limits = {"ngram_range": (2, 3), "stop_words": ["lunch"], "min_df": 2}
    yield "TextVectorizer-limits", fl.TextVectorizer(**limits).fit(texts), "texts"
    for name in ("CountVectorizer", "TfidfVectorizer"):
        yield name, getattr(fl, name)(**limits).fit(texts), "texts"
    yield "HashingVectorizer", fl.HashingVectorizer(), "texts"
    yield "SGDClassifier", fl.SGDClassifier(random_state=0).fit(rows, labels), "rows"
    yield "LinearSVC", fl.Model(fl.LinearSVC(random_state=0)).fit(texts, labels), "texts"
    for name, params in [
        ("unpenalised", {"solver": "lbfgs", "C": np.inf}),
        ("newton", {"solver": "newton"}),
        ("sgd", {"solver": "sgd", "l1": 0.01}),
        ("lasso", {"l1": 0.01}),
    ]:
        yield name, fl.LogisticRegression(**params).fit(rows, labels), "rows"
    for name in ("BernoulliNB", "GaussianNB", "ComplementNB", "TreeAugmentedNB"):
        yield name, getattr(fl, name)().fit(rows, labels), "rows"
    for name in ("BaggingClassifier", "AdaBoostClassifier"):
        yield name, getattr(fl, name)(n_estimators=2, random_state=0).fit(rows, labels), "rows"
    members = [("nb", fl.MultinomialNB()), ("svm", fl.LinearSVM())]
    yield "StackingClassifier", fl.StackingClassifier(members, random_state=0).fit(rows, two), "rows"


if __name__ == "__main__":
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
    folder.mkdir()
    expected = {
        "texts": [*texts[:5], "", " ".join(texts[5:15])],
        "rows": rows[:5],
        "records": records[:5],
        "titles": titles(2, 400)[0],
        "files": {},
    }
    for name, model, kind in fitted():
        model.save(folder / f"{name}.fl")
        inputs = expected[kind]
        if "Vectorizer" in name:
            X = model.transform(inputs)
            results = {"columns": X.indices.tolist(), "values": X.data.astype(float).round(7).tolist()}
        else:
            streams = hasattr(model, "partial_fit") and not name.startswith(
                ("tree", "forest", "boost", "compact", "LinearSVC", "mean")
            )
            results = {
                "probabilities": model.predict_proba(inputs).round(6).tolist(),
                "labels": model.predict(inputs).tolist(),
                "next": model.classes_[:1].tolist() * len(inputs) if streams else None,
            }
        expected["files"][f"{name}.fl"] = {"inputs": kind, **results}
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")
