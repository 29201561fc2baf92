"""The objective, and results beside it."""

from __future__ import annotations

from . import _core
from ._errors import Shared, text
from ._handles import real, real_or_vector
from ._values import Operand, Scalar


def add_cost(cost: Scalar) -> None:
    """Adds a term to the objective. Inside a loop it is added at each step."""
    _core.add_cost(real(cost, "the cost"))


def add_control(value: Scalar, mean: Scalar) -> None:
    """Names a control variate, whose expectation is `mean`. Call it outside loops."""
    _core.add_control(real(value, "value"), real(mean, "mean"))


class Output(Shared):
    """Names a result of a model, for `Estimate.output`. With `value_only` it has no gradient."""

    def __init__(self, name: str, *, value_only: bool = False) -> None:
        self._core = _core.Output(text(name, "the name"), bool(value_only))

    def name(self) -> str:
        """What tables call it."""
        return self._core.name()

    def record(self, value: Operand) -> None:
        """Call it once in a model, outside loops. A matrix is recorded row after row."""
        self._core.record(real_or_vector(value, "the value"))

    def __repr__(self) -> str:
        return f"Output({self.name()!r})"
