from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "markets", "features", "envs", "agents", "evaluation", "cli"]
MODULES = {
    ".".join(["foliogym", *file.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__"): file
    for layer in LAYERS
    for file in sorted((ROOT / layer).rglob("*.py"))
}
