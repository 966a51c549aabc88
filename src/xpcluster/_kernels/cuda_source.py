"""The CUDA source, and the choice among its instantiations. Nothing here needs CuPy."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from .metric import Formula, Metric

WARP = 32
# Joined here, not by #include, because CuPy's cache does not notice edits to headers.
_FILES = (
    *("common.cu", "metrics.cu", "rows.cu", "pairs.cu", "searches.cu", "swaps.cu"),
    *("means.cu", "assignment.cu", "seeds.cu", "small_tables.cu", "columns.cu"),
)
_NARROW_WIDTHS = (4, 8, 16, 32)
# Bytes of rows that one thread may keep in registers.
_REGISTER_BYTES = 256
C_TYPES = {"float32": "float", "float64": "double"}


@cache
def text() -> str:
    folder = files(__package__) / "cuda"
    texts = {name: folder.joinpath(name).read_text("utf-8") for name in _FILES}
    return "".join(f'#line 1 "{name}"\n{text}' for name, text in texts.items())


@cache
def constant(name: str) -> int:
    return int(re.findall(rf"^constexpr int {name} = (\d+)", text(), re.MULTILINE)[0])


@cache
def parameters(kernel: str) -> list[tuple[str, str, bool]]:
    """(name, C type, whether it is a pointer) for each parameter, as the source declares them."""
    declared = re.findall(rf"^{kernel}\((.*?)\) {{", text(), re.MULTILINE | re.DOTALL)[0]
    for name, shared in re.findall(r"#define (PAIRS|TREE)(.*?)\n\n", text(), re.DOTALL):
        declared = declared.replace(name, shared)
    words = re.sub(r"\bconst\b|__restrict__|\\", "", declared)
    found = re.findall(r"(\w+)(\*?)\s+(\w+)", words)
    return [(name, c_type, bool(star)) for c_type, star, name in found]


@dataclass(frozen=True)
class Scanner:
    """One of the row holders of rows.cu, and the layout that it expects."""

    name: str
    rows_per_thread: int
    point_columns: int
    transposed: bool = False

    def warps(self, rows: int) -> int:
        return -(-rows // (WARP * self.rows_per_thread))


def scanner(dtype: str, p: int, metric: Metric, most_rows: int = 4) -> Scanner:
    real = C_TYPES[dtype]
    if metric.has_missing or metric.formula not in (Formula.SQEUCLIDEAN, Formula.EUCLIDEAN):
        return Scanner(f"General<{real}>", 1, p, transposed=True)
    for width in _NARROW_WIDTHS:
        if p <= width:
            rows = min(most_rows, _REGISTER_BYTES // (width * (4 if real == "float" else 8)))
            return Scanner(f"Narrow<{real}, {rows}, {width}>", rows, width)
    return Scanner(f"Wide<{real}, 2>", 2, p + -p % 4)


def instantiation(kernel: str, dtype: str | None = None, rows: Scanner | None = None) -> str:
    if dtype is None:
        return kernel
    return f"{kernel}<{C_TYPES[dtype]}{f', {rows.name}' if rows else ''}>"
