"""The source keeps the shape that docs/architecture.md gives it."""

import ast
import importlib.util
from pathlib import Path

import xpcluster as xc

SOURCE = Path(xc.__file__).parent
UPWARDS = [
    *("_backend", "_kernels", "_distance", "_partition", "_hierarchy", "_validation"),
    *("datasets", "sklearn", "_tables", "plot", "_study", "_cli", "__main__"),
]


def test_imports_run_downwards():
    upward = []
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "__init__.py"}:
        parts = path.relative_to(SOURCE.parent).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                name = "." * node.level + (node.module or node.names[0].name)
                layer = importlib.util.resolve_name(name, ".".join(parts[:-1])).split(".")[1]
                if layer != "__version__" and UPWARDS.index(layer) > UPWARDS.index(parts[1]):
                    upward.append(f"{path.name} imports {layer}")
    assert not upward


def test_type_checkers_see_the_names_that_load_lazily():
    tree = ast.parse((SOURCE / "__init__.py").read_text("utf-8"))
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)} - {None}
    assert declared == {*xc.__all__, "sklearn"}
