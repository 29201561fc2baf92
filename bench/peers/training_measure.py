"""One variant of one peer on one training workload. It configures the process, and prints JSON.

`time` and `time_one_thread` give the seconds of a step. `check` takes steps of size 0, and gives
the mean and standard error of the value and of each parameter's gradient.
"""

import argparse
import importlib
import json
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from processes import await_turn

LEARNING_RATE = 1e-3
CHECK_STEPS = 64


def seconds_per_call(train: Callable[[], Any], least: float) -> float:
    calls, start = 0, time.perf_counter()
    while (taken := time.perf_counter() - start) < least:
        train()
        calls += 1
    return taken / calls


def main(args: argparse.Namespace) -> object:
    if args.job == "time_one_thread":
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    train, steps = importlib.import_module(f"training_{args.peer}").build(
        args.workload,
        args.samples,
        args.variant.split("+"),
        args.device,
        0 if args.job == "check" else LEARNING_RATE,
    )
    if args.job == "check":
        seen = [[np.array(a, float).T.ravel() for a in train()] for _ in range(CHECK_STEPS)]
        await_turn()
        return [
            [np.mean(part, 0).tolist(), (np.std(part, 0, ddof=1) / CHECK_STEPS**0.5).tolist()]
            for part in zip(*seen, strict=True)
        ]
    train()  # to compile
    await_turn()
    for _ in range(2):  # to warm up
        train()
    return statistics.median(seconds_per_call(train, 0.1) for _ in range(args.repeats)) / steps


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["time", "time_one_thread", "check"])
    for word in ("workload", "peer", "variant", "device"):
        parser.add_argument(word)
    for number in ("samples", "repeats"):
        parser.add_argument(number, type=int)
    print(json.dumps(main(parser.parse_args())))
