"""Imports flow one way."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
LAYERS = re.findall(r"^\| `spa_core/(\w+)/` \|", PAGE, re.MULTILINE)
"""As the architecture's page lists them. Each may import only those before it."""


def imports(path):
    """Wherever they stand, so those in functions and those that only give types too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_imports_go_in_a_circle():
    paths = [*ROOT.glob("spa_core/**/*.py"), *ROOT.glob("tui/**/*.py")]
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports(path)}
        for module, path in modules.items()
    }
    assert "spa_core.evaluation.stream" in graph["spa_core.evaluation.runner"]
    TopologicalSorter(graph).prepare()  # which raises CycleError, naming the circle


def test_the_core_never_imports_the_interface():
    for path in (ROOT / "spa_core").rglob("*.py"):
        used = {name.split(".")[0] for name in imports(path)}
        assert not used & {"tui", "textual", "rich", "typer"}, path


def test_every_package_has_its_layer():
    assert {path.parent.name for path in ROOT.glob("spa_core/*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("package", LAYERS)
def test_a_package_imports_only_lower_layers(package):
    higher = {f"spa_core.{name}" for name in LAYERS[LAYERS.index(package) + 1 :]}
    for path in (ROOT / "spa_core" / package).rglob("*.py"):
        assert not {".".join(name.split(".")[:2]) for name in imports(path)} & higher, path


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import tui.cli.commands", {"numpy", "textual"}),
        ("import tui.app, tui.screens.start", {"numba", "scipy", "matplotlib"}),
        ("import spa_core; p = spa_core.FxL(); p.learn('a'); p.predict()", {"numba", "rich"}),
    ],
)
def test_slow_imports_wait_until_they_are_needed(code, unwanted):
    listing = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert not unwanted & set(loaded)
