"""Arithmetic, comparisons and choices, lane by lane; a number stands for itself in every lane."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from .vectors import INT, Lanes, call_llvm, convert, indices, intrinsic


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
        values = [convert(context, builder, *pair, kind) for pair in pairs]
        # numba gives a kernel's own flags to each instruction that has none.
        return emit(builder, *values, flags=() if context.fastmath else ("contract",))

    type_callable(function)(lambda _: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(lower)


def _compare(symbol: str, builder: Any, left: Any, right: Any, flags: Any = ()) -> Any:
    return builder.fcmp_ordered(symbol, left, right, flags=flags)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _operator(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _code))
for _name, _code in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _operator(getattr(operator, _name), partial(_compare, _code), compares=True)
_operator(operator.and_, lambda builder, left, right, flags: builder.and_(left, right))


def _unary(name: str) -> Any:
    def typed(_: Any, value: Any) -> Any:
        return value(value), lambda _c, builder, _s, args: call_llvm(
            builder, name, args[0].type, *args
        )

    return intrinsic(typed)


def extreme(builder: Any, symbol: str, value: Any, other: Any) -> Any:
    """Build the lesser, for "<", or the greater, for ">"; where either is NaN, the second."""
    return builder.select(_compare(symbol, builder, value, other), value, other)


def _extreme(symbol: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        other = convert(context, builder, args[1], signature.args[1], signature.return_type)
        return extreme(builder, symbol, args[0], other)

    return intrinsic(lambda _, value, other: (value(value, other), lower))


root, magnitude, floor = _unary("sqrt"), _unary("fabs"), _unary("floor")
lesser, greater = _extreme("<"), _extreme(">")


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane; two numbers give single precision."""
    kind = _first_lanes(chosen, other, Lanes(types.float32, mask.count))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = (convert(context, builder, args[k], signature.args[k], kind) for k in (1, 2))
        return builder.select(args[0], *values)

    return kind(mask, chosen, other), lower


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
