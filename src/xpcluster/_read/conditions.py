"""Conditions on rows, such as ``age >= 20 and sex == 'F'``. They are parsed, and never run.

A comparison with a missing value is neither true nor false, as in SQL and R.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pandas as pd

from .._core.options import OptionError, OptionTypeError
from .._inputs.columns import as_list, is_number

_TOKEN = re.compile(
    r"""(?P<kept>"[^"]*"|'[^']*'|[=!<>]=|\d[\w.]*)|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d][\w.]*)"""
    r"|(?P<sign>&&?|\|\|?|!|=|\s+)"
)
_SIGNS = {"&": " and ", "|": " or ", "!": " not ", "=": "=="}
_PRINTED_SIGNS = {">=": "≥", "<=": "≤", "!=": "≠", "==": "="}
_WORDS = ("and", "or", "not", "in", "is", "True", "False")
_ORDERS: dict[type, Any] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_COMPARISONS: dict[type, Any] = {ast.Eq: operator.eq, ast.NotEq: operator.ne, **_ORDERS}
_LONGEST, _MOST_OPERATORS = 20_000, 50  # characters; and, or and not
_GRAMMAR = (
    "Compare columns with numbers or quoted text, as in \"age >= 20 and site in ('A', 'B') and "
    'bmi is not missing". Put `backticks` around a name that has spaces or signs.'
)


@dataclass(frozen=True, eq=False)
class Condition:
    text: str
    columns: list[str]
    _tree: ast.expr
    _names: Mapping[str, str]  # the column that each name in the tree stands for
    # For each column and text that were compared, whether any row has held that text so far.
    met: dict[tuple[str, str], bool] = field(default_factory=dict)

    def in_print(self, display: Mapping[str, str]) -> str:
        """With the columns' labels, and the signs of a manuscript."""

        def printed(token: re.Match[str]) -> str:
            name = token["quoted"] or token["name"]
            if name in self.columns:
                return display.get(name, name)
            return _PRINTED_SIGNS.get(token[0], token[0])

        return _TOKEN.sub(printed, self.text)

    def holds(self, frame: pd.DataFrame, as_days: Callable[[pd.Series], pd.Series]) -> pd.Series:
        """True, False or NA for each row."""

        def truth(node: ast.expr) -> pd.Series:
            if isinstance(node, ast.BoolOp):
                both = operator.and_ if isinstance(node.op, ast.And) else operator.or_
                return reduce(both, map(truth, node.values))
            if isinstance(node, ast.UnaryOp):
                return ~truth(node.operand)
            assert isinstance(node, ast.Compare)
            return reduce(operator.and_, (compared(*each) for each in _links(node)))

        def compared(left: ast.expr, how: ast.cmpop, right: ast.expr) -> pd.Series:
            a, b = (
                frame[self._names[side.id]]
                if isinstance(side, ast.Name)
                else ast.literal_eval(side)
                for side in (left, right)
            )
            if isinstance(how, ast.Is | ast.IsNot):
                return (a.isna() == isinstance(how, ast.Is)).astype("boolean")
            if isinstance(how, ast.In | ast.NotIn):
                each = (self._compare(a, ast.Eq, one, as_days) for one in as_list(b))
                among = reduce(operator.or_, each)
                return among if isinstance(how, ast.In) else ~among
            return self._compare(a, type(how), b, as_days)

        return truth(self._tree)

    def _compare(self, a: Any, how: type, b: Any, as_days: Any) -> pd.Series:
        sides = [a, b]
        columns = [side for side in sides if isinstance(side, pd.Series)]
        texts = [side for side in sides if isinstance(side, str)]
        name = str(columns[0].name)
        unknown = reduce(operator.or_, (column.isna() for column in columns))
        if unknown.all():  # an empty column has no type
            return pd.Series(pd.NA, unknown.index, "boolean")
        numeric = [_is_numeric(side) for side in sides]
        if any(numeric) and not all(numeric):
            raise OptionError(
                "where",
                f": {self.text} compares numbers with text or dates. For a category, use the "
                "file's own code.",
            )
        if all(numeric):
            sides = [s.astype(float) if getattr(s, "dtype", 0) == "category" else s for s in sides]
        elif how in _ORDERS or any(c.dtype.kind == "M" for c in columns) or _are_days(texts):
            if texts and not _are_days(texts):
                raise OptionError(
                    "where",
                    f": in {self.text}, {texts[0]!r} is no date such as '2020-12-31'. Other text "
                    "is compared only by ==, != and in.",
                )
            sides = [pd.Timestamp(s) if isinstance(s, str) else as_days(s) for s in sides]
        else:
            sides = [s if isinstance(s, str) else s.astype(str) for s in sides]
            for text in texts:
                found = bool((columns[0].dropna().astype(str) == text).any())
                self.met[name, text] = found or self.met.get((name, text), False)
        return _COMPARISONS[how](*sides).astype("boolean").mask(unknown)


