"""The examples in the README and the docs run, and their links lead somewhere.

A page's ```python and ```sh blocks run in order, in an empty folder that holds `reviews.tsv` and `reviews.test.tsv`.
Its Python blocks share their names. Blocks with any other fence, such as ```console or ```text, are not run.
The tutorial's folder also holds the public corpus that it follows. `PORT` is a free port on loopback.
"""

import json
import os
import random
import re
import socket
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
CORPORA = {"docs/tutorial.md": "files/csv/SMSSpamCollection"}
FENCED = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)

RUNNER = r"""
import doctest, json, subprocess, sys

# `head` reads its input to the end, or the command before it could fail on a closed pipe.
SHELL = 'set -eo pipefail; head() { command head "$@"; cat >/dev/null; }\n'
page, blocks = json.load(sys.stdin)
names = {"__name__": "__main__"}
for line, language, code in blocks:
    print(f"--- {page}:{line}", flush=True)
    if language == "sh":
        subprocess.run(["bash", "-c", SHELL + code], stdin=subprocess.DEVNULL, check=True)
    elif code.startswith(">>>"):
        session = doctest.DocTestParser().get_doctest(code, names, page, page, line)
        failures, _ = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session, clear_globs=False)
        assert not failures
        names = session.globs
    else:
        exec(compile("\n" * line + code, page, "exec"), names)
"""

OPINIONS = {
    "pos": ["great", "moving", "wonderful", "clever", "superb", "funny", "gripping", "beautiful", "good", "fine"],
    "neg": ["dull", "overlong", "awful", "boring", "clumsy", "terrible", "tedious", "flat", "bad", "poor"],
}
VERDICTS = {
    "pos": ["I loved it.", "Well worth seeing.", "I would watch it again."],
    "neg": ["I hated it.", "A waste of time.", "I left before the end."],
}
SUBJECTS = ["film", "movie", "plot", "cast", "script", "acting", "ending", "music", "story", "dialogue"]
SENTENCES = ["The {0} is {1}.", "What a {1} {0}!", "I found the {0} rather {1}.", "A truly {1} {0}, all in all."]


def write_reviews(path, rows, seed):
    """Reviews in which a sixth of the opinions go against the label, so that a model makes some mistakes."""
    chance = random.Random(seed)
    lines = ["label\ttext"]
    for _ in range(rows):
        label, other = chance.sample(["pos", "neg"], 2)
        *moods, verdict = chance.choices([label, other], [5, 1], k=chance.randint(3, 6))
        said = [chance.choice(SENTENCES).format(chance.choice(SUBJECTS), chance.choice(OPINIONS[m])) for m in moods]
        lines.append(f"{label}\t{' '.join(said)} {chance.choice(VERDICTS[verdict])}")
    path.write_text("\n".join(lines) + "\n")


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(text):
    """The line, language and code of each block that is run."""
    return [
        (text.count("\n", 0, block.start()) + 1, block[2], textwrap.dedent(block[3]))
        for block in FENCED.finditer(text)
        if block[2] in ("python", "sh")
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_examples(page, text, folder):
    write_reviews(folder / "reviews.tsv", 600, seed=0)
    write_reviews(folder / "reviews.test.tsv", 200, seed=1)
    blocks = examples(text)
    for line, language, code in blocks:
        installs = language == "sh" and re.search(r"\bpip install\b|^(make|git) ", code, re.MULTILINE)
        assert not installs, f"{page}:{line} would install or build something: fence it as ```console"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=json.dumps([page, blocks]),
        cwd=folder,
        env={**os.environ, "PATH": path, "MPLBACKEND": "Agg", "PORT": str(free_port())},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


def links(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", read(page)))
    targets = re.findall(r"\]\(([^)\s]+)", prose) + re.findall(r'(?:src|href)="([^"]+)"', prose)
    return [unquote(target) for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(path):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(path)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(read(page))])
def test_a_pages_examples_run(page, tmp_path, data_file):
    if page in CORPORA:
        corpus = data_file(CORPORA[page])
        (tmp_path / corpus.name).symlink_to(corpus.resolve())
    done = run_examples(page, read(page), tmp_path)
    assert done.returncode == 0, done.stdout[-5000:]


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("```python\nx = 1\n```\n```sh\nhead -1 reviews.tsv\n```\n```python\n>>> x\n1\n```\n```text\n1 / 0\n```", True),
        ("```python\n1 / 0\n```", False),
        ("```python\n>>> 1 + 1\n3\n```", False),
        ("1. A list:\n   ```sh\n   false | head -1\n   true\n   ```", False),
    ],
)
def test_a_broken_example_is_noticed(text, passes, tmp_path):
    assert (run_examples("page.md", text, tmp_path).returncode == 0) == passes


@pytest.mark.parametrize("page", [*PAGES, "asv_bench/README.md"])
def test_relative_links_resolve(page):
    broken = []
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {link.partition("#")[0] for link in links("README.md")}
