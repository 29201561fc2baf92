"""Data as people hold it, turned into doubles."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ._errors import fail

Floats = npt.NDArray[np.float64]


def floats(value: Any, name: str) -> Floats:
    """A row-major array, with no missing value."""
    array = _as_array(value, name)
    if array.dtype.kind in "OSUT":
        _require_numbers(np.array(value, dtype=object), name)
    elif not np.can_cast(array.dtype, np.longdouble):
        fail(f"{name} holds {array.dtype}; it must hold real numbers. Convert it first.")
    array = np.asarray(array, np.float64, order="C")
    missing = np.isnan(array)
    if type(value) is not np.ndarray and isinstance(value, np.ndarray):
        missing |= np.ma.getmaskarray(value)
    if missing.any():
        _refuse_missing(name, np.argwhere(missing)[0])
    return array


def is_boolean(value: Any) -> bool:
    array = _as_array(value, "an array")
    if array.dtype.kind == "O":
        return all(isinstance(x, bool | np.bool_) for x in array.flat)
    return array.dtype.kind == "b"


def _as_array(value: Any, name: str) -> npt.NDArray[Any]:
    if hasattr(value, "detach"):  # PyTorch exports no tensor that has a gradient
        value = value.detach().cpu().resolve_conj().resolve_neg()
        value = value.double() if value.is_floating_point() else value
    # CuPy has __array__, but only to refuse.
    if hasattr(value, "__dlpack__") and (
        not hasattr(value, "__array__") or type(value).__module__.startswith("cupy")
    ):
        return np.from_dlpack(value, device="cpu")
    try:
        return np.asarray(value)
    except ValueError:
        _require_even_rows(value, name)
        raise


def _require_even_rows(rows: Sequence[Any], name: str) -> None:
    shapes = [_as_array(row, f"{name}[{i}]").shape for i, row in enumerate(rows)]
    for i, shape in enumerate(shapes):
        if shape != shapes[0]:
            fail(f"row {i} of {name} has shape {shape}; it must match row 0, of {shapes[0]}.")


def _require_numbers(array: npt.NDArray[Any], name: str) -> None:
    for index, x in np.ndenumerate(array):
        if x is None or type(x).__name__ in ("NAType", "NaTType"):
            _refuse_missing(name, index)
        is_complex = isinstance(x, numbers.Complex) and not isinstance(x, numbers.Real)
        if is_complex or not isinstance(x, numbers.Number | np.bool_):
            fail(f"{_element(name, index)} is {x!r:.40}; it must be a number. Convert it first.")


def _refuse_missing(name: str, index: Any) -> None:
    row = f", in row {index[0]}," if len(index) else ""
    fail(
        f"{_element(name, index)}{row} is missing or NaN; it must be a number. "
        "Fill in or drop missing values first."
    )


def _element(name: str, index: Any) -> str:
    return name + "".join(f"[{i}]" for i in index)
