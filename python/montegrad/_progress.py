"""tqdm's bar, for a call that has lasted a second."""

from __future__ import annotations

import importlib.util
import sys
import time
from collections.abc import Mapping
from typing import Any

_DELAY = 1.0


class Bar:
    """It counts "samples" or "steps". By default it shows on a terminal or in a notebook."""

    __slots__ = ("_bar", "_is_wanted", "_started", "_total", "_unit")

    def __init__(self, options: Mapping[str, Any], unit: str, total: float | None = None) -> None:
        self._is_wanted = options.get("show_progress")
        self._unit, self._total = unit, total
        self._bar: Any = None
        self._started = time.monotonic()

    def __enter__(self) -> Bar:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(self, samples: int, steps: int) -> None:
        done = steps if self._unit == "steps" else samples
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._is_wanted is not False and time.monotonic() - self._started > _DELAY:
            self._open(done)

    def _open(self, done: int) -> None:
        if importlib.util.find_spec("tqdm") is None:
            self._is_wanted = False
            return
        from tqdm.auto import tqdm

        self._bar = tqdm(
            total=self._total,
            initial=done,
            unit=f" {self._unit}",
            unit_scale=self._unit == "samples",
            leave=False,
            disable=False if self._is_wanted or _is_in_notebook() else None,
        )


def _is_in_notebook() -> bool:

    return "ipykernel" in sys.modules
