"""An approximate posterior."""

from __future__ import annotations

import os
from collections.abc import Callable
from enum import StrEnum, auto
from typing import Any

import numpy as np

from ._arrays import Floats
from ._bayesian import Model, lent_to
from ._display import as_notes, html_table
from ._errors import Shared, number, text, unsigned, whole
from ._options import Common, Device, Precision, lowered
from ._progress import Bar
from ._statistics import Statistic

_MOST_SHOWN = 10


class Guide(StrEnum):
    """The covariance of the normal guide. `automatic` is full rank for up to 128 numbers."""

    automatic = auto()
    mean_field = auto()
    low_rank = auto()
    full_rank = auto()


class FitOptions(Common, total=False):
    """The keywords of `fit`."""

    guide: Guide | str
    rank: int
    max_steps: int
    device: Device | str
    precision: Precision | str


class Fit(Shared):
    """An approximate posterior. A name is one given to `latent`, `record` or `predict`."""

    _instead_of_pickling = "Send its draws, or what to_arviz gives."

    def __init__(self, core: Any, predicted: set[str]) -> None:
        self._core, self._predicted = core, predicted

    def _summary(self, name: str, member: Callable[..., Floats], *arguments: float) -> Any:
        name = text(name, "the name")
        values, shape = member(name, *arguments), self._core.shape(name)
        return values.reshape(shape) if shape else float(values[0])

    def names(self) -> list[str]:
        """In the model's order."""
        return self._core.names()

    def mean(self, name: str) -> Any:
        """Of each element, over 4,000 draws: a float, or an array."""
        return self._summary(name, self._core.mean)

    def deviation(self, name: str) -> Any:
        """The standard deviation, likewise."""
        return self._summary(name, self._core.deviation)

    def quantile(self, name: str, level: float) -> Any:
        """The quantile at a level from 0 to 1, likewise."""
        return self._summary(name, self._core.quantile, number(level, "level"))

    def draws(self, name: str, count: int = 1000, seed: int = 0) -> Floats:
        """One to a row. With one count and seed, those of different names belong together."""
        name = text(name, "the name")
        values = self._core.draws(name, whole(count, "count"), unsigned(seed, "seed"))
        return values.reshape(-1, *self._core.shape(name))

    def write_csv(self, path: str | os.PathLike[str], count: int = 1000, seed: int = 0) -> None:
        """Draws, in CmdStan's form."""
        self._core.write_csv(os.fsencode(path), whole(count, "count"), unsigned(seed, "seed"))

    def to_arviz(self, count: int = 1000, seed: int = 0) -> Any:
        """One chain of draws for ArviZ. What `predict` drew is its `posterior_predictive`."""
        import arviz

        groups: dict[str, Any] = {}
        for name in self.names():
            group = "posterior_predictive" if name in self._predicted else "posterior"
            groups.setdefault(group, {})[name] = self.draws(name, count, seed)[np.newaxis]
        make: Any = arviz.from_dict
        return make(**groups) if arviz.__version__.startswith("0.") else make(groups)

    def converged(self) -> bool:
        """Whether the guide had stopped changing. That says nothing of how well it fits."""
        return self._core.converged()

    def pareto_k(self) -> float:
        """Above 0.7, the guide misses some of the posterior."""
        return self._core.pareto_k()

    def elbo(self) -> Statistic:
        """A lower bound on the log evidence."""
        return Statistic(*self._core.elbo())

    def steps(self) -> int:
        """How many it took."""
        return self._core.steps()

    def warnings(self) -> list[str]:
        """What makes it doubtful."""
        return self._core.warnings()

    def __repr__(self) -> str:
        return self._core.text().rstrip()

    def _repr_html_(self) -> str:
        rows = []
        for name in self.names():
            columns = [self._core.mean(name), self._core.deviation(name)]
            columns += [self._core.quantile(name, level) for level in (0.05, 0.5, 0.95)]
            for k, index in zip(
                range(_MOST_SHOWN), np.ndindex(*self._core.shape(name)), strict=False
            ):
                rows.append(
                    [name + "".join(f"[{i}]" for i in index), *(f"{c[k]:.4g}" for c in columns)]
                )
            if len(columns[0]) > _MOST_SHOWN:
                rows.append([f"and {len(columns[0]) - _MOST_SHOWN} more of {name}"])
        notes = [f"ELBO {self.elbo()}, Pareto k {self.pareto_k():.2f}", *as_notes(self.warnings())]
        return html_table(["mean", "deviation", "5%", "50%", "95%"], rows, notes)


def fit_by(fitter: Any, model: Callable[[Model], None], options: FitOptions) -> Fit:
    predicted: set[str] = set()
    with Bar(options, "samples") as bar:
        return Fit(fitter.fit(lent_to(model, predicted), lowered(options), bar), predicted)
