"""Python's and NumPy's rules for operators, in terms of the library's."""

import itertools
import operator
from collections.abc import Callable
from typing import Any

from . import _core
from ._errors import fail
from ._handles import Handle, as_int, as_real, bounded, bounds_of, fits, lower, shape_of

Binary = Callable[[Handle, Handle], Handle]

_FITS = _core.Rule("an Int", "within 32 bits", "Make one operand a float, as in 1.0 * i.", False)


def are_whole(*operands: Handle) -> bool:
    return all(isinstance(h, _core.Int | _core.Bool) for h in operands)


def elementwise(function: Callable[..., Handle], *operands: Handle) -> Handle:
    """Applies a function of Reals and Vectors. Beside a Matrix, a Vector stands for every row."""
    shapes = [shape_of(h) for h in operands]
    shape = max(shapes, key=len)
    if any(other != shape[len(shape) - len(other) :] for other in shapes):
        fail(f"the operands have shapes {' and '.join(map(str, shapes))}; they must match.")
    if len(shape) < 2:
        return function(*map(as_real, operands))

    def flat(h: Handle) -> Handle:
        if isinstance(h, _core.Vector):
            h = _core.linalg.outer(_core.filled(shape[0], _core.Real(1.0)), h)
        return _core.elements(h) if isinstance(h, _core.Matrix) else as_real(h)

    return _core.in_rows(*shape, function(*map(flat, operands)))


def _reach(h: Handle) -> float:
    return max(map(abs, bounds_of(h)))


def _unless_overflowing(traced: Binary, a: Handle, b: Handle) -> Handle:
    """Python's integers never wrap, so a run fails where an Int would."""
    if traced is not _core.multiply and (min(_reach(a), _reach(b)) < 2**12):
        return traced(a, b)  # a counter's step, which is not worth a check in every loop
    size = traced(as_real(a), as_real(b))
    factor, other = sorted((a, b), key=_reach)
    low, high = bounds_of(factor)
    if traced is _core.multiply and low == high and abs(low) > 1:
        # The compiler drops these where it knows the other's range.
        limit = (2**31 - 1) // int(abs(low)) + 1
        product = _core.require(traced(a, b), _core.less(other, _core.Int(limit)), size, _FITS)
        return _core.require(product, _core.less(_core.Int(-limit), other), size, _FITS)
    return _core.require(
        traced(a, b), _core.less(_core.abs(size), _core.Real(2.0**31 - 256)), size, _FITS
    )


def arithmetic(traced: Binary, plain: Callable[[float, float], float]) -> Binary:
    """For a function of Ints too, whose extremes are at the ends of their ranges."""

    def apply(a: Handle, b: Handle) -> Handle:
        if not are_whole(a, b):
            return elementwise(traced, a, b)
        a, b = as_int(a), as_int(b)
        if not (hasattr(a, "bounds") and hasattr(b, "bounds")):
            return _unless_overflowing(traced, a, b)
        ends = list(itertools.starmap(plain, itertools.product(a.bounds, b.bounds)))
        if not fits(min(ends), max(ends)):
            return _unless_overflowing(traced, a, b)
        return bounded(traced(a, b), min(ends), max(ends))

    return apply


add = arithmetic(_core.add, operator.add)
subtract = arithmetic(_core.subtract, operator.sub)
multiply = arithmetic(_core.multiply, operator.mul)
minimum = arithmetic(_core.min, min)
maximum = arithmetic(_core.max, max)


def divide(a: Handle, b: Handle) -> Handle:
    return elementwise(_core.divide, a, b)


def negative(a: Handle) -> Handle:
    return subtract(lower(0), a) if are_whole(a) else elementwise(_core.negative, a)


def absolute(a: Handle) -> Handle:
    if not are_whole(a):
        return elementwise(_core.abs, a)
    a = as_int(a)
    return bounded(_core.abs(a), 0, _reach(a))


def _truncates_upwards(a: Handle, b: Handle, rest: Handle) -> Handle | None:
    """Where C++ and Python differ on `a / b`, or None if they never do."""
    if bounds_of(a)[0] >= 0 and bounds_of(b)[0] >= 0:
        return None
    zero = _core.Int(0)
    if bounds_of(b)[0] >= 0:
        return _core.less(rest, zero)
    return _core.select(_core.less(b, zero), _core.greater(rest, zero), _core.less(rest, zero))


def floor_divide(a: Handle, b: Handle) -> Handle:
    if not are_whole(a, b):
        return elementwise(_core.floor, divide(a, b))
    a, b = as_int(a), as_int(b)
    quotient = _core.divide(a, b)
    differs = _truncates_upwards(a, b, _core.remainder(a, b))
    if differs is None:
        return bounded(quotient, 0, bounds_of(a)[1])
    return _core.subtract(quotient, as_int(differs))


def remainder(a: Handle, b: Handle) -> Handle:
    if not are_whole(a, b):
        return subtract(a, multiply(b, floor_divide(a, b)))
    a, b = as_int(a), as_int(b)
    rest = _core.remainder(a, b)
    if (differs := _truncates_upwards(a, b, rest)) is not None:
        rest = _core.select(differs, _core.add(rest, b), rest)
    low, high = bounds_of(b)
    return bounded(rest, 0, high - 1) if low > 0 and high > 1 else rest


def power(a: Handle, b: Handle) -> Handle:
    low, high = bounds_of(b)
    if low == high >= 0 and are_whole(a):
        half = power(a, lower(int(low) // 2)) if low else lower(1)
        return multiply(multiply(half, half), a if low % 2 else lower(1))
    return elementwise(_core.square, a) if low == high == 2 else elementwise(_core.pow, a, b)


def matmul(a: Handle, b: Handle) -> Handle:
    left, right = shape_of(a), shape_of(b)
    if not left or not right or left[-1] != right[0]:
        fail(
            f"@ got shapes {left} and {right}; the inner sizes must be equal. For a number, use *."
        )
    if len(right) == 1:
        return _core.dot(a, b) if len(left) == 1 else _core.matvec(a, b)
    return (
        _core.linalg.matmul(a, b) if len(left) == 2 else _core.matvec(_core.linalg.transpose(b), a)
    )


def _comparison(traced: Binary) -> Binary:
    def apply(a: Handle, b: Handle) -> Handle:
        if shape_of(a) or shape_of(b):
            fail(
                "a whole Vector or Matrix was compared; a condition is about one number. Use "
                "mg.max, or mg.tabulate(len(v), lambda i: mg.select(v[i] > 0, a, b))."
            )
        return traced(*map(as_int if are_whole(a, b) else as_real, (a, b)))

    return apply


def _logic(traced: Callable[..., Handle]) -> Callable[..., Handle]:
    def apply(*operands: Handle) -> Handle:
        if not all(isinstance(h, _core.Bool) for h in operands):
            fail(
                "&, |, ^ or ~ was given a number; they are for conditions, such as flag > 0. They "
                "bind tightly, so write (a < b) & (c < d) with its brackets."
            )
        return traced(*operands)

    return apply


BY_UFUNC: dict[str, Any] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": divide,
    "floor_divide": floor_divide,
    "remainder": remainder,
    "power": power,
    "matmul": matmul,
    "bitwise_and": _logic(_core.logical_and),
    "bitwise_or": _logic(_core.logical_or),
    "bitwise_xor": _logic(lambda a, b: _core.select(a, _core.logical_not(b), b)),
} | {
    name: _comparison(getattr(_core, name))
    for name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
}
"""Each binary operator, by the name under which NumPy passes it on from its own side."""

invert = _logic(_core.logical_not)
