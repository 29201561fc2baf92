"""Loops that stay loops in the kernel. A body is traced once, and its draws are fresh each step."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, overload

from . import _core
from ._errors import fail, function, whole
from ._handles import Handle, Traceable, as_int, as_real, condition, integer, lower, real, shape_of
from ._indexing import counter
from ._math import total
from ._values import Array, Bool, Int, Real, Scalar, Vector, wrap

_MOST_WATCHED = 100


def _outer_variables(body: Any) -> dict[str, object]:
    """The names that a function can see, and what each of those holds, one level down."""
    code = getattr(body, "__code__", None)
    found = {"self": getattr(body, "__self__", body)}
    if code is not None:
        found |= {
            name: body.__globals__[name] for name in code.co_names if name in body.__globals__
        }
        for name, cell in zip(code.co_freevars, body.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it has no value yet
                found[name] = cell.cell_contents
    for name, value in list(found.items()):
        if isinstance(value, dict | list) and len(value) <= _MOST_WATCHED:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            found |= {f"{name}[{key!r}]": x for key, x in items}
        elif not isinstance(value, Traceable | ModuleType | type):
            found |= {f"{name}.{key}": x for key, x in getattr(value, "__dict__", {}).items()}
    return found


def call_body(body: Callable[..., Any], *arguments: Any) -> Any:
    """Warns of `x += ...` or `self.x += ...`, which would happen once and not at every step."""
    before = _outer_variables(function(body, "the loop's body"))
    result = body(*arguments)
    after = _outer_variables(body)
    for name in (name for name, value in before.items() if after.get(name) is not value):
        _core.warn_unless(
            _core.Bool(False),
            f"this loop's body updates {name} from outside it, but a body is traced once, so the "
            "update happens once and not at every step. Carry the variable in the state of fold.",
        )
    return result


def indexed(
    body: Callable[[Int], Any], count: int, to_handle: Callable[[Any, str], Handle] = real
) -> Callable[[Handle], Handle]:
    return lambda i: to_handle(call_body(body, wrap(counter(i, count))), "what the body returned")


def _leaves(state: Any, like: Any) -> list[Any]:
    if isinstance(like, dict):
        if isinstance(state, dict) and state.keys() == like.keys():
            return [leaf for key in like for leaf in _leaves(state[key], like[key])]
    elif not isinstance(like, tuple):
        return [state]
    elif isinstance(state, tuple) and len(state) == len(like):
        return [leaf for pair in zip(state, like, strict=True) for leaf in _leaves(*pair)]
    fail(f"the body returned {state!r:.80}; it must have the form of the state, {like!r:.80}.")


def _rebuilt(like: Any, handles: Iterator[Handle]) -> Any:
    if isinstance(like, dict):
        return {key: _rebuilt(part, handles) for key, part in like.items()}
    if isinstance(like, tuple):
        return getattr(like, "_make", tuple)([_rebuilt(part, handles) for part in like])
    return wrap(next(handles))


def _next_like(value: Any, old: Handle) -> Handle:
    new = lower(value, "what the body returned")
    new = {_core.Real: as_real, _core.Int: as_int}.get(type(old), lambda h: h)(new)
    if type(new) is not type(old) or shape_of(new) != shape_of(old):
        hint = " To carry a Real, start from 0.0 and not 0." if isinstance(old, _core.Int) else ""
        fail(f"a step turns {wrap(old)} into {wrap(new)}; the state keeps its types.{hint}")
    return new


def _fold(steps: int, first: Any, body: Any, done: Any) -> Any:
    count = whole(steps, "the number of steps")
    start = [lower(leaf, "the first state") for leaf in _leaves(first, first)]

    def step(i: Handle, state: list[Handle]) -> list[Handle]:
        result = call_body(body, wrap(counter(i, count)), _rebuilt(first, iter(state)))
        return list(map(_next_like, _leaves(result, first), start))

    def is_done(state: list[Handle]) -> Handle:
        return condition(done(_rebuilt(first, iter(state))), "what done returned")

    return _rebuilt(first, iter(_core.fold(count, start, step, is_done if done else None)))


def fold(steps: int, first: Any, body: Callable[[Int, Any], Any]) -> Any:
    """Runs `state = body(i, state)` for i from 0 to steps - 1, and returns the last state.

    The state is a value, or tuples and dictionaries of values. It keeps its types and shapes, so
    start a Real from 0.0, and an Int from 0.
    """
    return _fold(steps, first, body, None)


def fold_until(
    max_steps: int, first: Any, done: Callable[[Any], Bool], body: Callable[[Int, Any], Any]
) -> Any:
    """`fold` that ends once `done(state)` holds, which is tested before every step."""
    return _fold(max_steps, first, body, function(done, "done"))


@overload
def sum(x: Array | Iterator[Scalar], /) -> Real: ...
@overload
def sum(count: int, body: Callable[[Int], Scalar], /) -> Real: ...
def sum(x: Any, body: Callable[[Int], Scalar] | None = None, /) -> Real:
    """`sum(x)` adds up the elements. `sum(count, body)` is body(0) + ... + body(count - 1)."""
    if body is None:
        return total(x)
    if not callable(body):
        fail("sum's second argument must be a loop's body. Along an axis, write x.sum(axis).")
    count = whole(x, "the count")
    return wrap(_core.sum(count, indexed(body, count)))


def tabulate(size: int, body: Callable[[Int], Scalar]) -> Vector:
    """The vector body(0), ..., body(size - 1)."""
    size = whole(size, "the size")
    return wrap(_core.tabulate(size, indexed(body, size)))


class Minibatch:
    """`size` different rows out of `rows`, fresh in each training step. Make it in a model."""

    def __init__(self, rows: int, size: int) -> None:
        self._rows = whole(rows, "rows")
        self._core = _core.Minibatch(self._rows, whole(size, "size"))

    def size(self) -> int:
        """How many rows it has."""
        return self._core.size()

    def scale(self) -> float:
        """rows / size"""
        return self._core.scale()

    def row(self, k: Int | int) -> Int:
        """The number of its row `k`."""
        return wrap(counter(self._core.row(integer(k, "k")), self._rows))

    def sum(self, body: Callable[[Int], Scalar]) -> Real:
        """An unbiased estimate of body(0) + ... + body(rows - 1)."""
        return wrap(self._core.sum(indexed(body, self._rows)))
