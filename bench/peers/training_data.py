"""The data and starting parameters of the training workloads, as bench/training.cpp makes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]

SAMPLES = {
    "logistic": (1, 8),
    "poisson": (64,),
    "hierarchy": (1, 8),
    "autoencoder": (128,),
    "policy_network": (16, 256),
}
LATENTS = 20
STATE, STEPS = 8, 200


def hashed(stream: int, k: NDArray[Any]) -> NDArray[np.float64]:
    h = k.astype(np.uint32) + np.uint32(stream * 0x9E3779B9 % 2**32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        h = (h ^ (h >> shift)) * np.uint32(factor)
    return (h ^ (h >> 16)) / 2**31 - 1


def table(stream: int, rows: int, columns: int) -> NDArray[np.float64]:
    return hashed(stream, np.arange(rows * columns)).reshape(rows, columns)


def guide(size: int) -> Arrays:
    return [np.zeros(size), np.full(size, -2.0)]


def network(*shapes: tuple[int, int]) -> Arrays:
    """Each layer's weights, with a row for each input, and its bias."""
    params: Arrays = []
    for number, (inputs, outputs) in enumerate(shapes):
        params += [table(10 + number, outputs, inputs).T / np.sqrt(inputs), np.zeros(outputs)]
    return params


def in_float64(name: str) -> tuple[Arrays, Arrays]:
    if name == "hierarchy":
        rows = np.arange(50_000)
        group = 7919 * rows % 10_000
        return guide(10_003), [group, hashed(1, group) + hashed(2, rows)]
    if name == "autoencoder":
        shapes = (784, 400), (400, 2 * LATENTS), (LATENTS, 400), (400, 784)
        return network(*shapes), [1.0 * (table(1, 4096, 784) > 0.6)]
    if name == "policy_network":
        return network((STATE, 64), (64, 64), (64, 4)), [table(9, 4, STATE)]
    x = table(1, 100_000, 50)
    signal = x[:, 0] + hashed(2, np.arange(len(x)))
    return guide(50), [x, np.floor(2 + signal) if name == "poisson" else 1.0 * (signal > 0)]


def load(name: str) -> tuple[Arrays, Arrays]:
    """The parameters and the data."""
    params, data = (
        [np.ascontiguousarray(a, np.float32 if a.dtype == np.float64 else np.int32) for a in part]
        for part in in_float64(name)
    )
    return params, data


def number_after(prefix: str, options: list[str]) -> int | None:
    return next((int(o.removeprefix(prefix)) for o in options if o.startswith(prefix)), None)
