"""Time montegrad and its peers in one run, check every gradient, and print the ratios.

Each peer variant runs in a fresh process with cold caches, and montegrad runs straight after a
workload's peers. The exit status is 1 if a gradient is wrong or no variant of a peer ran.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import common as c
from ours import Montegrad, read_training
from training import compare_steps, print_steps
from training_data import SAMPLES
from variants import VARIANTS

LEAST_TEST_ELBO = -18.9


def run_peer(args: argparse.Namespace, name: str, peer: str, variant: str) -> c.Row:
    row: c.Row = {"peer": peer, "variant": variant}
    command = [sys.executable, str(c.HERE / "measure.py"), name, peer, variant, args.device]
    command += [str(args.scale), str(args.repeats)]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    label = f"{name:17}{peer:6}{variant:48}"
    if done.returncode:
        print(f"{label}FAILED with {done.returncode}: {done.stderr[-400:].strip()}", flush=True)
        return row | {"error": done.returncode}
    row |= json.loads(done.stdout.splitlines()[-1])
    print(
        f"{label}{row['samples_per_s']:10.3g}/s  err/noise {row['error_over_noise']:.1f}",
        flush=True,
    )
    return row


def fastest(peers: list[c.Row], in_one_jit: bool) -> c.Row | None:
    """Variants that loop inside one jit pay for no call, so they are a class of their own."""
    rivals = [row for row in peers if ("loop" in row["variant"]) == in_one_jit]
    return max(rivals, key=lambda row: row["samples_per_s"], default=None)


def compare(args: argparse.Namespace, montegrad: Montegrad, name: str) -> c.Row:
    tried = [
        run_peer(args, name, peer, variant)
        for peer in args.peers
        for variant in args.variants or VARIANTS[args.device, peer][name]
    ]
    peers = [row for row in tried if "error" not in row]
    ours = montegrad.measure(name)
    rate, worst = ours["samples_per_s"], ours["worst_standard_errors"]
    print(f"{name:17}{'montegrad':54}{rate:10.3g}/s  worst error {worst:.1f}", flush=True)
    errors = [worst, *(row["error_over_noise"] for row in peers)]
    is_right = all(error < c.ALLOWED_STANDARD_ERRORS for error in errors)
    ran_all = {row["peer"] for row in peers} == set(args.peers)
    best = fastest(peers, in_one_jit=False)
    ratio = rate / best["samples_per_s"] if best else None
    return {"ours": ours, "peers": peers, "ratio": ratio, "passed": is_right and ran_all}


def compare_example(args: argparse.Namespace, montegrad: Montegrad) -> c.Row:
    """Training is one long call, so each side takes the best of its runs."""
    command = [sys.executable, str(c.HERE / "vae_peer.py"), args.device]
    counts = (1, len(os.sched_getaffinity(0)))
    peer = min(
        read_training(subprocess.check_output([*command, str(n)], text=True)) for n in counts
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
        for in_one_jit in (False, True):
            if best := fastest(result["peers"], in_one_jit):
                theirs, ours = best["samples_per_s"], result["ours"]["samples_per_s"]
                label = f"{name}, in one jit" if in_one_jit else name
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
    args = parser.parse_args()
    if args.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the examples take a GPU if they see one

    montegrad = Montegrad(
        args.build, "cpu" if args.device == "cpu" else "gpu", args.scale, args.repeats
    )
    results: dict[str, c.Row] = {}
    for name in args.workloads:
        if name == "vae":
            results[name] = compare_example(args, montegrad)
        else:
            results[name] = (compare_steps if name in SAMPLES else compare)(args, montegrad, name)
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
