"""Operations that can jump. `compile` allows for each one, or refuses the model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core, _handles
from ._handles import Handle, Traceable, as_int, bounded, bounds_of, lower, real, vector
from ._math import elementwise
from ._operators import are_whole
from ._operators import elementwise as on_elements
from ._values import Array, Bool, Int, Operand, Real, Scalar, wrap

floor = elementwise("floor", "The greatest whole number that is at most x, as a Real.")
straight_through = elementwise(
    "straight_through", "A relaxed draw, rounded, with the relaxed gradient. That is biased."
)


def _choose(traced: Callable[..., Handle], holds: Handle, a: Handle, b: Handle) -> Handle:
    def between(*arms: Handle) -> Handle:
        sizes = [h.size() for h in arms if isinstance(h, _core.Vector)]
        if sizes:
            arms = tuple(
                _core.filled(sizes[0], h) if isinstance(h, _core.Real) else h for h in arms
            )
        return traced(holds, *arms)

    return on_elements(between, a, b)


def select(condition: Bool | bool, a: Operand, b: Operand) -> Any:
    """`a` where the condition holds, otherwise `b`. The other arm raises no error.

    Two plain numbers give a Real. For an Int, write `Int(a)`.
    """
    holds, x, y = _handles.condition(condition, "the condition"), lower(a, "a"), lower(b, "b")
    if isinstance(x, _core.Bool) and isinstance(y, _core.Bool):
        return wrap(_core.select(holds, x, y))
    if not are_whole(x, y) or not (isinstance(a, Traceable) or isinstance(b, Traceable)):
        return wrap(_choose(_core.select, holds, x, y))
    x, y = as_int(x), as_int(y)
    ends = bounds_of(x) + bounds_of(y)
    return wrap(bounded(_core.select(holds, x, y), min(ends), max(ends)))


def select_continuous(condition: Bool, a: Operand, b: Operand) -> Any:
    """`select`, with your promise that the arms are equal where the condition changes."""
    holds = _handles.condition(condition, "the condition")
    return wrap(_choose(_core.select_continuous, holds, lower(a, "a"), lower(b, "b")))


def to_int(x: Scalar) -> Int:
    """Rounds towards zero. A result that does not fit in 32 bits is an error."""
    return wrap(_core.to_int(real(x, "x")))


def search_sorted(ascending: Array, x: Scalar) -> Int:
    """How many of the ascending elements are at most `x`."""
    elements = vector(ascending, "ascending")
    return wrap(bounded(_core.search_sorted(elements, real(x, "x")), 0, elements.size()))


def smooth_step(x: Scalar, width: Scalar) -> Real:
    """sigmoid(x / width), a stand-in for a step. It changes the model, and so is biased."""
    return wrap(_core.smooth_step(real(x, "x"), real(width, "width")))