def _are_days(texts: list[str]) -> bool:
    days = (text for text in texts if re.fullmatch(r"\d{4}-\d\d-\d\d", text))
    return any(pd.notna(pd.to_datetime(day, errors="coerce")) for day in days)


def _is_numeric(side: Any) -> bool:
    if not isinstance(side, pd.Series):
        return not isinstance(side, str)
    values = side.cat.categories if side.dtype == "category" else side
    return is_number(values) or values.dtype.kind == "b"


def _links(node: ast.Compare) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    return zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)


def parse_conditions(where: Any) -> list[Condition]:
    """All must hold. Those joined by ``and`` come apart, so that each has its own count."""
    return [condition for text in as_list(where) for condition in _parse(text)]


def _parse(text: Any) -> Iterator[Condition]:
    if not isinstance(text, str):
        raise OptionTypeError("where", f"takes a condition as text, not {type(text).__name__}.")
    names: dict[str, str] = {}

    def in_python(token: re.Match[str]) -> str:
        if token["sign"]:
            return _SIGNS.get(token[0][0], " ")
        if token["kept"] or token["name"] in _WORDS:
            return token[0].replace("\\", "\\\\")
        if token["name"] == "missing":
            return "None"
        names[key := f"_{len(names)}_"] = token["quoted"] or token["name"]
        return key

    def as_typed(token: re.Match[str]) -> str:
        if (name := names.get(token[0])) is None:
            return "missing" if token[0] == "None" else token[0]
        return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"

    try:
        source = _TOKEN.sub(in_python, text).strip()
        # Python would take the rest of the line for a comment.
        is_plain = len(text) <= _LONGEST and "#" not in _TOKEN.sub("", source)
        tree = ast.parse(source, mode="eval").body if is_plain else None
        nodes = ast.walk(tree) if tree else ()
        operators = sum(isinstance(node, ast.boolop | ast.Not) for node in nodes)
        is_plain = tree is not None and operators <= _MOST_OPERATORS and _is_condition(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree, is_plain = None, False
    if tree is None or not is_plain:
        raise OptionError("where", f": cannot read {text[:200]!r}. {_GRAMMAR}")
    apart = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)
    for part in tree.values if apart and isinstance(tree, ast.BoolOp) else [tree]:
        used = (names[node.id] for node in ast.walk(part) if isinstance(node, ast.Name))
        yield Condition(
            _TOKEN.sub(as_typed, ast.unparse(part)), [*dict.fromkeys(used)], part, names
        )


def _is_condition(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_condition, node.values))
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not) and _is_condition(node.operand)
    return isinstance(node, ast.Compare) and all(_is_comparison(*each) for each in _links(node))


def _is_comparison(left: ast.expr, how: ast.cmpop, right: ast.expr) -> bool:
    named = [isinstance(side, ast.Name) for side in (left, right)]
    if isinstance(how, ast.Is | ast.IsNot):
        return named[0] and isinstance(right, ast.Constant) and right.value is None
    if isinstance(how, ast.In | ast.NotIn):
        items = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
        return named[0] and bool(items) and all(map(_is_value, items))
    return all(named) or (any(named) and (_is_value(left) or _is_value(right)))


def _is_value(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return isinstance(node.operand, ast.Constant) and type(node.operand.value) in (int, float)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float | str)
