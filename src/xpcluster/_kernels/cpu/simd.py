"""A vector type for Numba, so that kernels say what runs in SIMD instead of hoping for it.

LLVM splits a `Lanes` value over several of the machine's registers, which gives the independent
chains that hide arithmetic latency. Operators work lane by lane, and a scalar is cast and
spread to all lanes.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import TypingError, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .numba_internals import cgutils, cpu_features

# Kernels keep the sums for two points at once. With AVX-512 that is 8 of 32 registers, with AVX2
# 8 of 16, and with NEON 16 of 32. Eight fill the pipelines, and the rest hold the operands.
BYTES = 256 if "+avx512f" in cpu_features() else 128
Vector: TypeAlias = Any  # a `Lanes` value inside compiled code
_I32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _of(array: Any) -> Lanes:
    return Lanes(array.dtype, BYTES * 8 // array.dtype.bitwidth)


def _first_lanes(operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _spread(context: Any, builder: Any, value: Any, source: Any, lanes: Lanes) -> Any:
    if isinstance(source, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, source, lanes.dtype), _I32(0)
    )
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_I32, lanes.count), None))


def _all_spread(context: Any, builder: Any, values: Any, sources: Any) -> list[Any]:
    lanes = _first_lanes(sources)
    return [_spread(context, builder, *pair, lanes) for pair in zip(values, sources, strict=True)]


def _element(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _call(builder: Any, name: str, operands: list[Any]) -> Any:
    vector = operands[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, operands)


# Memory. Offsets count elements from the start of a C-contiguous array, and are not checked.


@intrinsic
def width(_: Any, array: Any) -> Any:
    """The number of lanes for this array's dtype, as a constant."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        # Code that asks this has its own vectors. LLVM's unrolling would only slow its compile.
        builder.function.attributes.add("optsize")
        return context.get_constant(types.intp, _of(array).count)

    return types.intp(array), generate


