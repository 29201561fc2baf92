"""Time montegrad and its peers in one run, check every gradient, and print the ratios.

Each peer variant runs in a fresh process with cold caches. On a CPU, whose speed drifts, the best
then takes turns with montegrad, and the round of the median ratio stands. On a GPU, montegrad
runs after them all. The exit status is 1 if a gradient is wrong or no variant of a peer ran.
"""

import argparse
import json
import os
import subprocess
import sys
from itertools import chain
from pathlib import Path

import common as c
from ours import Montegrad, read_training
from processes import Command, Outcome, Processes, command
from training import compare_steps, print_steps, step_commands
from training_data import SAMPLES
from variants import VARIANTS

LEAST_TEST_ELBO = -18.9
ROUNDS = 5


def peer_commands(args: argparse.Namespace, name: str) -> dict[tuple[str, str], Command]:
    return {
        (peer, variant): command(
            "measure.py", name, peer, variant, args.device, args.scale, args.repeats
        )
        for peer in args.peers
        for variant in args.variants or VARIANTS[args.device, peer][name]
    }


def read_peer(name: str, peer: str, variant: str, outcome: Outcome) -> c.Row:
    row: c.Row = {"peer": peer, "variant": variant}
    label = f"{name:17}{peer:6}{variant:48}"
    if outcome.result is None:
        print(f"{label}FAILED with {outcome.complaint}", flush=True)
        return row | {"error": outcome.complaint}
    row |= json.loads(outcome.result)
    print(
        f"{label}{row['samples_per_s']:10.3g}/s  err/noise {row['error_over_noise']:.1f}",
        flush=True,
    )
    return row


def fastest(peers: list[c.Row], in_one_jit: bool) -> c.Row | None:
    """Variants that loop inside one jit pay for no call, so they are a class of their own."""
    rivals = [row for row in peers if ("loop" in row["variant"]) == in_one_jit]
    return max(rivals, key=lambda row: row["samples_per_s"], default=None)


