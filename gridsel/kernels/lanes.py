"""A number for each of 32 cells, held in vector registers.

Inside a kernel, `get(a, i, j)` is a float if `a` has two axes, and a `Lanes` value if it has a third, of
length `WIDTH`. Arithmetic mixes the two freely. So one source serves cells that share their predictors (work
arrays without the lane axis) and cells that each have their own (work arrays with it), and neither depends on
what the loop vectoriser can prove about aliasing. LLVM splits the vectors to suit the processor.

The docstrings of the public functions are all that a reader of the kernels needs. Each `@intrinsic` first works
out the type of its result, and its inner `lower` then writes the processor's instructions.
"""

import operator
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

WIDTH = 32
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT32 = ir.IntType(32)
_FLOAT_BYTES = 8
_CACHE_LINE_BYTES = 64


def lane_array(*shape: int) -> np.ndarray:
    """An unfilled array with a lane axis, aligned so that no vector straddles two cache lines."""
    size = WIDTH * prod(shape)
    memory = np.empty(size + _CACHE_LINE_BYTES // _FLOAT_BYTES)
    address = memory.__array_interface__["data"][0]
    bytes_to_next_line = -address % _CACHE_LINE_BYTES
    start = bytes_to_next_line // _FLOAT_BYTES
    return memory[start : start + size].reshape(*shape, WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")

    def unify(self, context: Any, other: Any) -> Any:
        """Let a sum start as `0.0` and become lanes."""
        return self if isinstance(other, types.Float) else None


_LANES = Lanes()


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@lower_cast(types.Float, Lanes)
@lower_cast(types.Integer, Lanes)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """A number, repeated in every lane."""
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, source, types.float64), _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


def _cast(context: Any, builder: Any, values: Any, kinds: Any, target: Any) -> list[Any]:
    return [context.cast(builder, value, kind, target) for value, kind in zip(values, kinds, strict=True)]


def _define(function: Any, instruction: str) -> None:
    """Let an arithmetic operator take lanes on either side."""

    @type_callable(function)
    def typer(context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    @lower_builtin(function, types.Number, Lanes)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _cast(context, builder, args, signature.args, _LANES)
        return getattr(builder, instruction)(*operands, flags=("contract",))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, index_kinds: Any) -> Any:
    """Where `array[index]` is in memory: a float, or all its lanes if the index leaves one axis over."""
    position = _cast(context, builder, index, index_kinds, types.intp)
    has_lanes = kind.ndim > len(position)
    if has_lanes:
        position.append(context.get_constant(types.intp, 0))
    fields = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, fields, position)
    return builder.bitcast(pointer, _VECTOR.as_pointer()) if has_lanes else pointer


def _float_or_lanes(*kinds: Any) -> Any:
    return _LANES if _LANES in kinds else types.float64


def _call_llvm(builder: Any, name: str, value: Any) -> Any:
    """Apply one of LLVM's own functions to a float or to lanes."""
    suffix = f"v{WIDTH}f64" if value.type == _VECTOR else "f64"
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}"), [value])


@intrinsic
def get(typing: Any, array: Any, *index: Any) -> Any:
    """`array[index]`, from a C-ordered float64 array. Indices may not be negative."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        position = cgutils.unpack_tuple(builder, args[1])
        return builder.load(_address(context, builder, array, args[0], position, index), align=_FLOAT_BYTES)

    if array.layout != "C" or array.dtype != types.float64:
        return None  # no match, so Numba raises a typing error
    result = _LANES if array.ndim > len(index) else types.float64
    return result(array, types.StarArgTuple.from_types(index)), lower


@intrinsic
def put(typing: Any, value: Any, array: Any, *index: Any) -> Any:
    """`array[index] = value`. An array without the lane axis takes the first lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = context.cast(builder, args[0], value, _LANES)
        if array.ndim == len(index):
            stored = builder.extract_element(stored, _INT32(0))
        position = cgutils.unpack_tuple(builder, args[2])
        builder.store(stored, _address(context, builder, array, args[1], position, index), align=_FLOAT_BYTES)

    if array.layout != "C" or array.dtype != types.float64:
        return None
    return types.none(value, array, types.StarArgTuple.from_types(index)), lower


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane. NaN is never less."""
    result = _float_or_lanes(left, right, then, otherwise)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = _cast(context, builder, args, signature.args, result)
        is_less = builder.fcmp_ordered("<", *values[:2])
        return builder.select(is_less, *values[2:])

    return result(left, right, then, otherwise), lower


@intrinsic
def if_finite(typing: Any, value: Any, then: Any, otherwise: Any) -> Any:
    """`then if np.isfinite(value) else otherwise`, lane by lane."""
    result = _float_or_lanes(value, then, otherwise)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tested, *choices = _cast(context, builder, args, signature.args, result)
        infinity = context.cast(builder, ir.DoubleType()(np.inf), types.float64, result)
        is_finite = builder.fcmp_ordered("<", _call_llvm(builder, "fabs", tested), infinity)
        return builder.select(is_finite, *choices)

    return result(value, then, otherwise), lower


@intrinsic
def at_least(typing: Any, value: Any, floor: Any) -> Any:
    """`floor if value < floor else value`, lane by lane. A value that is NaN stays so."""
    result = _float_or_lanes(value, floor)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tested, least = _cast(context, builder, args, signature.args, result)
        return builder.select(builder.fcmp_ordered("<", tested, least), least, tested)

    return result(value, floor), lower


@intrinsic
def bits_less(typing: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i says whether `left < right` in lane i."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.fcmp_ordered("<", *_cast(context, builder, args, signature.args, _LANES))
        return builder.zext(builder.bitcast(less, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(left, right), lower


@intrinsic
def largest(typing: Any, values: Any, bits: Any) -> Any:
    """The index of the largest of the lanes whose bits are set. At least one must be."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(WIDTH)
        allowed = builder.trunc(args[1], word)
        chosen = builder.bitcast(allowed, ir.VectorType(ir.IntType(1), WIDTH))
        top = builder.select(chosen, args[0], _VECTOR([float("-inf")] * WIDTH))
        # Keep the larger of the two halves, lane by lane, until one lane remains.
        half = WIDTH // 2
        while half:
            halves = [ir.VectorType(_INT32, half)(list(range(start, start + half))) for start in (0, half)]
            low, high = (builder.shuffle_vector(top, top, lanes) for lanes in halves)
            top = builder.select(builder.fcmp_ordered("<", low, high), high, low)
            half //= 2
        # The answer is the first allowed lane that reaches that maximum.
        top = builder.shuffle_vector(top, top, ir.VectorType(_INT32, WIDTH)(None))
        hits = builder.and_(builder.bitcast(builder.fcmp_unordered(">=", args[0], top), word), allowed)
        return builder.zext(builder.cttz(hits, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(values, types.int64), lower


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    """How many bits of an integer are set, which for a mask is the model's size."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def root(typing: Any, value: Any) -> Any:
    """The square root of a float or of lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call_llvm(builder, "sqrt", args[0])

    return value(value), lower