@intrinsic
def filled(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in this array's dtype."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[1], signature.args[1], signature.return_type)

    return _of(array)(array, value), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        pointer = builder.bitcast(_element(context, builder, array, *args), vector.as_pointer())
        return builder.load(pointer, align=array.dtype.bitwidth // 8)

    return _of(array)(array, types.intp), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(_element(context, builder, array, *args), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [pointer, _I32(0), _I32(3), _I32(1)])  # read, keep, data

    return types.void(array, types.intp), generate


def _writer(adding: bool) -> Any:
    def write(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vector = context.get_value_type(Lanes(array.dtype, lanes.count))
            element = _element(context, builder, array, args[0], args[1])
            pointer, align = (
                builder.bitcast(element, vector.as_pointer()),
                array.dtype.bitwidth // 8,
            )
            value = args[2] if lanes.dtype == array.dtype else builder.fpext(args[2], vector)
            if adding:
                value = builder.fadd(builder.load(pointer, align=align), value)
            builder.store(value, pointer, align=align)

        return types.void(array, types.intp, lanes), generate

    return intrinsic(write)


# Both widen float32 lanes when the array is float64.
store = _writer(adding=False)
add_to = _writer(adding=True)

# What `transpose` moves at once. More columns would spill AVX2's registers.
PATCH_ROWS, PATCH_COLUMNS = 8, 4


@intrinsic
def transpose(_: Any, source: Any, picks: Any, first: Any, tile: Any, lane: Any) -> Any:
    """Copy the rows ``source[picks[first:][:8]]``, of four columns or more, into a tile from `lane`
    on. Without `picks`, rows come in order and the last repeats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        run = ir.VectorType(context.get_value_type(source.dtype), PATCH_COLUMNS).as_pointer()
        align, shape = source.dtype.bitwidth // 8, context.make_array(source)
        n, p = cgutils.unpack_tuple(builder, shape(context, builder, args[0]).shape)

        def at_most(value: Any, most: Any) -> Any:
            return builder.select(builder.icmp_signed("<", value, most), value, most)

        rows = []
        for i in range(PATCH_ROWS):
            row = builder.add(args[2], p.type(i))
            if picks is types.none:
                row = at_most(row, builder.sub(n, n.type(1)))
            else:
                row = builder.load(_element(context, builder, picks, args[1], row))
            rows.append(_element(context, builder, source, args[0], builder.mul(row, p)))
        step, lanes = p.type(PATCH_COLUMNS), _of(source).count
        with cgutils.for_range_slice(builder, p.type(0), p, step) as (column, _):
            column = at_most(column, builder.sub(p, step))  # the last patch overlaps
            pointers = (builder.bitcast(builder.gep(row, [column]), run) for row in rows)
            patch = [builder.load(pointer, align=align) for pointer in pointers]
            start = builder.add(args[4], builder.mul(column, p.type(lanes)))
            corner = _element(context, builder, tile, args[3], start)
            for j, values in enumerate(_columns_of(builder, patch)):
                element = builder.gep(corner, [p.type(j * lanes)])
                builder.store(values, builder.bitcast(element, values.type.as_pointer()), align)

    return types.void(source, picks, types.intp, tile, types.intp), generate


def _columns_of(builder: Any, patch: list[Any]) -> list[Any]:
    """Its two squares go side by side, and trade single values and then pairs."""

    def shuffled(a: Any, b: Any, lanes: Iterable[int], shift: int = 0) -> Any:
        order = ir.Constant(ir.VectorType(_I32, PATCH_ROWS), [lane + shift for lane in lanes])
        return builder.shuffle_vector(a, b, order)

    singles, pairs = (0, 8, 2, 10, 4, 12, 6, 14), (0, 1, 8, 9, 4, 5, 12, 13)
    rows = [shuffled(patch[i], patch[i + 4], range(8)) for i in range(4)]
    rows = [shuffled(rows[i], rows[i + 1], singles, shift) for i in (0, 2) for shift in (0, 1)]
    return [shuffled(rows[i], rows[i + 2], pairs, shift) for shift in (0, 2) for i in (0, 1)]


def _register_tile(tile: Any, points: Any, picks: Any, lanes: Lanes, subtract: bool) -> Any:
    """Sums down a tile's columns, for each of a tuple of points at once.

    It is written out because LLVM would unroll it, and then spill.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, align = context.get_value_type(lanes), tile.dtype.bitwidth // 8
        (p, _), (_, stride) = (
            cgutils.unpack_tuple(builder, context.make_array(kind)(context, builder, array).shape)
            for kind, array in zip((tile, points), args, strict=False)
        )
        first = _element(context, builder, tile, args[0], p.type(0))
        columns = builder.bitcast(first, vector.as_pointer())
        rows = [
            _element(context, builder, points, args[1], builder.mul(pick, stride))
            for pick in cgutils.unpack_tuple(builder, args[2])
        ]
        before, loop, after = builder.block, *map(builder.append_basic_block, ("tile", "done"))
        builder.branch(loop)
        builder.position_at_end(loop)
        j, *totals = carried = [builder.phi(p.type), *(builder.phi(vector) for _ in rows)]
        column = builder.load(builder.gep(columns, [j]), align=align)
        new = [builder.add(j, p.type(1))]
        for row, total in zip(rows, totals, strict=True):
            value = builder.load(builder.gep(row, [j]))
            value = _spread(context, builder, value, tile.dtype, lanes)
            factors = [builder.fsub(column, value)] * 2 if subtract else [column, value]
            new.append(_call(builder, "fmuladd", [*factors, total]))
        for phi, value in zip(carried, new, strict=True):
            phi.add_incoming(ir.Constant(phi.type, None), before)
            phi.add_incoming(value, loop)
        branch = builder.cbranch(builder.icmp_signed("<", new[0], p), loop, after)
        branch.set_metadata("llvm.loop", _never_unrolled(builder.module))
        builder.position_at_end(after)
        return context.make_tuple(builder, signature.return_type, new[1:])

    if tile.layout != "C" or points.layout != "C":
        raise TypingError("the tile and the points must be C-contiguous")
    indices = types.UniTuple(types.intp, picks.count)
    return types.UniTuple(lanes, picks.count), indices, generate


@intrinsic
def squares_to(_: Any, tile: Any, points: Any, picks: Any) -> Any:
    """The squared distances from a tile's lanes to each of a tuple of points."""
    found, indices, generate = _register_tile(tile, points, picks, _of(tile), subtract=True)
    return found(tile, points, indices), generate


@intrinsic
def products_with(_: Any, tile: Any, points: Any, picks: Any, like: Any) -> Any:
    """Their dot products, in a tile that has only as many lanes as the dtype of `like`."""
    lanes = Lanes(tile.dtype, _of(like).count)
    found, indices, generate = _register_tile(tile, points, picks, lanes, subtract=False)
    return found(tile, points, indices, like), generate


def _never_unrolled(module: Any) -> Any:
    rule = module.add_metadata(["llvm.loop.unroll.disable"])
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = node, rule  # LLVM wants a loop's node to begin with itself
    return node


# Arithmetic.


def _overload(symbol: Any, emit: Callable[[Any, Any, Any, bool], Any], compares: bool) -> None:
    @type_callable(symbol)
    def _type(_: Any) -> Any:
        def result(a: Any, b: Any) -> Any:
            lanes = _first_lanes((a, b))
            if lanes is None or any(isinstance(x, Lanes) and x != lanes for x in (a, b)):
                return None
            return Lanes(types.boolean, lanes.count) if compares else lanes

        return result

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, Lanes, types.Number)
    @lower_builtin(symbol, types.Number, Lanes)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = _all_spread(context, builder, args, signature.args)
        return emit(builder, a, b, isinstance(_first_lanes(signature.args).dtype, types.Float))


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, a, b, real: getattr(builder, f"f{name}" if real else name)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b, real: (builder.fcmp_ordered if real else builder.icmp_signed)(
        sign, a, b
    )


for _symbol, _name in {
    operator.add: "add",
    operator.iadd: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
}.items():
    _overload(_symbol, _instruction(_name), compares=False)

for _symbol, _name in {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.eq: "==",
}.items():
    _overload(_symbol, _comparison(_name), compares=True)


def _lanewise(emit: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, _all_spread(context, builder, args, signature.args))

    return _first_lanes(operands)(*operands), generate


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, v: _call(builder, "sqrt", v), (a,))


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _lanewise(lambda builder, v: _call(builder, "fabs", v), (a,))


@intrinsic
def power(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, v: _call(builder, "pow", v), (a, b))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``."""
    return _lanewise(lambda builder, v: _call(builder, "fmuladd", v), (a, b, c))


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """`b` where `a` is NaN."""
    return _lanewise(lambda builder, v: builder.select(builder.fcmp_ordered("<", *v), *v), (a, b))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """`b` where `a` is NaN."""
    return _lanewise(lambda builder, v: builder.select(builder.fcmp_ordered(">", *v), *v), (a, b))


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *_all_spread(context, builder, args[1:], signature.args[1:]))

    return _first_lanes((a, b))(mask, a, b), generate


def _halved(builder: Any, combine: Callable[..., Any], vector: Any, count: int) -> Any:
    while (half := vector.type.count // 2) >= count:
        parts = [ir.Constant(ir.VectorType(_I32, half), [*range(i, i + half)]) for i in (0, half)]
        vector = combine(builder, *(builder.shuffle_vector(vector, vector, p) for p in parts))
    return vector


def _by_halves(combine: Callable[..., Any]) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.extract_element(_halved(builder, combine, args[0], 1), _I32(0))

        return lanes.dtype(lanes), generate

    return intrinsic(reduce)


lane_sum = _by_halves(ir.IRBuilder.fadd)
lane_min = _by_halves(lambda builder, *v: builder.select(builder.fcmp_ordered("<", *v), *v))
lane_max = _by_halves(lambda builder, *v: builder.select(builder.fcmp_ordered(">", *v), *v))


# A sum over lanes can wait in a slot of a quarter of a vector, which is one register on x86.
FOLDS = 4


def _slot(context: Any, builder: Any, array: Any, args: Any) -> Any:
    count = _of(array).count // FOLDS
    element = _element(context, builder, array, args[0], builder.mul(args[1], args[1].type(count)))
    return builder.bitcast(element, context.get_value_type(Lanes(array.dtype, count)).as_pointer())


@intrinsic
def fold_into(_: Any, array: Any, slot: Any, lanes: Any) -> Any:
    """Add all the lanes to a slot of aligned scratch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _slot(context, builder, array, args)
        folded = _halved(builder, ir.IRBuilder.fadd, args[2], lanes.count // FOLDS)
        builder.store(builder.fadd(builder.load(pointer), folded), pointer)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def drain(_: Any, array: Any, slot: Any) -> Any:
    """The sum in a slot, which is left at zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held = builder.load(pointer := _slot(context, builder, array, args))
        builder.store(ir.Constant(held.type, None), pointer)
        return builder.extract_element(_halved(builder, ir.IRBuilder.fadd, held, 1), _I32(0))

    return array.dtype(array, types.intp), generate


@intrinsic
def root_in(_: Any, array: Any, slot: Any) -> Any:
    """Replace a slot's values with their square roots."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _slot(context, builder, array, args)
        builder.store(_call(builder, "sqrt", [builder.load(pointer)]), pointer)

    return types.void(array, types.intp), generate


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = builder.bitcast(args[0], ir.IntType(mask.count))
        return packed if mask.count == 64 else builder.zext(packed, ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate
