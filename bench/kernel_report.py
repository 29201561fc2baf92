"""Print what each workload's sm_90 kernel costs, from its machine code.

usage: kernel_report.py MONTEGRAD_INSPECT [WORKLOAD...]

The drawing loop is the innermost one that runs Philox. Its count is the shortest pass that makes
every draw, so it leaves out rare paths, such as the cosine of a huge angle. A loop inside that
pass counts once, and the longest such loop is shown too.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PHILOX_MULTIPLIER = "-0x2daee0ad"  # 0xD2511F53, as nvdisasm prints it
PHILOX_ROUNDS = 10
DRAWS_PER_BLOCK = 4


@dataclass
class Instruction:
    text: str
    target: int | None  # where it branches to

    @property
    def falls_through(self) -> bool:
        return not re.match(r"(BRA `|EXIT|RET)", self.text)


def disassemble(cubin: Path) -> list[Instruction]:
    listing = subprocess.check_output(["nvdisasm", "--print-code", cubin], text=True)
    texts: list[str] = []
    labels: dict[str, int] = {}
    for line in listing.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(texts)
        elif instruction := re.match(r"\s+/\*[0-9a-f]+\*/\s+(.*?) ?;", line):
            texts.append(instruction[1])
    branches = [re.search(r"BRA.*`\((\.L\w+)\)", text) for text in texts]
    return [
        Instruction(text, labels[branch[1]] if branch else None)
        for text, branch in zip(texts, branches, strict=True)
    ]


def find_loops(code: list[Instruction]) -> list[range]:
    """A branch that always goes back is the return from a rare path, and not a loop."""
    return [
        range(i.target, at + 1)
        for at, i in enumerate(code)
        if i.target is not None and i.target <= at and i.falls_through
    ]


def philox_multiplies(code: list[Instruction], span: range) -> int:
    return sum(PHILOX_MULTIPLIER in code[at].text for at in span)


def shortest_pass(code: list[Instruction], loop: range) -> list[int]:
    paths = {loop[0]: [loop[0]]}
    for at in loop:
        if at not in paths:
            continue
        steps = [at + 1] if code[at].falls_through else []
        target = code[at].target
        if target and at < target < loop.stop and not philox_multiplies(code, range(at, target)):
            steps.append(target)
        for step in steps:
            if step not in paths or len(paths[at]) + 1 < len(paths[step]):
                paths[step] = [*paths[at], step]
    return paths[loop[-1]]


def count_instructions(code: list[Instruction]) -> list[str]:
    loops = find_loops(code)
    # The compiler hoists some of a block's first rounds, so a few multiplies are not yet a draw.
    blocks = {loop: round(philox_multiplies(code, loop) / PHILOX_ROUNDS) for loop in loops}
    drawing = min((loop for loop in loops if blocks[loop]), key=len)
    path = shortest_pass(code, drawing)
    draws = DRAWS_PER_BLOCK * blocks[drawing]
    inner = [len(shortest_pass(code, loop)) for loop in loops if loop[-1] in path[:-1]]
    return [str(len(path)), str(draws), f"{len(path) / draws:.0f}", str(max(inner, default=""))]


def report(inspect: str, workload: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder) / "kernel.cubin"
        log = subprocess.check_output([inspect, "cubin", workload, cubin], text=True)
        counts = count_instructions(disassemble(cubin))

    def logged(pattern: str) -> str:
        return re.findall(pattern, log)[0]

    memory = map(logged, (r"Used (\d+) reg", r"(\d+) bytes spill stores", r"(\d+) bytes stack"))
    seconds = float(logged(r"compiled in (\S+) s"))
    return [workload, *memory, *counts, f"{seconds:.2f}"]


def report_step(inspect: str, workload: str, samples: str) -> list[str]:
    log = subprocess.check_output([inspect, "step", workload, samples], text=True)
    registers = [int(count) for count in re.findall(r"Used (\d+) reg", log)]
    spilled = sum(map(int, re.findall(r"(\d+) bytes spill stores", log)))
    seconds = sum(map(float, re.findall(r"compiled in (\S+) s", log)))
    counts = len(registers), max(registers), spilled
    return [workload, samples, *map(str, counts), f"{seconds:.1f}"]


def main() -> None:
    inspect, *workloads = sys.argv[1:]
    known = subprocess.check_output([inspect, "list"], text=True).split()
    if unknown := [name for name in workloads if name not in known]:
        sys.exit(f"There is no workload {unknown[0]}. Choose from: {' '.join(known)}")
    print(
        "| Workload | Registers | Spilled bytes | Stack bytes | Drawing loop | Its draws "
        "| For each draw | Loop inside it | NVRTC, s |\n|---|" + "--:|" * 8
    )
    for workload in workloads or known:
        print(f"| {' | '.join(report(inspect, workload))} |", flush=True)
    if workloads:
        return
    print("\n| Training step | Samples | Kernels | Most registers | Spilled bytes | NVRTC, s |")
    print("|---|" + "--:|" * 5)
    for line in subprocess.check_output([inspect, "steps"], text=True).splitlines():
        print(f"| {' | '.join(report_step(inspect, *line.split()))} |", flush=True)


if __name__ == "__main__":
    main()
