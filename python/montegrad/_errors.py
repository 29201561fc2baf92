"""Refusals that name the caller's line, and checks of plain arguments."""

import numbers
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self, TypeVar, cast

from . import _core

T = TypeVar("T")


class Shared:
    """What lives in the compiled half: a copy is the same object, and it cannot be pickled."""

    __slots__ = ()
    _instead_of_pickling = "Make it in the process that needs it."

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        fail(f"a {type(self).__name__} cannot be pickled. {self._instead_of_pickling}")


def fail(message: str) -> NoReturn:
    raise _core.Error(f"{_core.here()}: {message}") from None


def described(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


def instance(value: object, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        fail(f"{name} is {described(value)}; it must be of type {kind.__name__}.")
    return value


def listed(values: Any, kind: type, name: str) -> list[Any]:
    """One of the kind stands for a list of it."""
    if not isinstance(values, Iterable | kind):
        fail(f"{name} is {described(values)}; it must be a list of {kind.__name__}s.")
    return [values] if isinstance(values, kind) else list(cast(Any, values))


def function(value: T, name: str) -> T:
    if not isinstance(value, Callable):  # type: ignore[arg-type]
        fail(f"{name} is {described(value)}; it must be a function. Pass one, and do not call it.")
    return value


def number(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real):
        fail(f"{name} is {described(value)}; it must be a plain number.")
    return float(value)


def whole(value: Any, name: str, low: int = -(2**31), high: int = 2**31 - 1) -> int:
    if not isinstance(value, numbers.Real):
        fail(
            f"{name} is {described(value)}; it must be a plain whole number, known before the run."
        )
    given: Any = value
    if not low <= given <= high or given % 1 != 0:
        least = 0 if low == -(2**31) else low  # the library says more of a negative count
        fail(f"{name} is {value}; it must be a whole number from {least} to {high}.")
    return int(given)


def unsigned(value: Any, name: str) -> int:
    return whole(value, name, 0, 2**64 - 1)


def text(value: object, name: str) -> str:
    return instance(value, str, name).encode(errors="replace").decode()
