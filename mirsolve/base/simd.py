"""Eight doubles as one value inside kernels, so that one instruction serves eight bags.

numba cannot vectorise the searches' loops, which are short and nested. LLVM maps this type to whatever vector
registers the processor has. Lanes support + - * / and abs() among themselves; `load` and `store` index a
C-contiguous array as if it were flat, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from mirsolve.base.arrays import Floats

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _define(returns: Any, *takes: Any, target: Any = None) -> Callable[[Any], Any]:
    """Register `emit(builder, *values)` as a kernel function. Arrays arrive as pointers to their data."""

    def register(emit: Any) -> Any:
        class Typing(AbstractTemplate):
            key = target or emit

            def generic(self, given: Any, keywords: Any) -> Any:
                fits = len(given) == len(takes) and all(map(isinstance, given, takes))
                return returns(*map(types.unliteral, given)) if fits else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if returns is types.none else emitted

        infer_global(Typing.key, types.Function(Typing))
        lower_builtin(Typing.key, *takes)(lower)
        return emit

    return register


def _call(builder: Any, name: str, returns: Any, *values: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, values, **flags)


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


@_define(_lanes, types.Array, types.Integer)
def load(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(_address(builder, array, index), align=8)


@_define(types.none, types.Array, types.Integer, _LanesType)
def store(builder: Any, array: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, array, index), align=8)


@_define(_lanes, types.Float)
def splat(builder: Any, number: Any) -> Any:
    """The number in every lane."""
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_define(_lanes, _LanesType, _LanesType, _LanesType)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return _call(builder, "fmuladd", _VECTOR, left, right, addend)


@_define(_lanes, _LanesType, _LanesType, _LanesType, _LanesType)
def if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@_define(_lanes, _LanesType, _LanesType)
def lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_define(_lanes, _LanesType, _LanesType)
def greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_define(_lanes, _LanesType)
def root(builder: Any, value: Any) -> Any:
    return _call(builder, "sqrt", _VECTOR, value)


@_define(types.float64, _LanesType)
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _call(builder, "vector.reduce.fadd", ir.DoubleType(), ir.DoubleType()(-0.0), value, fastmath=("reassoc",))


@_define(types.float64, _LanesType)
def largest(builder: Any, value: Any) -> Any:
    """The largest lane. None may be NaN."""
    return _call(builder, "vector.reduce.fmax", ir.DoubleType(), value, fastmath=("nnan",))


_define(_lanes, _LanesType, target=abs)(lambda builder, value: _call(builder, "fabs", _VECTOR, value))
for _operator, _emit in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _define(_lanes, _LanesType, _LanesType, target=_operator)(_emit)


def aligned(size: int) -> Floats:
    """Memory that starts on a cache line, so that no lane value straddles two."""
    memory = np.zeros(size + LANES)
    return memory[-memory.ctypes.data // 8 % LANES :][:size]
