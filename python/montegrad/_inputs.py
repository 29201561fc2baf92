"""Values that a program reads on every run, so that changing them compiles nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, overload

import numpy as np

from . import _core
from ._arrays import Floats, floats, is_boolean
from ._errors import fail, instance, listed, number, text
from ._handles import Handle
from ._values import Indexed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

T = TypeVar("T")
Ends = Sequence[float | None]


class Bounds(NamedTuple):
    """The open interval that a parameter's values lie in. Optimisers stay inside it."""

    low: float = -math.inf
    high: float = math.inf

    @staticmethod
    def positive() -> Bounds:
        """Above 0."""
        return Bounds(0)


class Input(Indexed, Generic[T]):
    """A `Param` or a `Data`. In a model it is a Real, a Vector or a Matrix, as its shape says."""

    _core: Any

    def _take(self, name: str, value: Any) -> Floats:
        self._name = text(name, "the name")
        array = floats(value, name)
        if array.ndim > 2:
            fail(f"{name} has shape {array.shape}; it may have two dimensions at most. Reshape it.")
        self._shape: tuple[int, ...] = array.shape
        return array

    def _traced(self) -> Handle:
        return self._core.traced()

    def _require_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self._shape:
            fail(
                f"{self._name} was given shape {shape}; it must have {self._shape}. An input keeps "
                "its shape: make a new one, and compile again, to change it."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """As NumPy would give it. It never changes."""
        return self._shape

    def name(self) -> str:
        """What tables and messages call it."""
        return self._name

    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    def get(self) -> T:
        """A copy of its values: a float, or an array. Any thread may call it."""
        values = self._core.get()
        return values.reshape(self._shape) if self._shape else values

    def set(self, value: ArrayLike) -> None:
        """Copies in new values. If it refuses one, or their shape, nothing changes."""
        array = floats(value, self._name)
        self._require_shape(array.shape)
        self._core.set(array)

    # Outside a model, `in` and `index` must be able to find an input in a list.
    def __eq__(self, other: object) -> Any:  # type: ignore[override]
        return Indexed.__eq__(self, other) if _core.is_tracing() else self is other  # type: ignore

    def __ne__(self, other: object) -> Any:  # type: ignore[override]
        return Indexed.__ne__(self, other) if _core.is_tracing() else self is not other  # type: ignore

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        if _core.is_tracing():
            return f"<{type(self).__name__} {self._name!r} of shape {self._shape}>"
        values = np.array2string(np.asarray(self.get()), separator=", ", threshold=16)
        return f"{type(self).__name__}({self._name!r}, {values})"


class Param(Input[T]):
    """An input that is differentiated: a number, or an array of one or two dimensions."""

    @overload
    def __init__(self: Param[float], name: str, value: float, bounds: Ends = ...) -> None: ...
    @overload
    def __init__(self: Param[Floats], name: str, value: ArrayLike, bounds: Ends = ...) -> None: ...
    def __init__(self, name: str, value: Any, bounds: Ends = (None, None)) -> None:
        if not isinstance(bounds, tuple | list) or len(bounds) != 2:
            fail(f"the bounds of {name} are {bounds!r:.40}; they must be a pair, such as (0, 1).")
        ends = (none if end is None else end for end, none in zip(bounds, Bounds(), strict=True))
        self._bounds = Bounds(*(number(end, f"a bound of {name}") for end in ends))
        array = self._take(name, value)
        self._core = _core.param(self._name, array, *self._bounds)

    def __reduce__(self) -> tuple[Any, ...]:
        return Param, (self._name, self.get(), self._bounds)


class Data(Input[T]):
    """An input that is not differentiated: a number, a list, an array, a column or a tensor."""

    @overload
    def __init__(self: Data[float], name: str, value: float) -> None: ...
    @overload
    def __init__(self: Data[Floats], name: str, value: ArrayLike) -> None: ...
    def __init__(self, name: str, value: Any) -> None:
        array = self._take(name, value)
        self._holds_booleans = is_boolean(value)
        self._core = _core.data(self._name, array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Data, (self._name, np.asarray(self.get(), bool if self._holds_booleans else float))


def core_of(value: object, name: str = "the parameter") -> Any:
    return instance(value, Input, name)._core


def cores_of(values: object, name: str) -> list[Any]:
    return [core_of(value, f"an element of {name}") for value in listed(values, Input, name)]
