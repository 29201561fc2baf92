"""Monte Carlo means, with their errors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from . import _core
from ._arrays import Floats
from ._display import html_table, with_error
from ._errors import fail, number

_MOST_SHOWN = 16


def _refuse_numbers(*_: object, **__: object) -> NoReturn:
    fail("a statistic was used as a number, but it has an error too. Take its .mean.")


class Interval(NamedTuple):
    """A confidence interval."""

    low: float
    high: float

    def contains(self, x: float) -> bool:
        """Whether x is in it, ends included."""
        return self.low <= x <= self.high


@dataclass(frozen=True, slots=True)
class Statistic:
    """A mean. Its error comes from independent batches, and is NaN with 8 samples or fewer."""

    mean: float
    std_error: float
    degrees_of_freedom: float

    def interval(self, level: float = 0.95) -> Interval:
        """Student's confidence interval."""
        return Interval(*_core.interval(*astuple(self), number(level, "level")))

    def __str__(self) -> str:
        return f"{self.mean:.6g} +- {self.std_error:.2g}"

    def __format__(self, specification: str) -> str:
        return (
            f"{self.mean:{specification}} +- {self.std_error:.2g}" if specification else str(self)
        )

    __float__ = __array__ = _refuse_numbers


class Statistics:
    """An array of them. Its fields are read-only arrays, and indexing it gives a `Statistic`."""

    def __init__(self, fields: Floats) -> None:
        self._fields = fields

    __array__ = _refuse_numbers

    @property
    def mean(self) -> Floats:
        """Of each element."""
        return self._fields[..., 0]

    @property
    def std_error(self) -> Floats:
        """Of each element."""
        return self._fields[..., 1]

    @property
    def degrees_of_freedom(self) -> Floats:
        """Of each element's error."""
        return self._fields[..., 2]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of each field."""
        return self._fields.shape[:-1]

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The low ends of Student's confidence intervals, and the high ones."""
        ends = np.array([Statistic(*row).interval(level) for row in self._fields.reshape(-1, 3)])
        return ends[:, 0].reshape(self.shape), ends[:, 1].reshape(self.shape)

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, key: Any) -> Any:
        return shaped(
            np.stack([self.mean[key], self.std_error[key], self.degrees_of_freedom[key]], -1)
        )

    def __iter__(self) -> Iterator[Any]:
        return map(shaped, self._fields)

    def _rows(self) -> list[list[str]]:
        shown = zip(range(_MOST_SHOWN), np.ndindex(self.shape), strict=False)
        rows = [with_error(str(list(index)), self._fields[index].tolist()) for _, index in shown]
        rest = self.mean.size - len(rows)
        return [*rows, [f"and {rest} more"]] if rest else rows

    def __repr__(self) -> str:
        rows = [["", "mean", "std error"], *self._rows()]
        return "\n".join(f"{row[0]:8}" + "".join(f"{x:>13}" for x in row[1:]) for row in rows)

    def _repr_html_(self) -> str:
        return html_table(["mean", "std error"], self._rows())


def shaped(fields: Floats, shape: tuple[int, ...] | None = None) -> Any:
    if shape is not None:
        fields = fields.reshape(*shape, 3)
    return Statistic(*fields.tolist()) if fields.ndim == 1 else Statistics(fields)
