import ast
import graphlib
import importlib.util
import re
import tomllib

import pytest
from source_tree import LAYERS, MODULES, ROOT


def imports_in(source, package):
    """Our modules that the source needs: at its top, in functions, for types only, or by a registry's string."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names |= {inner if (inner := f"{base}.{alias.name}") in MODULES else base for alias in node.names}
        elif isinstance(node, ast.Constant) and (
            place := re.fullmatch(r"(\.[\w.]+):[\w.]*", str(node.value))
        ):
            names.add(".".join(package.split(".")[:2]) + place[1])
    ours = {name for name in names if name.partition(".")[0] in ("foliogym", *LAYERS)}
    assert ours <= MODULES.keys()
    return ours


@pytest.fixture(scope="module")
def graph():
    packages = {
        name: name if file.stem == "__init__" else name.rpartition(".")[0] for name, file in MODULES.items()
    }
    return {
        name: imports_in(file.read_text("utf-8"), packages[name]) - {name} for name, file in MODULES.items()
    }


@pytest.mark.parametrize(
    "source",
    [
        "import foliogym.agents.qd.tracker",
        "def f():\n    from .qd import tracker",
        "if TYPE_CHECKING:\n    from ..agents.qd.tracker import Tracker",
        "NAMES = {'x': '.qd.tracker:Tracker'}",
    ],
)
def test_every_way_to_import_is_seen(source):
    assert imports_in(source, "foliogym.agents") == {"foliogym.agents.qd.tracker"}


def test_no_modules_import_one_another_in_a_circle(graph):
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_folders_import_one_another_in_a_circle(graph):
    folder = {name: file.relative_to(ROOT).parts[:-1][:2] for name, file in MODULES.items()}
    needs = {own: set() for own in folder.values() if len(own) == 2}
    for name, others in graph.items():
        if folder[name] in needs:
            needs[folder[name]] |= {folder[other] for other in others} & needs.keys() - {folder[name]}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(needs)


def test_a_layer_imports_only_from_those_above_it_and_only_the_cli_prints(graph):
    for name, others in graph.items():
        layer = name.split(".")[1]
        assert {other.split(".")[1] for other in others} <= set(LAYERS[: LAYERS.index(layer) + 1]), name
        nodes = ast.walk(ast.parse(MODULES[name].read_text("utf-8")))
        assert layer == "cli" or not any(
            isinstance(node, ast.Name) and node.id == "print" for node in nodes
        ), name


def test_every_folder_installs_under_the_namespace():
    packaged = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    assert packaged == {"foliogym": "foliogym"} | {f"foliogym.{layer}": layer for layer in LAYERS}
