"""Refusals that name the caller's line, and checks of plain arguments."""

import numbers
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from . import _core

T = TypeVar("T")


def fail(message: str) -> NoReturn:
    raise _core.Error(f"{_core.here()}: {message}") from None


def described(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


def instance(value: object, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        fail(f"{name} is {described(value)}; it must be of type {kind.__name__}.")
    return value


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
        fail(f"{name} is {value}; it must be a whole number from {max(low, 0)} to {high}.")
    return int(given)


def unsigned(value: Any, name: str) -> int:
    return whole(value, name, 0, 2**64 - 1)


def text(value: object, name: str) -> str:
    return instance(value, str, name).encode(errors="replace").decode()
