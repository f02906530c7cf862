"""Numba's compiler, made quicker for plain loops. The code that it gives is the same."""

import gc
import operator
from copy import copy
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler, event


class _CollectLater(event.Listener):
    """Pause the garbage collector while one of our kernels compiles: it took a seventh of the time.

    numba compiles under one lock, so these events nest and never interleave.
    """

    def __init__(self) -> None:
        self.paused: list[bool] = []

    def on_start(self, happening: event.Event) -> None:
        ours = str(happening.data["dispatcher"].__module__).startswith("skface.")
        self.paused.append(ours and gc.isenabled())
        if ours:
            gc.disable()

    def on_end(self, happening: event.Event) -> None:
        if self.paused and self.paused.pop():
            gc.enable()


event.register("numba:compile", _CollectLater())


# For what plain loops do not hold: with blocks, closures, array expressions, literals, listings.
_NEEDLESS_PASSES = {
    "AnnotateTypes",
    "FindLiterallyCalls",
    "InlineClosureLikes",
    "LiteralPropagationSubPipelinePass",
    "LiteralUnroll",
    "MakeFunctionToJitFunction",
    "NopythonRewrites",
    "RewriteDynamicRaises",
    "WithLifting",
}


class _Operator(types.Function):
    """An operator that remembers its signatures: numba tries every overload again at each use."""

    def __init__(self, templates: tuple[Any, ...]) -> None:
        super().__init__(templates)
        self.known: dict[tuple[Any, ...], Any] = {}

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        key = tuple(args)
        if key not in self.known:
            self.known[key] = super().get_call_type(context, args, kws)
        return self.known[key]


_operator = cache(_Operator)


@cache
def _remembering(plain: Any) -> Any:
    """Give a twin of numba's typing context, so that other people's functions are left alone."""

    def resolve_value_type(value: Any) -> Any:
        kind = plain.resolve_value_type(value)
        is_operator = getattr(value, "__module__", None) == operator.add.__module__
        return _operator(kind.templates) if is_operator else kind

    def resolve_function_type(kind: Any, args: Any, kws: Any) -> Any:
        known = kind.known.get(tuple(args)) if isinstance(kind, _Operator) else None
        return known or type(plain).resolve_function_type(twin, kind, args, kws)

    twin = copy(plain)
    twin.resolve_value_type, twin.resolve_function_type = resolve_value_type, resolve_function_type
    return twin


class LoopCompiler(compiler.CompilerBase):
    """numba's own pipeline, less the passes and the searches that would only take time."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.typingctx = _remembering(state.typingctx)
        state.targetctx = state.targetctx.subtarget(typing_context=state.typingctx)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        manager.passes = [p for p in manager.passes if p[0].__name__ not in _NEEDLESS_PASSES]
        manager.finalize()
        return [manager]
