"""The package, as a user installs it: from a wheel or a git URL, far from the checkout."""

import importlib.util
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# With the build backend at hand, pip needs no network.
OFFLINE = ["--no-build-isolation", "--no-index"] if importlib.util.find_spec("hatchling") else []
PIP_FLAGS = ["--quiet", "--no-deps", "--disable-pip-version-check", *OFFLINE]


def run(*command, cwd, stdin=""):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *PIP_FLAGS, ROOT, cwd=folder)
    (path,) = folder.glob("*.whl")
    return path


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for path in (ROOT / "fastlearn").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert held == {path.relative_to(ROOT).as_posix() for path in files}
    assert {"fastlearn/py.typed", "fastlearn/_features/unicode.npz"} <= held
    assert wheel.name.endswith("-py3-none-any.whl")


def make_environment(home):
    """An environment that borrows this one's libraries, but not its `.pth` files, and so not the checkout."""
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin/python", home / "bin/fastlearn"


def test_installed_from_a_wheel_or_a_git_url_it_has_its_command_and_its_estimators(wheel, tmp_path):
    python, fastlearn = make_environment(tmp_path / "env")

    # `make test-installed` trains with the wheel, which takes a compiling of its own.
    for source in [wheel, f"git+{ROOT.as_uri()}"] if (ROOT / ".git").exists() else [wheel]:
        run(python, "-m", "pip", "install", "--ignore-installed", *PIP_FLAGS, source, cwd=tmp_path)
        installed = run(python, "-c", "import fastlearn; print(fastlearn.__file__)", cwd=tmp_path)
        assert Path(installed).is_relative_to(tmp_path)
        assert str(python) in fastlearn.read_text()

        assert "logistic" in run(fastlearn, "train", "--help", cwd=tmp_path)
        assert "LinearSVM" in run(python, "-c", "import fastlearn as fl; print(fl.LinearSVM())", cwd=tmp_path)

        run(python, "-m", "pip", "uninstall", "--yes", "fastlearn", cwd=tmp_path)
        assert not list(tmp_path.glob("env/**/fastlearn/**/*.py"))
