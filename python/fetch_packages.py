"""Unpack packages of conda-forge into a folder, for a pip build on a machine that lacks them."""

import argparse
import asyncio
from pathlib import Path

import rattler

# The build must link the machine's own runtime, which is the one that Python has loaded.
RUNTIMES = ("libgcc", "libstdcxx", "libgomp", "_openmp_mutex", "gcc", "gxx", "binutils", "sysroot")


async def fetch(prefix: Path, specs: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    solved = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    wanted = [record for record in solved if not record.name.normalized.startswith(RUNTIMES)]
    await rattler.install(wanted, prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    given = parser.parse_args()
    asyncio.run(fetch(given.prefix, given.specs))
