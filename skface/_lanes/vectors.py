"""The vector type, and what an operation on it is built from."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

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


SINGLES, _WIDE = Lanes(types.float32), Lanes(types.float32, WIDE)


def indices(values: Any) -> ir.Constant:
    """Make a constant vector of whole numbers."""
    return ir.Constant(ir.VectorType(INT, len(values)), list(values))


def repeat(builder: Any, value: Any, count: int) -> Any:
    """Put a number in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, count)(None))


def call_llvm(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    """Call one of LLVM's own functions, whose name ends in its result's type or else its first."""
    kind = args[0].type if isinstance(result, ir.VoidType) else result
    signature = ir.FunctionType(result, [arg.type for arg in args])
    is_vector = isinstance(kind, ir.VectorType)
    name = f"llvm.{name}." + (f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else "p0")
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def convert(context: Any, builder: Any, value: Any, source: Any, target: Lanes) -> Any:
    """Make a vector of the target type from a number, or from one of another precision."""
    if not isinstance(source, Lanes):
        return repeat(builder, context.cast(builder, value, source, target.dtype), target.count)
    if source == target:
        return value
    change = builder.fpext if target.dtype == types.float64 else builder.fptrunc
    return change(value, context.get_value_type(target))


def _converter(kind: Lanes) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return convert(context, builder, args[0], signature.args[0], kind)

    return intrinsic(lambda _, value: (kind(value), lower))


def _counter(kind: Lanes) -> Any:
    def lower(context: Any, *_: Any) -> Any:
        return context.get_value_type(kind)(list(range(kind.count)))

    return intrinsic(lambda _: (kind(), lower))


# Each takes a number or a vector.
singles, doubles, wide = (_converter(kind) for kind in (SINGLES, Lanes(types.float64), _WIDE))
# These give 0, 1, 2 and so on.
lane_numbers, wide_numbers = _counter(SINGLES), _counter(_WIDE)