def median_round(
    args: argparse.Namespace, processes: Processes, montegrad: Montegrad, name: str, peer: c.Row
) -> tuple[float, float]:
    """The peer's rate and montegrad's."""
    words = peer_commands(args, name)[peer["peer"], peer["variant"]]
    rounds = []
    for _ in range(ROUNDS):
        again = read_peer(name, peer["peer"], peer["variant"], processes.run(words))
        rounds.append(((peer | again)["samples_per_s"], montegrad.samples_per_s(name)))
    rounds.sort(key=lambda rates: rates[1] / rates[0])
    print(f"{name:17}ratios", *(f"{ours / theirs:.2f}" for theirs, ours in rounds), flush=True)
    return rounds[ROUNDS // 2]


def compare(
    args: argparse.Namespace, processes: Processes, montegrad: Montegrad, name: str
) -> c.Row:
    tried = [
        read_peer(name, *key, processes.run(words))
        for key, words in peer_commands(args, name).items()
    ]
    peers = [row for row in tried if "error" not in row]
    ours = montegrad.measure(name)
    best = fastest(peers, in_one_jit=False)
    if best and args.device == "cpu":
        rates = median_round(args, processes, montegrad, name, best)
        best["samples_per_s"], ours["samples_per_s"] = rates
    rate, worst = ours["samples_per_s"], ours["worst_standard_errors"]
    print(f"{name:17}{'montegrad':54}{rate:10.3g}/s  worst error {worst:.1f}", flush=True)
    errors = [worst, *(row["error_over_noise"] for row in peers)]
    is_right = all(error < c.ALLOWED_STANDARD_ERRORS for error in errors)
    ran_all = {row["peer"] for row in peers} == set(args.peers)
    ratio = rate / best["samples_per_s"] if best else None
    passed = is_right and ran_all
    return {"ours": ours, "peers": peers, "best": best, "ratio": ratio, "passed": passed}


def compare_example(args: argparse.Namespace, montegrad: Montegrad) -> c.Row:
    """Training is one long call, so each side takes the best of its runs."""
    counts = (1, len(os.sched_getaffinity(0)))
    peer = min(
        read_training(subprocess.check_output(command("vae_peer.py", args.device, n), text=True))
        for n in counts
    )
    ours = min(read_training(montegrad.run("examples/vae")) for _ in counts)
    return {
        "peer_s": peer[0],
        "ours_s": ours[0],
        "ratio": peer[0] / ours[0],
        "passed": min(peer[1], ours[1]) >= LEAST_TEST_ELBO,
    }


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def print_ratios(results: dict[str, c.Row]) -> None:
    print("\n| Workload | Best peer | Its samples/s | montegrad | Ratio |\n|---|---|--:|--:|--:|")
    for name, result in results.items():
        if name == "vae":
            times = (f"{result[side]:.2f} s" for side in ("peer_s", "ours_s"))
            print_row(name, "torch", *times, f"{result['ratio']:.1f}x")
            continue
        looped = fastest(result["peers"], in_one_jit=True)
        for label, best in ((name, result["best"]), (f"{name}, in one jit", looped)):
            if best:
                theirs, ours = best["samples_per_s"], result["ours"]["samples_per_s"]
                rates = f"{theirs:.3g}", f"{ours:.3g}"
                print_row(label, best["peer"], *rates, f"{ours / theirs:.1f}x")


def print_costs(results: dict[str, c.Row]) -> None:
    print("\n| Workload | All cores over one | float64 time | MiB at N, 10 N | `compile`, ms |")
    print("|---|--:|--:|--:|--:|")
    for name, result in results.items():
        if "core_gain" in (ours := result.get("ours", {})):
            print_row(
                name,
                f"{ours['core_gain']:.2f}x",
                f"{ours['float64_slowdown']:.1f}x",
                ", ".join(f"{mib:.0f}" for mib in ours["peak_rss_mib"]),
                f"{ours['compile_ms']:.2f}",
            )


def main() -> int:
    names = [*c.WORKLOADS, "vae", *SAMPLES]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="montegrad's build folder")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--scale", type=int, default=1, help="multiplies N, except for small_step")
    add("--repeats", type=int, default=7, choices=range(2, 100), metavar="COUNT")
    add("--workloads", nargs="+", choices=names, default=names)
    add("--peers", nargs="+", choices=["jax", "torch"], default=["jax", "torch"])
    add("--variants", nargs="+", help="replaces the built-in list")
    add("--json", type=Path, help="by default peers.json in the build folder")
    add("--avx2", action="store_true", help="holds both sides to AVX2")
    args = parser.parse_args()
    if args.avx2:
        c.hold_to_avx2()
    if args.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the examples take a GPU if they see one

    montegrad = Montegrad(
        args.build, "cpu" if args.device == "cpu" else "gpu", args.scale, args.repeats
    )
    processes = Processes()
    if args.device == "cuda":
        ahead = [
            peer_commands(args, name).values() for name in args.workloads if name in c.WORKLOADS
        ]
        steps_ahead = [step_commands(args, name) for name in args.workloads if name in SAMPLES]
        processes.run_ahead(chain(*ahead, *steps_ahead))
    results: dict[str, c.Row] = {}
    for name in args.workloads:
        if name == "vae":
            results[name] = compare_example(args, montegrad)
        else:
            method = compare_steps if name in SAMPLES else compare
            results[name] = method(args, processes, montegrad, name)
        (args.json or args.build / "peers.json").write_text(json.dumps(results, indent=1) + "\n")
    if estimates := {name: result for name, result in results.items() if name not in SAMPLES}:
        print_ratios(estimates)
        if args.device == "cpu":
            print_costs(estimates)
    if steps := {name: result for name, result in results.items() if name in SAMPLES}:
        print_steps(steps, args.device)
    failed = [name for name, result in results.items() if not result["passed"]]
    print(
        f"\nFAILED: {', '.join(failed)}"
        if failed
        else "\nEvery gradient agrees with the reference."
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
