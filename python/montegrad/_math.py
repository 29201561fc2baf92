"""Functions of traced values. They work on each element, unless they return one number."""

from __future__ import annotations

from typing import Any, Protocol, overload

from . import _core, _operators
from ._errors import fail
from ._handles import as_real, joined, lower, real, real_or_vector, vector
from ._values import Array, Bool, Int, Matrix, Operand, Real, Scalar, Vector, wrap


class Elementwise(Protocol):
    @overload
    def __call__(self, x: Matrix, /) -> Matrix: ...
    @overload
    def __call__(self, x: Vector, /) -> Vector: ...
    @overload
    def __call__(self, x: float | Real | Int | Bool, /) -> Real: ...
    @overload
    def __call__(self, x: Operand, /) -> Any: ...


def elementwise(name: str, doc: str) -> Elementwise:
    traced = getattr(_core, name)

    def apply(x: Operand, /) -> Any:
        return wrap(_operators.elementwise(traced, lower(x, f"the argument of {name}")))

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = doc
    return apply


exp = elementwise("exp", "e to the power x.")
expm1 = elementwise("expm1", "exp(x) - 1, which is accurate near 0.")
log = elementwise("log", "The natural logarithm.")
log1p = elementwise("log1p", "log(1 + x), which is accurate near 0.")
sqrt = elementwise("sqrt", "The square root.")
square = elementwise("square", "x times x.")
sin = elementwise("sin", "The sine of an angle in radians.")
cos = elementwise("cos", "The cosine of an angle in radians.")
tanh = elementwise("tanh", "The hyperbolic tangent.")
sigmoid = elementwise("sigmoid", "1 / (1 + exp(-x)).")
softplus = elementwise("softplus", "log(1 + exp(x)), without overflow.")
erf = elementwise("erf", "The error function.")
erfc = elementwise("erfc", "1 - erf(x), which is accurate in the tail.")
lgamma = elementwise("lgamma", "The logarithm of the gamma function.")
digamma = elementwise("digamma", "The derivative of lgamma.")
normal_quantile = elementwise("normal_quantile", "The inverse of the standard normal CDF.")
stop_gradient = elementwise(
    "stop_gradient", "The same value, with no gradient. Scored draws are still credited through it."
)


def abs(x: Operand) -> Any:
    """The size of x. At 0 its derivative is from -1 to 1."""
    return wrap(_operators.absolute(lower(x, "the argument of abs")))


def pow(base: Operand, exponent: Operand) -> Any:
    """`base ** exponent`, as a Real."""
    return wrap(_operators.power(as_real(lower(base, "base")), lower(exponent, "exponent")))


def _all_of(x: Array, name: str) -> Any:
    elements = real_or_vector(x, f"the argument of {name}")
    if isinstance(elements, _core.Real):
        fail(f"{name} was given one number; it needs a Vector or a Matrix.")
    return elements


def min(a: Operand, b: Operand | None = None) -> Any:
    """The lesser of the two in each element or, without `b`, the least element of `a`."""
    return wrap(
        _core.min(_all_of(a, "min")) if b is None else _operators.minimum(lower(a), lower(b))
    )


def max(a: Operand, b: Operand | None = None) -> Any:
    """The greater of the two in each element or, without `b`, the greatest element of `a`."""
    return wrap(
        _core.max(_all_of(a, "max")) if b is None else _operators.maximum(lower(a), lower(b))
    )


def total(x: Array) -> Real:
    return wrap(_core.sum(_all_of(x, "sum")))


def logsumexp(x: Array) -> Real:
    """log(sum(exp(x))), without overflow."""
    return wrap(_core.logsumexp(_all_of(x, "logsumexp")))


def dot(a: Array, b: Array) -> Real:
    """`a @ b`, for two vectors."""
    return wrap(_core.dot(vector(a, "a"), vector(b, "b")))


def matvec(m: Array, x: Array) -> Vector:
    """`m @ x`, for a matrix and a vector."""
    return Matrix(m) @ Vector(x)


def log_softmax(x: Array) -> Vector:
    """x - logsumexp(x)."""
    return wrap(_core.log_softmax(vector(x, "x")))


def softmax(x: Array) -> Vector:
    """exp(x), divided by its sum."""
    return wrap(_core.softmax(vector(x, "x")))


def cumsum(x: Array) -> Vector:
    """Element i is the sum of elements 0 to i."""
    return wrap(_core.cumsum(vector(x, "x")))


def concat(first: Operand, *others: Operand) -> Vector:
    """The elements of all these vectors and numbers, in order."""
    given = first if isinstance(first, list | tuple) and not others else (first, *others)
    parts = [as_real(lower(part)) for part in given]
    packed = [_core.pack([h]) if isinstance(h, _core.Real) else h for h in parts]
    return wrap(joined([vector(wrap(h), "a part") for h in packed]))


def interpolate(knots: Array, values: Array, x: Scalar) -> Real:
    """Piecewise linear through (knots[i], values[i]), and flat beyond. The knots must ascend."""
    return wrap(_core.interpolate(vector(knots, "knots"), vector(values, "values"), real(x, "x")))
