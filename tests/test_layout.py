"""The source keeps the shape that docs/architecture.md gives it."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import xpcluster as xc

SOURCE = Path(xc.__file__).parent
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts): path
    for path in SOURCE.rglob("*.py")
}


def imports_of(module):
    """The full name of all that a module imports, in functions too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            home = importlib.util.resolve_name(written, module.rpartition(".")[0])
            yield from (f"{home}.{alias.name}" for alias in node.names)


def own_modules(names):
    for name in names:
        home = name.rpartition(".")[0]
        candidates = name, f"{name}.__init__", home, f"{home}.__init__"
        yield from [each for each in candidates if each in MODULES][:1]


IMPORTS = {module: set(imports_of(module)) for module in MODULES}
GRAPH = {module: set(own_modules(names)) for module, names in IMPORTS.items()}


def layer(module):
    return module.split(".")[1]


def test_imports_run_down_the_table_of_layers():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    rows = page[page.index("| In `src/xpcluster`") :].partition("\n\n")[0].splitlines()[2:]
    listed = [name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[1])]
    downwards = ["__main__", *listed, "__init__"]
    assert set(map(layer, MODULES)) == set(downwards)
    upward = [
        (module, imported)
        for module, others in GRAPH.items()
        for imported in others
        if downwards.index(layer(imported)) < downwards.index(layer(module))
    ]
    assert not upward


def test_no_import_cycle():
    # A backend imports the contract, and the contract's `at` hands out a backend.
    graph = GRAPH | {"xpcluster._kernels.__init__": set()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_numba_and_the_backends_stay_in_the_kernels():
    private = re.compile(r"numba|llvmlite|xpcluster\._kernels\.(cpu|cuda|portable)\b")
    outside = {module: names for module, names in IMPORTS.items() if layer(module) != "_kernels"}
    assert not [(m, name) for m, names in outside.items() for name in names if private.match(name)]
    assert {path.parent.parent.name for path in SOURCE.rglob("*.cu*")} == {"_kernels"}


def test_one_module_reaches_into_numba():
    reaching = {m for m, names in IMPORTS.items() if any("numba.core" in name for name in names)}
    assert reaching == {"xpcluster._kernels.cpu.numba_internals"}


def test_no_algorithm_asks_about_ranks():
    """They go through `Rows`. Only a public function, which takes `comm`, sees the ranks."""
    algorithms = [
        m for m in MODULES if layer(m) in ("_cluster", "_validation", "_distance", "_pca")
    ]
    for module in algorithms:
        nodes = ast.walk(ast.parse(MODULES[module].read_text("utf-8")))
        assert not {"ranks", "comm"} & {getattr(n, "attr", None) for n in nodes}, module
