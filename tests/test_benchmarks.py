"""The races' harness is fair to both sides and keeps its records apart, and the asv suites can run on other commits."""

import ast
import sys
from pathlib import Path

import pytest

import fastlearn as fl
from asv_bench import _measure, _page, _race
from asv_bench._measure import Run, command, in_turns
from asv_bench._race import Race, Row

SUITES = sorted((Path(__file__).parents[1] / "asv_bench/suites").glob("*.py"))


@pytest.fixture(autouse=True)
def no_peers_needed(monkeypatch):
    monkeypatch.setattr(_race, "_PEERS", ())
    monkeypatch.setattr(_measure, "forced_tries", None)


def entry(*rows, note="How."):
    return _race.record(Race(list, "Section", note), rows)


def test_the_sides_take_turns_and_get_their_median_and_range():
    order = []

    def side(name, *times):
        left = iter(times)
        return lambda: order.append(name) or Run(next(left))

    ours, theirs = in_turns(side("a", 9, 1, 2), side("b", 4, 5, 6), tries=3)
    assert "".join(order) == "ababab"
    assert (ours.fastest, ours.slowest) == (1, 9)
    page = _page.tables({"file.race": entry(Row("job", "peer", ours, theirs))})
    assert "`file.race` (3 tries): How." in page and "| Speed against peer |" in page
    assert page.endswith("| job | 2.00 s | 2.50× |")


def test_a_command_that_fails_gives_no_time():
    with pytest.raises(RuntimeError, match="no such model"):
        command(sys.executable, "-c", "raise SystemExit('NO SUCH MODEL'.lower())")()


def test_a_race_replaces_only_its_own_record(tmp_path, monkeypatch):
    monkeypatch.setattr(_race, "RACES", dict.fromkeys(["a.kept", "a.run"]))
    old, new = entry(Row("x", "", Run(1, timing="fastest of 3")), note="Old."), entry(Row("y", "", Run(2)))
    (path := tmp_path / "results.json").write_text("{}")
    _race.update({"a.kept": old, "a.run": old, "a.gone": old}, path)
    assert _race.update({"a.run": new}, path) == {"a.kept": old, "a.run": new}
    assert f"fastlearn {fl.__version__}," in new["versions"]


def test_a_peers_wins_are_in_bold_and_no_figure_is_repeated():
    rows = [
        Row("slower", "peer", Run(2, 3e7), Run(1, 2e7)),
        Row("faster", "other", Run(2, 3e7, 0.9), Run(4, 5e7, 0.8)),
        Row("lossier", "peer", Run(score=0.9), Run(score=0.8), "loss", lower_is_better=True),
        Row("above the floor", "floor", Run(3), Run(1.5), rival=False),
    ]
    assert _page.tables({"a.b": entry(*rows)}).splitlines()[-4:] == [
        "| slower | peer | 2.00 s | **0.50×** | 30/**20** |  |",
        "| faster | other | same | 2.00× | same/50 | 90.00%/80.00% |",
        "| lossier | peer |  |  |  | loss 0.9000/**0.8000** |",
        "| above the floor | floor | 3.00 s | 0.50× |  |  |",
    ]


@pytest.mark.parametrize("path", SUITES, ids=lambda path: path.name)
def test_a_suite_uses_only_public_names_and_nothing_else_from_the_checkout(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert not [module for module in modules if module.startswith(("fastlearn.", "data_gen", "asv_bench"))]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "fl"}
    assert used <= set(fl.__all__)
