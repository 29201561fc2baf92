"""Time one variant of one peer, and print the result as JSON. It configures the process."""

import argparse
import importlib
import json
import os
import resource
import time

import numpy as np

import common as c
from processes import await_turn


def peak_rss_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(name: str, peer: str, variant: str, args: argparse.Namespace) -> c.Row:
    options = variant.split("+")
    latency = name == "small_step"
    samples = c.WORKLOADS[name].samples * (1 if latency else args.scale)
    if "fewer" in options:  # for a variant too slow to wait for; compare samples/s
        samples //= 16
    if "pin" in options:  # one core: no hand-offs to a thread pool
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    module = importlib.import_module(f"{peer}_peer")
    step = module.build(name, options, samples, args.device)
    idle_rss = peak_rss_mib()
    inner = c.LOOP_STEPS if "loop" in options else 1
    calls = args.repeats * (300 if latency and inner == 1 else 1)
    times, cpu_times, outputs = [], [], []
    for call in range(2 + calls):  # the first call compiles, the second warms up
        if call == 1:
            await_turn()
        cpu_start, start = time.process_time(), time.perf_counter()
        out = step()
        times.append(time.perf_counter() - start)
        cpu_times.append(time.process_time() - cpu_start)
        outputs.append(out.tolist())
    median = float(np.median(times[2:]))
    gradients = np.array([np.atleast_2d(out)[0] for out in outputs])
    exact, exact_error = c.reference(name)
    error = np.linalg.norm(gradients.mean(0) - exact)
    noise = np.sqrt(gradients.var(0, ddof=1).sum() / len(gradients) + (exact_error**2).sum())
    return {
        "version": importlib.import_module(peer).__version__,
        "samples": samples,
        "median_s": median / inner,
        "min_s": min(times[2:]) / inner,
        "cpu_s": float(np.median(cpu_times[2:])) / inner,  # summed over threads
        "load_average": os.getloadavg()[0],
        "samples_per_s": samples * inner / median,
        "compile_s": max(times[0] - median, 0.0),
        "idle_rss_mib": idle_rss,
        "peak_rss_mib": peak_rss_mib(),
        "relative_error": error / np.linalg.norm(exact),
        "error_over_noise": error / noise,  # about 1 when unbiased
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for word in ("workload", "peer", "variant", "device"):
        parser.add_argument(word)
    for number in ("scale", "repeats"):
        parser.add_argument(number, type=int)
    given = parser.parse_args()
    print(json.dumps(measure(given.workload, given.peer, given.variant, given)))
