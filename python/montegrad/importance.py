"""Importance sampling."""

from __future__ import annotations

from typing import Any, Unpack

from . import _core
from ._options import DrawOptions
from ._sampling import Distribution, Law, draw_options

__all__ = ["sample"]


def sample(target: Distribution, proposal: Distribution, **options: Unpack[DrawOptions]) -> Any:
    """A draw from `proposal` that stands for one from `target`: what follows it is reweighted."""
    law = Law(proposal, "the proposal")
    return law.as_value(
        _core.importance_sample(Law(target, "the target"), law, draw_options(options))
    )
