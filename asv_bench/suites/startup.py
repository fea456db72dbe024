"""What a short job pays, in a new process."""

import fastlearn as fl

from ._inputs import QUICK, generated


class Startup:
    repeat = (1, 5, 20.0)

    def setup_cache(self) -> None:
        fl.train(generated("small.tsv"), output="model.fl").predict(["a text"])

    def timeraw_import(self) -> str:
        return "import fastlearn"

    def timeraw_load_and_predict(self) -> str:
        return "import fastlearn; fastlearn.load('model.fl').predict(['a text'])"

    def timeraw_first_train(self) -> tuple[str, str]:
        """With nothing compiled, except in a quick run."""
        empty_cache = (
            "import os, tempfile; new = tempfile.TemporaryDirectory(); os.environ['NUMBA_CACHE_DIR'] = new.name"
        )
        return f"import fastlearn; fastlearn.train({str(generated('small.tsv'))!r})", "" if QUICK else empty_cache
