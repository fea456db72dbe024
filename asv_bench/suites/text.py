"""From a file of text to a model, and to its answers."""

import os

import fastlearn as fl

from ._inputs import corpus_file, documents, generated

SINGLE_LABEL = ("imdb", "20news", "banking77", "sms_spam", "zh_shopping", "langid75")
MULTI_LABEL = ("reuters", "stackexchange", "gutenberg")


class Files:
    """100 MB of generated documents, on every core."""

    params = ("train.tsv", "train.tsv.gz", "train.vw")
    param_names = ("file",)

    def setup_cache(self) -> None:
        """Compile in another process, whose memory does not count."""
        for file in self.params:
            fl.train(generated(file), output=f"{file}.fl")
            self.time_predict(file)

    def time_train(self, file: str) -> None:
        fl.train(generated(file))

    def peakmem_train(self, file: str) -> None:
        fl.train(generated(file))

    def time_predict(self, file: str) -> None:
        for _ in fl.load(f"{file}.fl").predict_lines(generated(file)):
            pass

    def peakmem_predict(self, file: str) -> None:
        self.time_predict(file)


class Tokeniser:
    params = (1, 2)
    param_names = ("ngrams",)

    def setup(self, ngrams: int) -> None:
        self.texts, _ = documents(generated("test.tsv"))
        fl.TextVectorizer(ngrams=ngrams).fit_transform(self.texts[:10])  # loads the kernels

    def time_fit_transform(self, ngrams: int) -> None:
        fl.TextVectorizer(ngrams=ngrams, n_jobs=1).fit_transform(self.texts)


class Corpora:
    """The default model on the public corpora. With several labels a row, an error is a wrong best label."""

    params = (*SINGLE_LABEL, *MULTI_LABEL)
    param_names = ("corpus",)
    unit = "error rate"

    def setup(self, name: str) -> None:
        self.train, self.test = corpus_file(name, "train"), corpus_file(name, "test")

    def track_error_rate(self, name: str) -> float:
        return 1 - fl.train(self.train, multi_label=name in MULTI_LABEL).evaluate(self.test)["precision_at_1"]


class ModelFile:
    params = ("full", "compact")
    param_names = ("model",)
    unit = "bytes"

    def track_size(self, kind: str) -> int:
        model = fl.train(generated("test.tsv"))
        (model if kind == "full" else model.compact()).save("sized.fl")
        return os.path.getsize("sized.fl")
