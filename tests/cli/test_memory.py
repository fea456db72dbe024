"""The peak memory of whole `train` processes."""

import subprocess
import sys

import pytest

from data_gen import Corpus, write

pytest.importorskip("resource")

SMALL, COPIES = 30_000_000, 5
# A process starts with the peak of the one that it was forked from, so a small one stands between pytest and `train`.
LAUNCHER = """if True:
    import resource, shutil, subprocess, sys
    piped, *command = sys.argv[1:]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        if piped:
            shutil.copyfileobj(open(piped, "rb"), process.stdin)
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    sys.exit(process.returncode)
"""


def peak(path, piped=False, memory="10MB"):
    train = [sys.executable, "-m", "fastlearn", "train", "-" if piped else path, "-o", path.with_suffix(".fl")]
    # One thread holds the same batches at once in every run.
    flags = ["--memory", memory, "--threads", "1", "--passes", "1", "--set", "bits=18"]
    launcher = [sys.executable, "-c", LAUNCHER, path if piped else ""]
    done = subprocess.run([*launcher, *train, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A file that fills every buffer and table, and one with several copies of its rows."""
    folder = tmp_path_factory.mktemp("memory")
    small, large = folder / "small.tsv", folder / "large.tsv"
    write(Corpus(vocabulary=20_000), [small], size=SMALL)
    header, rows = small.read_bytes().split(b"\n", 1)
    large.write_bytes(header + b"\n" + rows * COPIES)
    peak(small)  # a run that compiles takes more memory
    yield small, large
    small.unlink(), large.unlink()


# Keeping the text, or the spool, would take a byte or more for each further byte of input. This is 36 MB: the
# allocator alone moves the peak by 15.
ALLOWED = 0.3 * SMALL * (COPIES - 1)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_peak_memory_does_not_grow_with_the_input(files, piped):
    small, large = (peak(path, piped) for path in files)
    assert large - small < ALLOWED


def test_a_spool_that_stays_in_memory_is_noticed(files):
    small, large = (peak(path, piped=True, memory="10GB") for path in files)
    assert large - small > 3 * ALLOWED
