"""Run each variant of a peer in a process of its own, with cold caches.

A process compiles and warms up, calls `await_turn`, and then times itself. Compiling takes far
longer than timing, so for a GPU many compile side by side. They are still timed one at a time.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

Command = tuple[str, ...]
READY = "ready to be timed"


@dataclass(frozen=True)
class Outcome:
    result: str | None
    """The last line that the process printed, unless it failed."""
    complaint: str


def command(script: str, *words: object) -> Command:
    return (sys.executable, str(Path(__file__).with_name(script)), *map(str, words))


def await_turn() -> None:
    print(READY, flush=True)
    sys.stdin.readline()


def run_together(commands: list[Command]) -> list[Outcome]:
    with ExitStack() as stack:
        started = []
        for words in commands:
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            errors = stack.enter_context(tempfile.TemporaryFile("w+"))
            env = os.environ | {
                "TORCHINDUCTOR_CACHE_DIR": cache,
                "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            }
            if len(commands) > 1:
                env["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                words, env=env, stdin=pipe, stdout=pipe, stderr=errors, text=True
            )
            started.append((stack.enter_context(process), errors))
        for process, _ in started:
            any(line.strip() == READY for line in process.stdout or [])
        outcomes = []
        for process, errors in started:
            printed, _ = process.communicate()
            errors.seek(0)
            result = None if process.returncode else printed.splitlines()[-1]
            outcomes.append(
                Outcome(result, f"{process.returncode}: {errors.read()[-400:].strip()}")
            )
        return outcomes


class Processes:
    def __init__(self) -> None:
        self._done: dict[Command, Outcome] = {}

    def run_ahead(self, commands: Iterable[Command]) -> None:
        """Run as many at a time as there are cores, and keep the outcomes for `run`."""
        waiting, cores = list(commands), len(os.sched_getaffinity(0))
        for first in range(0, len(waiting), cores):
            wave = waiting[first : first + cores]
            self._done.update(zip(wave, run_together(wave), strict=True))

    def run(self, words: Command) -> Outcome:
        return self._done.pop(words, None) or run_together([words])[0]
