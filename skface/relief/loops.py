"""Loops and indices for kernels, without the cases that make Python's own slow to compile."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model, type_callable

from .lanes import intrinsic


def steps(*bounds: int) -> range:
    """Count as ``range`` does, but upwards only."""
    return range(*bounds)


class _Steps(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("Steps", types.intp)


@register_model(_Steps)
class _StepsModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Steps) -> None:
        at = types.EphemeralPointer(types.intp)
        super().__init__(manager, kind, [("at", at), ("stop", types.intp), ("step", types.intp)])


type_callable(steps)(lambda _: lambda start, stop=None, step=None: _Steps())


@lower_builtin(steps, types.VarArg(types.Integer))
def _start(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    given = [
        context.cast(builder, *pair, types.intp) for pair in zip(args, signature.args, strict=True)
    ]
    zero, one = given[0].type(0), given[0].type(1)
    start, stop, step = [zero, *given, one] if len(given) == 1 else [*given, one][:3]
    # Callers step by whole vectors already, and unrolling would only take time to compile.
    builder.function.attributes.add("optsize")
    at = cgutils.alloca_once_value(builder, start)
    return cgutils.make_anonymous_struct(builder, [at, stop, step])


@lower_builtin("iternext", _Steps)
@iternext_impl(RefType.BORROWED)
def _advance(_c: Any, builder: Any, _s: Any, args: Any, result: Any) -> None:
    pointer, stop, step = (builder.extract_value(args[0], k) for k in range(3))
    at = builder.load(pointer)
    result.set_valid(builder.icmp_signed("<", at, stop))
    result.yield_(at)
    builder.store(builder.add(at, step, flags=["nsw"]), pointer)


@intrinsic
def clamp(_: Any, at: Any, size: Any) -> Any:
    """Hold a whole number between 0 and ``size - 1``."""

    def lower(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        zero, last = args[0].type(0), builder.sub(args[1], args[1].type(1))
        held = builder.select(builder.icmp_signed("<", args[0], last), args[0], last)
        return builder.select(builder.icmp_signed(">", held, zero), held, zero)

    return types.intp(types.intp, types.intp), lower


@intrinsic
def split(_: Any, at: Any, size: Any) -> Any:
    """Do ``divmod`` for an index, which is not negative, and a size above 0."""
    result = types.UniTuple(types.intp, 2)

    def lower(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        return context.make_tuple(builder, result, [builder.udiv(*args), builder.urem(*args)])

    return result(types.intp, types.intp), lower
