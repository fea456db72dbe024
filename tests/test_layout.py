"""Imports go down the layers only and through each package's `__init__`, and nothing heavy loads before its time."""

import ast
import graphlib
import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from fastlearn._compile._cache import kernel_files

PACKAGE = Path(__file__).parents[1] / "fastlearn"

# From the top down. Parts of one layer do not import each other.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"__init__"},
    {"_selection"},
    {"_model", "_warm_up", "feature_extraction", "naive_bayes", "svm", "tree"},
    {"_cluster"},
    {"_training", "_write"},
    {"_inference", "_report", "_read", "_catalog"},
    {"plots", "ensemble", "linear_model"},
    {"_bayes"},
    {"_features", "_linear", "_trees", "metrics"},
    {"_learning"},
    {"_labels", "_scores"},
    {"_base"},
    {"_data"},
    {"_compile", "_values", "_reading"},
    {"_system"},
    {"errors", "_elsewhere"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


FILES = {module_of(path): path for path in sorted(PACKAGE.rglob("*.py"))}
TREES = {module: ast.parse(path.read_text(encoding="utf-8")) for module, path in FILES.items()}


def part_of(module):
    return (module + ".__init__").split(".")[1]


def imports_of(tree):
    """Every module that some code imports: in functions too, and by a string.

    A computed string counts as every part of the package that the file names in a string.
    """
    strings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (
                f"{node.module}.{a.name}" if f"{node.module}.{a.name}" in FILES else node.module for a in node.names
            )
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            if isinstance(node.args[0], ast.Constant):
                yield node.args[0].value
            else:
                named = {f"fastlearn.{string}" for string in strings} & FILES.keys()
                yield from named or ["fastlearn"]


IMPORTS = {module: set(imports_of(tree)) for module, tree in TREES.items()}
INTERNAL = {module: imported & FILES.keys() for module, imported in IMPORTS.items()}


def libraries_loaded_by(code):
    report = "import atexit, sys; atexit.register(lambda: print('\\n', *sys.modules))\n"
    done = subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = done.stdout.splitlines()[-1].split()
    return {*loaded, *(name.partition(".")[0] for name in loaded)}


@pytest.mark.parametrize(
    "code",
    ["def f(): import_module('fastlearn._cluster')", "NAME = '_cluster'; importlib.import_module(f'fastlearn.{NAME}')"],
)
def test_an_import_by_a_string_is_seen(code):
    assert list(imports_of(ast.parse(code))) == ["fastlearn._cluster"]


def test_imports_go_down_only():
    pairs = {(part_of(module), part_of(other)) for module, others in INTERNAL.items() for other in others}
    assert not [(part, other) for part, other in pairs if part != other and DEPTH[other] <= DEPTH[part]]


def test_only_the_documented_modules_have_public_names():
    stand_ins = {"ensemble", "feature_extraction", "linear_model", "naive_bayes", "svm", "tree"}
    assert {part for part in DEPTH if not part.startswith("_")} == {"cli", "errors", "metrics", "plots", *stand_ins}


def test_there_is_no_cycle():
    assert len(list(graphlib.TopologicalSorter(INTERNAL).static_order())) == len(FILES)


def test_a_package_is_used_through_its_init():
    breaches = [
        f"{module} imports {other}"
        for module, others in INTERNAL.items()
        for other in others
        if other != "fastlearn" and not f"{module}.".startswith(other.rpartition(".")[0] + ".")
    ]
    assert not breaches


def test_the_upper_layers_use_no_private_member_of_another_files_objects():
    named_tuples, breaches = {"_replace", "_asdict"}, []
    for module in (module for module in FILES if DEPTH[part_of(module)] <= DEPTH["_inference"]):
        members = [node for node in ast.walk(TREES[module]) if isinstance(node, ast.Attribute)]
        own = {node.attr for node in members if ast.unparse(node.value) in ("self", "cls", "super()")}
        own |= {node.name for node in ast.walk(TREES[module]) if isinstance(node, ast.FunctionDef)}
        private = {node.attr for node in members if node.attr.startswith("_") and not node.attr.endswith("__")}
        breaches += [f"{module}: {name}" for name in private - own - named_tuples - {"_exit"}]
    assert not breaches


def test_kernels_take_their_constants_from_files_that_the_cache_is_stamped_with():
    stamped, strays = kernel_files(PACKAGE).keys(), set()
    homes = {}
    for module, tree in TREES.items():
        for node in (node for node in tree.body if isinstance(node, ast.Assign)):
            for name in (name for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name)):
                homes.setdefault(name.id, set()).add(FILES[module])
    for path in stamped:
        for value in vars(import_module(module_of(path))).values():
            if inspect.isfunction(function := getattr(value, "py_func", None)):
                used = set(function.__code__.co_names) & function.__globals__.keys() & homes.keys()
                strays |= {name for name in used if not homes[name] & stamped}
    assert not strays


@pytest.mark.parametrize(
    ("libraries", "importers"), [({"dask", "distributed"}, {"_cluster"}), ({"matplotlib"}, {"plots", "_report"})]
)
def test_an_optional_library_stays_in_its_place(libraries, importers):
    assert {part_of(m) for m, others in IMPORTS.items() if libraries & {o.split(".")[0] for o in others}} <= importers


def test_the_package_imports_nothing_that_the_wheel_lacks():
    assert not {other.split(".")[0] for others in IMPORTS.values() for other in others} & {
        "data_gen",
        "asv_bench",
        "tests",
    }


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
    assert not loaded & {"numpy", "numba", "scipy", "pyarrow", "sklearn"}


def test_serving_a_model_loads_neither_training_nor_reading():
    path = Path(__file__).parent / "model/formats/v1/svm.fl"
    loaded = libraries_loaded_by(f"import fastlearn as fl; fl.load({str(path)!r}).predict(['a text'])")
    assert "fastlearn._inference" in loaded
    assert not loaded & {"fastlearn._training", "fastlearn._read", "fastlearn._cluster", "fastlearn._report", "pyarrow"}


def test_no_public_name_loads_scikit_learn_or_an_optional_library():
    loaded = libraries_loaded_by("from fastlearn import *; import fastlearn.cli")
    assert "numba" in loaded
    assert not loaded & {"sklearn", "matplotlib", "dask", "distributed", "pandas", "polars"}
