"""Run montegrad's own binaries, and read what they print."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import common as c


@dataclass(frozen=True)
class Montegrad:
    build: Path
    device: str
    """`cpu` or `gpu`."""
    scale: int
    repeats: int

    def run(self, program: str, *arguments: object) -> str:
        command = [str(part) for part in (self.build.resolve() / program, *arguments)]
        env = os.environ | {"MONTEGRAD_BENCH_SCALE": str(self.scale)}
        # A bundle's libraries are for montegrad alone: they may be too old for the peers.
        folders = [str(self.build.resolve() / "lib"), env.get("LD_LIBRARY_PATH")]
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        with tempfile.TemporaryDirectory() as folder:
            return subprocess.check_output(command, env=env, cwd=folder, text=True)

    def benchmarks(self, pattern: str) -> dict[str, c.Row]:
        """The median of each benchmark that matches, by name. Times are in microseconds."""
        report = self.run(
            "bench/montegrad_bench",
            f"--benchmark_filter={pattern}",
            f"--benchmark_repetitions={self.repeats}",
            "--benchmark_enable_random_interleaving",
            "--benchmark_min_time=0.1",
            "--benchmark_format=json",
        )
        return {
            row["run_name"].removesuffix("/real_time"): row
            for row in json.loads(report)["benchmarks"]
            if row.get("aggregate_name") == "median"
        }

    def estimate(self, name: str, samples: int) -> c.Row:
        return json.loads(
            self.run("bench/montegrad_inspect", "gradient", name, self.device, samples)
        )

    def step_ms(self, name: str, samples: int, on_one_thread: bool) -> float:
        variant = "one_thread" if on_one_thread else "float32"
        (row,) = self.benchmarks(f"^train/{name}/{samples}/{self.device}/{variant}").values()
        return float(row["real_time"]) / 1e3

    def samples_per_s(self, name: str) -> float:
        (row,) = self.benchmarks(f"^estimate/{name}/{self.device}/float32").values()
        return float(row["items_per_second"])

    def measure(self, name: str) -> c.Row:
        prefix = f"estimate/{name}/{self.device}"
        rows = self.benchmarks(f"^{prefix}|^compile/{name}/")
        single = rows[f"{prefix}/float32"]
        samples = c.WORKLOADS[name].samples
        runs = [self.estimate(name, times * max(samples, 2**15)) for times in (1, 10)]
        mean, error = np.array(runs[1]["statistics"][1:]).T
        exact, exact_error = c.reference(name)
        noise = np.hypot(error, exact_error) + 1e-5 * np.abs(exact).max()
        result = {
            "device": single["label"],
            "samples_per_s": single["items_per_second"],
            "float64_slowdown": rows[f"{prefix}/float64"]["real_time"] / single["real_time"],
            "peak_rss_mib": [run["peak_rss_kib"] / 1024 for run in runs],
            "worst_standard_errors": float((np.abs(mean - exact) / noise).max()),
        }
        if self.device == "cpu":
            result["core_gain"] = rows[f"{prefix}/one_thread"]["real_time"] / single["real_time"]
            result["compile_ms"] = rows[f"compile/{name}"]["real_time"] / 1e3
        return result


def read_training(output: str) -> tuple[float, float]:
    """The seconds and the test ELBO that an autoencoder printed."""
    ((seconds, elbo),) = re.findall(r"Trained in (\S+) s.*test ELBO (\S+)", output, re.DOTALL)
    return float(seconds), float(elbo)
