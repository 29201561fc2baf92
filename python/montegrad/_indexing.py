"""What goes between square brackets."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from . import _core
from ._arrays import floats, is_boolean
from ._errors import fail
from ._handles import Handle, Traceable, as_real, bounded, bounds_of, holds_traced, lower, shape_of
from ._operators import add, multiply

Picker = Callable[[Handle], Handle]

_WHOLE = _core.Rule("an index", "a whole number", "Round it with mg.floor.", False)


def element(h: Handle, key: Any) -> Handle:
    shape = shape_of(h)
    keys = key if isinstance(key, tuple) else (key,)
    if any(k is None or k is ... for k in keys):
        fail("an index is None or `...`. Use reshape, or mg.linalg.outer.")
    if not 1 <= len(keys) <= len(shape):
        fail(f"a value of shape {shape} was given {len(keys)} indices. Check its shape.")
    if len(keys) == 1:
        return _along_first(h, keys[0])
    rows, columns = (_picked(k, size) for k, size in zip(keys, shape, strict=True))
    if rows[0] is None:
        return _along_first(_along_first(h, keys[0]), keys[1])
    if not any(isinstance(k, slice) for k in keys) and columns[0] is not None:
        fail("both indices are vectors. Use mg.tabulate for pairs of them, or index twice.")
    if columns[0] is None:
        return _core.tabulate(rows[0], lambda i: _core.at(_core.at(h, rows[1](i)), columns[1](i)))
    return _core.linalg.tabulate(
        rows[0], columns[0], lambda i, j: _core.at(_core.at(h, rows[1](i)), columns[1](j))
    )


def _along_first(h: Handle, key: Any) -> Handle:
    size, *rest = shape_of(h)
    count, pick = _picked(key, size)
    if count is None:
        return _core.at(h, pick(None))
    if isinstance(key, slice) and (span := range(size)[key]).step == 1:
        if not rest:
            return _core.slice(h, _core.Int(span.start), count)
        rows = _core.slice(_core.elements(h), _core.Int(span.start * rest[0]), count * rest[0])
        return _core.in_rows(count, rest[0], rows)
    gather = _core.linalg.stack if rest else _core.tabulate
    return gather(count, lambda i: _core.at(h, pick(i)))


def _picked(key: Any, size: int) -> tuple[int | None, Picker]:
    """How many it picks, or None for a single one, and the index of each."""
    if isinstance(key, slice):
        if not all(isinstance(end, Integral | None) for end in (key.start, key.stop, key.step)):
            fail("a slice's ends must be plain integers. From a traced one, use x.slice(i, count).")
        span = range(size)[key]
        if not span:
            fail(f"a slice of {size} elements is empty; a Vector has at least one. Check its ends.")
        return len(span), lambda i: add(lower(span.start), multiply(lower(span.step), i))
    if _is_mask(key):
        fail(
            "an index is a Boolean mask; shapes are fixed. Use np.flatnonzero of it, or mg.select."
        )
    index = lower(_from_end(key, size), "an index")
    if isinstance(index, _core.Matrix | _core.Bool):
        fail(f"an index is a {type(index).__name__}; it must be whole numbers, or a slice.")
    if not isinstance(index, _core.Vector):
        return None, lambda _: position(index, size)
    return index.size(), lambda i: position(_core.at(index, i), size)


def _from_end(key: Any, size: int) -> Any:
    """Plain integers, in whatever holds them, with the negative ones counted from the end."""
    if isinstance(key, Traceable) or holds_traced(key) or not hasattr(key, "__len__"):
        return key
    array = floats(key, "an index")
    return (
        array if hasattr(key, "index") and not isinstance(key, list) else array + size * (array < 0)
    )


def _is_mask(key: Any) -> bool:
    if isinstance(key, Traceable):
        return key._holds_booleans
    if holds_traced(key):
        return all(isinstance(lower(k), _core.Bool) for k in key)
    return is_boolean(key)


def position(index: Handle, size: int) -> Handle:
    """A negative Int counts from the end. A negative datum does not: pandas marks a gap with -1."""
    if isinstance(index, _core.Real):
        whole = _core.to_int(index)
        return _core.require(whole, _core.equal(as_real(whole), index), index, _WHOLE)
    low, high = bounds_of(index)
    if low >= 0 or high < -size:
        return index
    from_end = add(index, lower(size))
    if high < 0:
        return from_end
    return _core.select(_core.less(index, _core.Int(0)), from_end, index)


def counter(i: Handle, count: int) -> Handle:
    """The index of a loop, or an outcome of a draw."""
    return bounded(i, 0, max(count - 1, 1))
