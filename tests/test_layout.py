"""Imports point one way: the command line, then the workflows, then samples, then the leaves."""

import ast
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [{"__main__"}, {"cli"}, {"api"}, {"fit", "studies", "labels"}, {"samples"}]
MODULES = {
    path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes())
    for package in ("simfit", "simulators")
    for path in (ROOT / package).rglob("*.py")
}


def layer(name):
    return next((place for place, names in enumerate(LAYERS) if name in names), len(LAYERS))


def imports(parts):
    for node in ast.walk(MODULES[parts]):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
            yield from (f"{module}.{alias.name}".split(".") for alias in node.names)


def test_imports_point_one_way():
    def allowed(ours, theirs):
        if theirs[0] != "simfit" or ours[:2] == tuple(theirs[:2]):
            return True
        return ours[0] == "simfit" and (layer(ours[1]) < layer(theirs[1]) or layer(theirs[1]) == len(LAYERS))

    wrong = [(parts, other) for parts in MODULES for other in imports(parts) if not allowed(parts, other)]
    assert wrong == []


def test_no_two_public_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [
        name for name, count in Counter(node.name for node in nodes).items() if count > 1 and name[0] != "_"
    ] == []
