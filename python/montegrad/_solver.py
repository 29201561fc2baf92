"""Optimisation on fixed noise, for a few parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Unpack, overload

from . import _core
from ._arrays import Floats
from ._display import as_notes, html_table, with_error
from ._errors import Shared
from ._estimate import Estimate
from ._inputs import Param, core_of
from ._options import Common, lowered
from ._program import Program, Runnable
from ._progress import Bar
from ._statistics import Statistic, Statistics, shaped
from ._training import FOR_TRAINING, Objective, as_source


class SolverOptions(Common, total=False):
    """The keywords of `Solver`. It adds samples until it meets `std_error` or `relative_error`."""

    params: Iterable[Param[Any]]
    std_error: float
    relative_error: float
    min_samples: int
    max_samples: int
    max_iterations: int
    on_step: Callable[[int, Estimate], bool | None]


class Solution(Shared):
    """Where a search ended."""

    _instead_of_pickling = "Send the results of its param."

    def __init__(self, core: Any) -> None:
        self._core = core

    def converged(self) -> bool:
        """Whether it is a strict local optimum. If not, the first warning says why."""
        return self._core.converged()

    @overload
    def param(self, fitted: Param[float]) -> Statistic: ...
    @overload
    def param(self, fitted: Param[Floats]) -> Statistics: ...
    def param(self, fitted: Param[Any]) -> Any:
        """The fitted value, and the error that sampling left in it."""
        return shaped(self._core.param(core_of(fitted)), fitted.shape)

    def estimate(self) -> Estimate:
        """The last run, at the fitted values."""
        return Estimate(self._core.estimate())

    def steps(self) -> int:
        """How many it took."""
        return self._core.steps()

    def warnings(self) -> list[str]:
        """Its own, and then those of the last run."""
        return self._core.warnings()

    def __repr__(self) -> str:
        return self._core.text().rstrip()

    def _repr_html_(self) -> str:
        end = f"{'converged' if self.converged() else 'not converged'} after {self.steps()} steps"
        rows = (with_error(*row) for row in self._core.table())
        return html_table(["fitted", "std error"], rows, [end, *as_notes(self.warnings())])


class Solver:
    """A quasi-Newton search within the parameters' bounds. It needs no learning rate."""

    def __init__(self, objective: Runnable | Objective, **options: Unpack[SolverOptions]) -> None:
        self._options, self._borrowed = options, lowered(options, FOR_TRAINING)
        if isinstance(objective, Program):
            self._core = objective._core.solver(self._borrowed)
        else:
            is_program = isinstance(objective, Runnable)
            self._source = as_source(objective.estimate if is_program else objective)  # type: ignore
            self._core = _core.solver(self._source, self._borrowed)

    def _solve(self, maximizes: bool) -> Solution:
        with Bar(self._options, "samples") as bar:
            return Solution(self._core.solve(maximizes, bar))

    def minimize(self) -> Solution:
        """Leaves the parameters at the best point found or, if it fails, as they were."""
        return self._solve(False)

    def maximize(self) -> Solution:
        """The same, uphill."""
        return self._solve(True)
