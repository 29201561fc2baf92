"""Turns what users write into the exact types that the compiled half takes."""

import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core
from ._arrays import floats
from ._errors import fail

Handle = Any
"""A `_core.Real`, `Int`, `Bool`, `Vector` or `Matrix`."""

_INT_LIMIT = 2**31


class Traceable:
    """A traced value, or an input, which becomes one in a model."""

    _holds_booleans = False

    def _traced(self) -> Handle:
        raise NotImplementedError


def lower(x: Any, name: str = "an operand") -> Handle:
    if isinstance(x, Traceable):
        return x._traced()
    if isinstance(x, bool | np.bool_):
        return _core.Bool(bool(x))
    if isinstance(x, numbers.Integral) and -_INT_LIMIT <= int(x) < _INT_LIMIT:
        return bounded(_core.Int(int(x)), int(x), int(x))
    if isinstance(x, numbers.Real):
        return _core.Real(float(x))
    if isinstance(x, Iterator):
        return lower(list(x), name)
    if getattr(x, "requires_grad", False):
        fail(
            f"{name} is a tensor that wants a gradient, but here it would be a constant. Use a "
            "Param in its place, and pass the tensor to expectation; or detach it."
        )
    if holds_traced(x):
        return _packed([lower(element, name) for element in x], name)
    if x is None or (not hasattr(x, "__len__") and not hasattr(x, "__dlpack__")):
        fail(f"{name} is {x!r:.60}; it must be a number, an array or a traced value.")
    array = floats(x, name)
    if array.ndim > 2:
        fail(f"{name} has shape {array.shape}; it may have two dimensions at most. Reshape it.")
    if array.ndim == 0:
        return _core.Real(float(array))
    elements = _core.constants(array)
    return elements if array.ndim == 1 else _core.in_rows(*array.shape, elements)


def holds_traced(x: Any) -> bool:
    return isinstance(x, list | tuple) and any(
        isinstance(element, Traceable) or holds_traced(element) for element in x
    )


def _packed(parts: list[Handle], name: str) -> Handle:
    shapes = {shape_of(part) for part in parts}
    if shapes == {()}:
        return _core.pack([as_real(part) for part in parts])
    if len(shapes) > 1 or isinstance(parts[0], _core.Matrix):
        fail(f"{name} has parts of shapes {sorted(shapes)}; they must be numbers, or equal rows.")
    return _core.in_rows(len(parts), parts[0].size(), joined(parts))


def joined(vectors: list[Handle]) -> Handle:
    half = len(vectors) // 2
    return _core.concat(joined(vectors[:half]), joined(vectors[half:])) if half else vectors[0]


def shape_of(h: Handle) -> tuple[int, ...]:
    if isinstance(h, _core.Matrix):
        return h.rows(), h.cols()
    return (h.size(),) if isinstance(h, _core.Vector) else ()


def fits(low: float, high: float) -> bool:
    return low >= -_INT_LIMIT and high < _INT_LIMIT


def bounded(h: Handle, low: float, high: float) -> Handle:
    """Notes the range of an Int, which spares Python's rules for negative ones their cost."""
    if fits(low, high):
        h.bounds = low, high
    return h


def bounds_of(h: Handle) -> tuple[float, float]:
    return getattr(h, "bounds", (-math.inf, math.inf))


def as_int(h: Handle) -> Handle:
    if isinstance(h, _core.Bool):
        return bounded(_core.select(h, _core.Int(1), _core.Int(0)), 0, 1)
    return h


def as_real(h: Handle) -> Handle:
    """Leaves a Vector or a Matrix as it is."""
    if isinstance(h, _core.Bool):
        return _core.select(h, _core.Real(1.0), _core.Real(0.0))
    if isinstance(h, _core.Int):
        low, high = bounds_of(h)
        return _core.Real(float(low) if low == high else h)
    return h


def _of_kind(h: Handle, kind: type, name: str, remedy: str = "") -> Handle:
    if not isinstance(h, kind):
        shape = f" of shape {shape_of(h)}" if shape_of(h) else ""
        fail(
            f"{name} is a {type(h).__name__}{shape}; it must be a {kind.__name__}. {remedy}".strip()
        )
    return h


def real(x: Any, name: str) -> Handle:
    remedy = "Index it, or reduce it with mg.sum. For normal draws of a vector, use DiagonalNormal."
    return _of_kind(as_real(lower(x, name)), _core.Real, name, remedy)


def integer(x: Any, name: str) -> Handle:
    return _of_kind(as_int(lower(x, name)), _core.Int, name, "Use mg.to_int.")


def condition(x: Any, name: str) -> Handle:
    return _of_kind(lower(x, name), _core.Bool, name, "Compare it with something.")


def vector(x: Any, name: str) -> Handle:
    return _of_kind(lower(x, name), _core.Vector, name)


def matrix(x: Any, name: str) -> Handle:
    return _of_kind(lower(x, name), _core.Matrix, name)


def real_or_vector(x: Any, name: str) -> Handle:
    h = as_real(lower(x, name))
    return _core.elements(h) if isinstance(h, _core.Matrix) else h
