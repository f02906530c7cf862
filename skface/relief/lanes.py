"""Short vectors of floats as values in kernels, on any processor.

The compiler vectorises only the innermost loop, which wastes most of a short row and takes long
to compile. With `Lanes` a kernel steps along a row `LANES` pixels at a time, and keeps a filter's
sums in registers. Arithmetic and comparisons work lane by lane, and a number stands for itself in
every lane. `rows` moves vectors to and from arrays.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
# Wide vectors are for loops in which each step would wait on the last.
WIDE = 2 * LANES
INT = ir.IntType(32)
# Callers leave out the first argument, which no type checker would follow.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """The type of ``count`` floats, or of as many results of a comparison."""

    def __init__(self, dtype: types.Type, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


_SINGLES, _WIDE = Lanes(types.float32), Lanes(types.float32, WIDE)


def indices(values: Any) -> ir.Constant:
    """Make a constant vector of whole numbers."""
    return ir.Constant(ir.VectorType(INT, len(values)), list(values))


def repeat(builder: Any, value: Any, count: int) -> Any:
    """Put a number in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, count)(None))


def call_llvm(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    """Call one of LLVM's own functions, whose name ends in the type of its vectors."""
    kind = args[0].type if isinstance(result, ir.VoidType) else result
    signature = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def convert(context: Any, builder: Any, value: Any, source: Any, target: Lanes) -> Any:
    """Make a vector of the target type from a number, or from one of another precision."""
    if not isinstance(source, Lanes):
        return repeat(builder, context.cast(builder, value, source, target.dtype), target.count)
    if source == target:
        return value
    change = builder.fpext if target.dtype == types.float64 else builder.fptrunc
    return change(value, context.get_value_type(target))


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _operator(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Define a binary operator, whose result is of the precision of its first vector."""

    def result(left: Any, right: Any) -> Any:
        kind = _first_lanes(left, right)
        return Lanes(types.boolean, kind.count) if kind and compares else kind

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = _first_lanes(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(convert(context, builder, *pair, kind) for pair in pairs))

    type_callable(function)(lambda _: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(lower)


def _compare(symbol: str, builder: Any, left: Any, right: Any) -> Any:
    return builder.fcmp_ordered(symbol, left, right)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _operator(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _code))
for _name, _code in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _operator(getattr(operator, _name), partial(_compare, _code), compares=True)
_operator(operator.and_, ir.IRBuilder.and_)


def _unary(name: str) -> Any:
    def typed(_: Any, value: Any) -> Any:
        return value(value), lambda _c, builder, _s, args: call_llvm(
            builder, name, args[0].type, *args
        )

    return intrinsic(typed)


def _extreme(symbol: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = convert(context, builder, args[1], signature.args[1], signature.return_type)
        return builder.select(_compare(symbol, builder, args[0], other), args[0], other)

    return intrinsic(lambda _, value, other: (value(value, other), lower))


root, magnitude, floor = _unary("sqrt"), _unary("fabs"), _unary("floor")
# Where either is NaN, these give the second.
lesser, greater = _extreme("<"), _extreme(">")


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane; two numbers give single precision."""
    kind = _first_lanes(chosen, other, Lanes(types.float32, mask.count))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = (convert(context, builder, args[k], signature.args[k], kind) for k in (1, 2))
        return builder.select(args[0], *values)

    return kind(mask, chosen, other), lower


def _converter(kind: Lanes) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return convert(context, builder, args[0], signature.args[0], kind)

    return intrinsic(lambda _, value: (kind(value), lower))


def _counter(kind: Lanes) -> Any:
    def lower(context: Any, *_: Any) -> Any:
        return context.get_value_type(kind)(list(range(kind.count)))

    return intrinsic(lambda _: (kind(), lower))


# Each takes a number or a vector.
singles, doubles, wide = (_converter(kind) for kind in (_SINGLES, Lanes(types.float64), _WIDE))
# These give 0, 1, 2 and so on.
lane_numbers, wide_numbers = _counter(_SINGLES), _counter(_WIDE)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Add up the lanes."""

    def lower(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        part = args[0]
        while (half := part.type.count // 2) > 0:
            halves = (indices(range(start, start + half)) for start in (0, half))
            part = builder.fadd(*(builder.shuffle_vector(part, part, which) for which in halves))
        return builder.extract_element(part, INT(0))

    return value.dtype(value), lower


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """Give a bit for each lane of a comparison; 0 if it holds in none."""
    return types.intp(mask), lambda context, builder, _s, args: builder.zext(
        builder.bitcast(args[0], ir.IntType(mask.count)), context.get_value_type(types.intp)
    )
