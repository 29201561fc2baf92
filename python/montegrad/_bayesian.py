"""What a Bayesian model is written with."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any

from . import _core
from ._errors import fail, function, text, whole
from ._handles import Handle, as_real, lower, real, shape_of
from ._loops import Minibatch, indexed
from ._sampling import Distribution, Joint, Law, Support, sample
from ._values import Int, Operand, Scalar, wrap

_RANKS = {"Real": 0, "Int": 0, "Vector": 1, "Matrix": 2}


class Flat:
    """A prior whose log density is 0 on its support. Its bounds may be other latents."""

    def __init__(self, support: Support | None = None) -> None:
        self._support = Support() if support is None else support

    @staticmethod
    def above(low: Scalar) -> Flat:
        """On the numbers above `low`."""
        return Flat(Support(low=low))

    @staticmethod
    def below(high: Scalar) -> Flat:
        """On the numbers below `high`."""
        return Flat(Support(high=high))

    @staticmethod
    def between(low: Scalar, high: Scalar) -> Flat:
        """On an interval."""
        return Flat(Support(low, high))

    @staticmethod
    def ordered(low: Scalar = -math.inf) -> Flat:
        """For a latent with a size, which ascends from above `low`."""
        return Flat(Support(low=low, joint=Joint.ordered))

    @staticmethod
    def simplex() -> Flat:
        """For a latent with a size, which is positive and sums to 1."""
        return Flat(Support(0, 1, joint=Joint.simplex))

    def support(self) -> Support:
        """Where it lies."""
        return self._support

    def log_prob(self, x: Any) -> float:
        """Always 0."""
        return 0.0


def _ignored(result: object, _name: str) -> None:
    if result is not None:
        fail("the body returned a value, which would be lost. Pass it to add_log_prob.")


class Model:
    """Collects a model's latents and the terms of its log density. `fit` passes one in."""

    def __init__(self, core: Any, predicted: set[str]) -> None:
        self._borrowed, self._predicted = core, predicted
        self._thread = threading.get_ident()

    @property
    def _core(self) -> Any:
        if self._borrowed is None or self._thread != threading.get_ident():
            fail("a vi.Model was used outside the call that got it. Use it there, on that thread.")
        return self._borrowed

    def latent(self, name: str, prior: Distribution, size: int | None = None) -> Any:
        """An unknown with this prior, or a Vector of `size` of them. An Int is summed out."""
        law, name = Law(prior, "the prior"), text(name, "the name")
        kind = law.kind()
        if size is not None and not _RANKS[kind]:
            return wrap(self._core.latents(name, law, whole(size, "size")))
        if size is not None and size != law.event_size():
            fail(f"{name} has size {size}, and its prior {law.event_size()}. Leave the size out.")
        return law.as_value(getattr(self._core, f"latent_{kind}")(name, law))

    def observe(self, distribution: Distribution, x: Operand) -> None:
        """Adds the log density of x or, for a distribution of its elements or rows, of each."""
        law = Law(distribution)
        self._observe(law, _RANKS[law.kind()], as_real(lower(x, "the observation")))

    def _observe(self, law: Law, rank: int, x: Handle) -> None:
        if len(shape_of(x)) <= rank:
            self._core.add_log_prob(law.log_prob(x))
        else:
            self._core.for_each(shape_of(x)[0], lambda i: self._observe(law, rank, _core.at(x, i)))

    def add_log_prob(self, term: Scalar) -> None:
        """Adds any term to the log density."""
        self._core.add_log_prob(real(term, "the term"))

    def for_each(self, rows: int | Minibatch, body: Callable[[Int], None]) -> None:
        """A loop that stays a loop. With a Minibatch, the search for a start takes only that."""
        count = rows._rows if isinstance(rows, Minibatch) else whole(rows, "the count")
        over = rows._core if isinstance(rows, Minibatch) else count
        self._core.for_each(over, indexed(body, count, _ignored))

    def sum_out(self, prior: Distribution, body: Callable[[Int], None]) -> None:
        """Sums over every outcome k of a discrete unknown. `body(k)` adds the terms that need k."""
        law = Law(prior, "the prior")
        self._core.sum_out(law, indexed(body, law.plain_support().outcomes, _ignored))

    def record(self, name: str, value: Operand) -> None:
        """Gives the Fit a function of the latents."""
        self._core.record(text(name, "the name"), as_real(lower(value, "the value")))

    def predict(self, name: str, distribution: Distribution) -> None:
        """Records a fresh draw for each draw of the latents."""
        self.record(name, sample(distribution))
        self._predicted.add(name)


def lent_to(model: Callable[[Model], None], predicted: set[str]) -> Callable[[Any], None]:
    def run(core: Any) -> None:
        lent = Model(core, predicted)
        try:
            _ignored(function(model, "the model")(lent), "")
        finally:
            lent._borrowed = None

    return run
