"""Time each workload from Python and from C++, in turns, and then Python's start."""

import argparse
import contextlib
import json
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import montegrad as mg
import numpy as np

from workloads import WORKLOADS

SECONDS = 0.2


def in_cpp(build: Path, name: str, device: str) -> float:
    report = subprocess.check_output(
        [
            build / "bench" / "montegrad_bench",
            f"--benchmark_filter=^estimate/{name}/{device}/float32",
            f"--benchmark_min_time={SECONDS}",
            "--benchmark_format=json",
        ]
    )
    return json.loads(report)["benchmarks"][0]["real_time"]


def timer_in_python(name: str, device: str) -> Callable[[], float]:
    """As in C++, a parameter changes before each call. Here that is left out of the time."""
    samples, params, model = WORKLOADS[name]()
    program = mg.compile(model, device=device)
    values = [np.asarray(params[-1].get()) + nudge for nudge in (0, 1e-12)]
    program.estimate(samples=samples)

    def microseconds() -> float:
        spent, calls = 0.0, 0
        while spent < SECONDS:
            calls += 1
            params[-1].set(values[calls % 2])
            started = time.perf_counter()
            program.estimate(samples=samples, seed=calls)
            spent += time.perf_counter() - started
        return 1e6 * spent / calls

    return microseconds


def seconds_to_run(source: str, repeats: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", source], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def seconds_to_stop(name: str, device: str) -> float:
    """From Ctrl-C, a second into an endless run, to its KeyboardInterrupt."""
    program = mg.compile(WORKLOADS[name]()[2], device=device)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    started = time.perf_counter()
    signal.alarm(1)
    with contextlib.suppress(KeyboardInterrupt):
        program.estimate(samples=1 << 40, show_progress=False)
    return time.perf_counter() - started - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="montegrad's build folder")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--repeats", type=int, default=9)
    args = parser.parse_args()
    print("| Workload | C++, µs | Python, µs | Ratio |\n|---|--:|--:|--:|")
    for name in WORKLOADS:
        in_python = timer_in_python(name, args.device)
        pairs = [(in_cpp(args.build, name, args.device), in_python()) for _ in range(args.repeats)]
        cpp, python = np.min(pairs, axis=0)  # a shared CPU changes speed
        print(f"| {name} | {cpp:,.1f} | {python:,.1f} | {python / cpp:.2f} |", flush=True)

    readme = (Path(__file__).parents[2] / "README.md").read_text()
    first_gradient = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0]
    numpy, ours, first = (
        seconds_to_run(source, args.repeats)
        for source in ("import numpy", "import montegrad", first_gradient)
    )
    print(f"\nThe import takes {ours - numpy:.3f} s beyond NumPy's.")
    print(f"From starting Python to the README's gradient takes {first:.2f} s.")
    slowest = max(seconds_to_stop(name, args.device) for name in WORKLOADS)
    print(f"Ctrl-C stops a run within {slowest:.2f} s.")


if __name__ == "__main__":
    main()
