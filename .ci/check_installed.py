"""Use a fresh installation as a new user would: `python check_installed.py IMDB_TRAIN IMDB_TEST all|some`.

It runs the `fastlearn` command that lies beside this Python, in an empty folder, and uses nothing private. With
`some` it tries only the default model, and compiles no more than that needs.
"""

import json
import os
import platform
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

MODELS = ("svm", "logistic", "pegasos", "nbsvm", "nb", "tree", "forest", "boost")
LIBRARIES = ("numba", "numpy", "scipy", "pyarrow", "click", "rich", "filelock", "matplotlib", "distributed")
TOPICS = ("art", "law", "sport")
# What would lead the command to other code or other kernels than those installed, or hide a warning.
_HIDDEN = ("PYTHON", "NUMBA_")


def run(program: str, *arguments: str, may_compile: bool = False) -> subprocess.CompletedProcess[str]:
    """Run one of the environment's programs, which must succeed without complaint."""
    done = subprocess.run(
        [str(Path(sys.executable).with_name(program)), *arguments],
        env={name: value for name, value in os.environ.items() if not name.startswith(_HIDDEN)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    said = f"{program} {' '.join(arguments)} exited with {done.returncode}, and said:\n{done.stderr}"
    assert done.returncode == 0, said
    assert not re.search("warning|traceback|error|exception", done.stderr, re.IGNORECASE), said
    assert may_compile or "Compiling" not in done.stderr, said
    return done


fastlearn = partial(run, "fastlearn")


def write_topics(path: str, topics: tuple[str, ...], seed: int) -> list[str]:
    """Write rows that each hold three of their topic's own words, so all can be got right. Return their labels."""
    chance = random.Random(seed)
    labels, lines = chance.choices(topics, k=3000), ["label\ttext"]
    for label in labels:
        words = [f"{label}{chance.randrange(5)}" for _ in range(3)] + [f"w{chance.randrange(200)}" for _ in range(9)]
        chance.shuffle(words)
        lines.append(f"{label}\t{' '.join(words)}")
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return labels


def compiled_kernels() -> dict[Path, int]:
    """When each file of machine code was written. It shows compiling that is not announced, such as a worker's."""
    return {path: path.stat().st_mtime_ns for path in Path(sys.prefix).rglob("*.nb[ic]")}


def check_warm_up() -> str:
    assert not compiled_kernels(), "the environment is not fresh"
    fastlearn("warm-up", may_compile=True)
    assert compiled_kernels(), "no machine code was kept"
    return f"{len(compiled_kernels())} files"


def check_model(model: str, classes: int, *flags: str) -> str:
    write_topics("train.tsv", TOPICS[:classes], seed=0)
    labels = write_topics("test.tsv", TOPICS[:classes], seed=1)
    Path("m.fl").unlink(missing_ok=True)
    fastlearn("train", "train.tsv", "-o", "m.fl", "--model", model, *flags)
    answers = [line.split("\t") for line in fastlearn("predict", "m.fl", "test.tsv").stdout.splitlines()]
    assert all(1 / classes <= float(probability) <= 1 for _, probability in answers)
    right = sum(answer == label for (answer, _), label in zip(answers, labels, strict=True)) / len(labels)
    accuracy = json.loads(fastlearn("evaluate", "m.fl", "test.tsv", "--json").stdout)["accuracy"]
    assert accuracy == right > 0.99, f"evaluate gives {accuracy}, and predict {right}"
    return f"accuracy {accuracy:.2%}"


def check_imdb(train: str, test: str) -> str:
    fastlearn("train", train, "-o", "imdb.fl", may_compile=True)
    scores = fastlearn("evaluate", "imdb.fl", test, "--json", "--report", "imdb.html", may_compile=True).stdout
    accuracy = json.loads(scores)["accuracy"]
    assert accuracy > 0.915, accuracy  # the README's 91.8%, less two standard errors of 25,000 rows
    assert "worst" in Path("imdb.html").read_text(encoding="utf-8")
    return f"accuracy {accuracy:.2%}"


def check_library() -> str:
    code = "import fastlearn as fl; print(fl.load('imdb.fl').predict(['dull and awful'])[0], fl.__file__, sep='\\n')"
    label, home = run("python", "-c", code).stdout.splitlines()
    assert label == "neg", label
    assert Path(home).is_relative_to(sys.prefix), home
    return "imported from the environment"


def check_export() -> str:
    fastlearn("export", "imdb.fl", "-o", "imdb.py", may_compile=True)
    code = "import imdb, fastlearn as fl; texts = ['dull and awful', 'Ｓuperb \\U0001fae8']; "
    code += "print(abs(imdb.predict_proba(texts) - fl.load('imdb.fl').compact().predict_proba(texts)).max())"
    gap = float(run("python", "-c", f"import sys; sys.path.append('.'); {code}").stdout)
    assert gap < 1e-4, gap
    return f"within {gap:.0e} of the compact model"


def step(name: str, check: Callable[[], str]) -> None:
    start = time.monotonic()
    print(f"{name}: {check()} ({time.monotonic() - start:.0f} s)", flush=True)


def check_default(imdb_train: str, imdb_test: str) -> None:
    step("imdb", partial(check_imdb, imdb_train, imdb_test))
    step("library", check_library)
    step("export", check_export)


def check_all(imdb_train: str, imdb_test: str) -> None:
    step("warm-up", check_warm_up)
    kernels = compiled_kernels()
    # Two classes and more have different kernels. The three-class files serve every model, and imdb has two.
    for model in MODELS:
        step(model, partial(check_model, model, 3))
    step("cluster", partial(check_model, "svm", 2, "--workers", "2"))
    check_default(imdb_train, imdb_test)
    changed = {path.name for path, _ in compiled_kernels().items() - kernels.items()}
    assert not changed, f"compiled after warm-up: {sorted(changed)}"


if __name__ == "__main__":
    print(f"Python {platform.python_version()},", ", ".join(f"{n} {version(n)}" for n in LIBRARIES), flush=True)
    files = [os.path.abspath(name) for name in sys.argv[1:3]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"all": check_all, "some": check_default}[sys.argv[3]](*files)
