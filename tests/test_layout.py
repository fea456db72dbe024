"""Imports go down the layers only, and nothing heavy is imported before it is needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fastlearn"

# From the top down. Beneath them all lie `errors` and the other private files at the top of the package.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"_scale_out"},
    {"model", "plots", "report"},
    {"read", "features", "_spool", "linear", "bayes", "trees", "ensemble", "metrics"},
]
FAMILIES = LAYERS[-1]


def depth(part):
    return next((level for level, parts in enumerate(LAYERS) if part in parts), len(LAYERS))


def imported_names(path):
    """The full name of everything that a file imports, in functions too."""
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield from ([*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """(file, its part of the package, an imported name) for all but `__init__`, which lazily names everything."""
    return [
        (path.relative_to(PACKAGE).as_posix(), path.relative_to(PACKAGE).parts[0].removesuffix(".py"), name)
        for path in sorted(PACKAGE.rglob("*.py"))
        if path != PACKAGE / "__init__.py"
        for name in imported_names(path)
    ]


def libraries_loaded_by(code):
    report = "import atexit, sys; atexit.register(lambda: print('\\n', *sys.modules))\n"
    done = subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}


def test_every_folder_and_public_file_has_a_layer():
    parts = {path.parent.name for path in PACKAGE.glob("*/__init__.py")} | {p.stem for p in PACKAGE.glob("[!_]*.py")}
    assert parts - set().union(*LAYERS) == {"errors"}


def test_imports_go_down_only(imports):
    import fastlearn

    wrong = []
    for file, part, (library, *inside) in imports:
        if library == "fastlearn" and inside:
            other = fastlearn._HOMES.get(inside[0], inside[0])
            if depth(other) < depth(part) or (other != part and {other, part} <= FAMILIES):
                wrong.append(f"{file} imports {other}")
    assert not wrong


@pytest.mark.parametrize(
    ("libraries", "importers"), [({"dask", "distributed"}, {"_scale_out"}), ({"matplotlib"}, {"plots", "report"})]
)
def test_an_optional_library_stays_in_its_place(imports, libraries, importers):
    assert not [file for file, part, name in imports if name[0] in libraries and part not in importers]


def test_the_package_imports_nothing_that_the_wheel_lacks(imports):
    assert not [file for file, _, name in imports if name[0] in ("data_gen", "asv_bench", "tests")]


@pytest.mark.parametrize(
    "code",
    [
        "import fastlearn",
        "from fastlearn.cli import main; sys.argv[1:] = ['--help']; main()",
        "from fastlearn.cli import main; sys.argv[1:] = ['train', '--help']; main()",
    ],
)
def test_help_and_a_bare_import_load_nothing_heavy(code):
    loaded = libraries_loaded_by(code)
    assert "fastlearn" in loaded
    assert not loaded & {"numba", "scipy", "pyarrow", "sklearn"}


def test_no_public_name_loads_scikit_learn_or_an_optional_library():
    loaded = libraries_loaded_by("from fastlearn import *; import fastlearn.cli")
    assert "numba" in loaded
    assert not loaded & {"sklearn", "matplotlib", "dask", "distributed", "pandas", "polars"}
