import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "markets", "features", "envs", "agents", "evaluation", "cli"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_above_it_and_only_the_cli_prints(layer):
    for file in (ROOT / layer).rglob("*.py"):
        depth = len(file.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                top = (node.module or node.names[0].name).partition(".")[0]
                assert node.level or top not in ["foliogym", *LAYERS], file
                assert node.level < depth or top in LAYERS[: LAYERS.index(layer)], file
            assert layer == "cli" or not (isinstance(node, ast.Name) and node.id == "print"), file


def test_every_folder_installs_under_the_namespace():
    packaged = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
    assert packaged == {"foliogym": "foliogym"} | {f"foliogym.{layer}": layer for layer in LAYERS}
