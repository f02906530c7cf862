"""Loops for kernels, without the cases that make Python's own slow to compile."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model, type_callable

from .vectors import LANES


def compact() -> None:
    """Keep LLVM from unrolling and vectorising the calling kernel, which then compiles sooner.

    For kernels that are written in lanes, do little arithmetic, or only call others.
    """


type_callable(compact)(lambda _: lambda: types.none)


@lower_builtin(compact)
def _compact(context: Any, builder: Any, *_: Any) -> Any:
    builder.function.attributes.add("optsize")
    # Lanes that do not fit a narrow processor's registers must not straddle cache lines either.
    builder.function.attributes.alignstack = 4 * LANES
    return context.get_dummy_value()


def upto(*bounds: Any) -> range:
    """Count as ``range`` does, but upwards only; without a sign if the stop has none."""
    return range(*bounds)


def steps(*bounds: Any) -> range:
    """Count as `upto` does, and make the calling kernel `compact`."""
    return range(*bounds)


class _Count(types.SimpleIteratorType):
    def __init__(self, index: types.Integer) -> None:
        super().__init__(f"Count({index})", index)


@register_model(_Count)
class _CountModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Count) -> None:
        at = types.EphemeralPointer(types.intp)
        super().__init__(manager, kind, [("at", at), ("stop", types.intp), ("step", types.intp)])


type_callable(steps)(lambda _: lambda start, stop=None, step=None: _Count(types.intp))


@type_callable(upto)
def _type_count(_: Any) -> Any:
    return lambda start, stop=None, step=None: _Count(
        types.uintp if (stop or start) == types.uint64 else types.intp
    )


@lower_builtin(upto, types.VarArg(types.Integer))
def _start(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    given = [
        context.cast(builder, *pair, types.intp) for pair in zip(args, signature.args, strict=True)
    ]
    zero, one = given[0].type(0), given[0].type(1)
    start, stop, step = [zero, *given, one] if len(given) == 1 else [*given, one][:3]
    at = cgutils.alloca_once_value(builder, start)
    return cgutils.make_anonymous_struct(builder, [at, stop, step])


@lower_builtin(steps, types.VarArg(types.Integer))
def _start_compact(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    _compact(context, builder)
    return _start(context, builder, signature, args)


@lower_builtin("iternext", _Count)
@iternext_impl(RefType.BORROWED)
def _advance(_c: Any, builder: Any, _s: Any, args: Any, result: Any) -> None:
    pointer, stop, step = (builder.extract_value(args[0], k) for k in range(3))
    at = builder.load(pointer)
    result.set_valid(builder.icmp_signed("<", at, stop))
    result.yield_(at)
    builder.store(builder.add(at, step, flags=["nsw"]), pointer)
