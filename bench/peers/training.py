"""Compare the time of a whole training step, and check that both sides have the same gradient."""

import argparse
import json

import numpy as np

import common as c
from ours import Montegrad
from processes import Command, Processes, command
from training_data import SAMPLES
from variants import TRAINING_VARIANTS

CHECK_SAMPLES = 2048
ROUNDS = 3


def variants(args: argparse.Namespace, name: str, samples: int) -> list[c.Row]:
    return [
        {"workload": name, "samples": samples, "peer": peer, "variant": variant}
        for peer in args.peers
        for variant in args.variants or TRAINING_VARIANTS[args.device, peer][name]
    ]


def step_command(args: argparse.Namespace, job: str, row: c.Row) -> Command:
    words = [job, row["workload"], row["peer"], row["variant"], args.device]
    return command("training_measure.py", *words, row["samples"], args.repeats)


def step_commands(args: argparse.Namespace, name: str) -> list[Command]:
    """All that a comparison on a GPU may ask for."""
    rows = [row for samples in SAMPLES[name] for row in variants(args, name, samples)]
    return [step_command(args, job, row) for row in rows for job in ("time", "check")]


def run_peer(args: argparse.Namespace, processes: Processes, job: str, row: c.Row) -> str | None:
    words = step_command(args, job, row)
    outcome = processes.run(words)
    if outcome.result is None:
        print(f"{' '.join(words[2:])} FAILED with {outcome.complaint}", flush=True)
    return outcome.result


def worst_disagreement(ours: c.Floats, theirs: list[list[list[float]]]) -> float:
    """The norm of the difference over that of its standard error, at the worst parameter."""
    ends = np.cumsum([len(mean) for mean, _ in theirs])
    worst = 0.0
    for own, (mean, error) in zip(np.split(ours, ends[:-1]), theirs, strict=True):
        noise = np.linalg.norm(np.hypot(own[:, 1], error)) + 1e-5 * np.linalg.norm(mean)
        worst = float(np.maximum(worst, np.linalg.norm(own[:, 0] - mean) / noise))
    return worst


def compare_step(
    args: argparse.Namespace,
    processes: Processes,
    montegrad: Montegrad,
    size: tuple[str, int],
    is_pinned: bool,
) -> c.Row:
    name, samples = size
    label = f"{name} x {samples}{', one thread' if is_pinned else ''}"
    job = "time_one_thread" if is_pinned else "time"
    peers = []
    for row in variants(args, name, samples):
        if is_pinned and "cores" in row["variant"]:
            continue
        if seconds := run_peer(args, processes, job, row):
            ms = 1e3 * float(seconds)
            peers.append(row | {"ms": ms})
            print(f"{label:34}{row['peer']:6}{row['variant']:40}{ms:8.3f} ms", flush=True)
    best = min(peers, key=lambda row: row["ms"], default=None)
    # A shared CPU changes speed, so the two sides now take turns, and each keeps its best.
    ours = montegrad.step_ms(name, samples, is_pinned)
    for _ in range(ROUNDS - 1 if args.device == "cpu" else 0):
        if best and (seconds := run_peer(args, processes, job, best)):
            best["ms"] = min(best["ms"], 1e3 * float(seconds))
        ours = min(ours, montegrad.step_ms(name, samples, is_pinned))
    print(f"{label:34}{'montegrad':46}{ours:8.3f} ms", flush=True)
    ran_all = {row["peer"] for row in peers} == set(args.peers)
    return {"ours_ms": ours, "peers": peers, "best": best if ran_all else None}


def compare_steps(
    args: argparse.Namespace, processes: Processes, montegrad: Montegrad, name: str
) -> c.Row:
    pinnings = [True, False] if args.device == "cpu" else [False]
    steps = {
        samples: [
            compare_step(args, processes, montegrad, (name, samples), pinned) for pinned in pinnings
        ]
        for samples in SAMPLES[name]
    }
    winners = [result["best"] for results in steps.values() for result in results]
    passed = all(winners)
    ours = np.array(montegrad.estimate(name, CHECK_SAMPLES)["statistics"])
    for row in {(row["samples"], row["variant"]): row for row in winners if row}.values():
        theirs = run_peer(args, processes, "check", row)
        worst = worst_disagreement(ours, json.loads(theirs)) if theirs else np.inf
        print(f"{name:34}{row['peer']:6}{row['variant']:40}err/noise {worst:.1f}", flush=True)
        passed &= worst < c.ALLOWED_STANDARD_ERRORS
    return {"steps": steps, "passed": passed}


def print_steps(results: dict[str, c.Row], device: str) -> None:
    settings = ["One thread", "All cores"] if device == "cpu" else ["GPU"]
    heads = "".join(f" {setting}: best peer, ms | montegrad | Ratio |" for setting in settings)
    print(f"\n| Workload | Samples |{heads}\n|---|--:|{'--:|' * 3 * len(settings)}")
    for name, result in results.items():
        for samples, timed in result["steps"].items():
            cells = [name, str(samples)]
            for ours, best in ((row["ours_ms"], row["best"]) for row in timed if row["best"]):
                theirs = f"{best['peer']} {best['ms']:.3g}"
                cells += [theirs, f"{ours:.3g}", f"{best['ms'] / ours:.1f}x"]
            print(f"| {' | '.join(cells)} |")
