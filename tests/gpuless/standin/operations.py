"""CuPy's functions, methods and operators: its signature, a GPU's rules, then NumPy's answer."""

import functools
import inspect
import re

import numpy as np

from .array import ndarray, unwrap, wrap
from .machine import Refused, count

# The size of the result depends on the data, so the host must wait for it.
SYNCING = {
    *("argwhere", "array_equal", "bincount", "compress", "extract", "flatnonzero", "nonzero"),
    *("unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"),
}
# These launch nothing, so they work whichever device is current.
METADATA = {"can_cast", "iscomplexobj", "ndim", "result_type", "shape", "size"}
VIEWS = {"broadcast_to", "expand_dims", "squeeze", "swapaxes", "transpose", "view"}
# Their first argument is a size or a shape, which a device scalar cannot be.
CREATORS = {"empty", "eye", "full", "ones", "zeros"}
# Scatters whose duplicate indices would go unnoticed here; assignment by index checks for them.
LEFT_OUT = {"put", "put_along_axis"}

OPERATORS = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift", "rshift"),
    *("and", "or", "xor", "lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"),
)
ARRAY_PARAMETERS = {"a", "a1", "a2", "ar", "b", "condition", "m", "x", "x1", "x2", "y"}


def function(name, theirs, ours):
    """Make a function that is called like CuPy's `theirs` and computed by NumPy's `ours`."""
    signature = functools.cache(lambda: _signature(theirs))

    def call(*args, **kwargs):
        named = signature().bind(*args, **kwargs).arguments
        for parameter in ARRAY_PARAMETERS.intersection(named):
            _refuse_lists([named[parameter]])
        _refuse_unrepeatable(name, named)
        if name in CREATORS and args:
            _refuse_device_sizes(args[0])
        if name == "reshape":
            _refuse_device_sizes(args[1:])
        if name == "ravel" and len(named) == 1:  # unlike NumPy's, it may give a strided view
            return args[0].reshape(-1)
        if args and isinstance(args[0], ndarray) and _launches_nothing(name, args[0]):
            with args[0].device:
                return wrap(ours(*unwrap(args), **kwargs))
        result = _compute(_tree_scan if name == "cumsum" else ours, args, kwargs)
        if name in ("empty", "empty_like"):
            _poison(result._values)
        count(syncs=name in SYNCING)
        return result

    call.__name__ = call.__qualname__ = name
    return call


class ufunc:
    def __init__(self, ours):
        self.__name__ = ours.__name__
        self._ours = ours

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        _refuse_lists(args)
        keywords = {"dtype": dtype, "casting": casting} | ({} if out is None else {"out": out})
        return _compute(self._ours, args, keywords)

    def at(self, a, indices, b):
        if self._ours not in (np.add, np.maximum, np.minimum):
            raise NotImplementedError(f"the stand-in has no {self.__name__}.at")
        if self._ours is np.add and a.dtype.kind in "fc":
            raise Refused("add.at does not repeat on a GPU for floats")
        _compute(self._ours.at, (a, indices, b), {})


def add_methods(real_ndarray):
    """Give the stand-in's array the methods and operators that CuPy's and NumPy's both have."""
    shared = set(dir(real_ndarray)) & set(dir(np.ndarray))
    for name in shared - set(vars(ndarray)) - LEFT_OUT:
        theirs = getattr(real_ndarray, name)
        if not name.startswith("_") and callable(theirs):
            setattr(ndarray, name, function(name, theirs, getattr(np.ndarray, name)))
    for name in shared & {f"__{side}{op}__" for op in OPERATORS for side in ("", "r", "i")}:
        setattr(ndarray, name, _operator(getattr(np.ndarray, name)))


def _operator(ours):
    def call(*operands):
        _refuse_lists(operands)
        return _compute(ours, operands, {})

    return call


def _compute(ours, args, kwargs):
    count(operations=1)
    try:
        with np.errstate(all="ignore"):  # A GPU raises no floating-point warnings.
            result = ours(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
    except np.linalg.LinAlgError as error:
        raise Refused(f"{error}: CuPy would not raise, but return NaN or nonsense") from error
    for operand in (*args, kwargs.get("out")):
        if isinstance(operand, ndarray) and operand._values is result:
            return operand
    return wrap(result)


def _signature(theirs):
    try:
        return inspect.signature(theirs)
    except ValueError:
        # Cython keeps it on the first line of the docstring, with C types before some names.
        parameters = re.search(r"\((.*)\)", theirs.__doc__)[1]
        parameters = re.sub(r"\w+ (?=\w)", "", parameters)
        return inspect.signature(eval(f"lambda {parameters}: None"))


def _launches_nothing(name, array):
    reshapes_in_place = name in ("ravel", "reshape") and array.flags.c_contiguous
    return name in METADATA or name in VIEWS or reshapes_in_place


def _refuse_lists(operands):
    for operand in operands:
        if isinstance(operand, list | tuple):
            raise TypeError(f"Unsupported type {type(operand)}: expected a device array")


def _refuse_device_sizes(shape):
    if isinstance(shape, ndarray):
        raise TypeError("'ndarray' object cannot be interpreted as an integer")
    if isinstance(shape, tuple | list):
        for size in shape:
            _refuse_device_sizes(size)


def _refuse_unrepeatable(name, named):
    if name.startswith(("bincount", "histogram")) and named.get("weights") is not None:
        raise Refused(f"{name} with weights does not repeat on a GPU")
    if name.endswith(("cumsum", "cumprod")) and named.get("axis") is None:
        array = next(iter(named.values()))
        if np.dtype(named.get("dtype") or array.dtype).kind in "fc":
            raise Refused(f"{name} with axis=None does not repeat on a GPU for floats")


def _tree_scan(a, axis=None, dtype=None):
    """Like CuPy's, it adds in a tree. So the running sums of floats can fall, by a rounding."""
    if np.dtype(dtype or a.dtype).kind != "f":
        return np.cumsum(a, axis, dtype)
    sums, step = np.moveaxis(a.astype(dtype or a.dtype), axis, 0), 1
    while step < len(sums):
        sums[step:], step = sums[step:] + sums[:-step], 2 * step
    return np.ascontiguousarray(np.moveaxis(sums, 0, axis))


def _poison(values):
    """Make it show when memory is read before it is written."""
    if values.dtype.kind in "iu":
        values.fill(np.iinfo(values.dtype).max // 2)
    else:
        values.fill(np.nan)  # True, for booleans.
