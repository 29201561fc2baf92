"""One run across the ranks of an mpi4py communicator.

Every call here is collective, and every rank gets the same result, with the bits of one process.
`minimize`, `maximize`, `Trainer` and `Solver` take such a program as they take any other.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

from . import _core, _program
from ._bayesian import Model
from ._errors import described, fail
from ._fit import Fit, FitOptions, fit_by
from ._options import CompileOptions, lowered

__all__ = ["Program", "compile", "fit"]


class _Job:
    def __init__(self, communicator: Any) -> None:
        from mpi4py import MPI

        if not isinstance(communicator, MPI.Intracomm) or not communicator:
            fail(f"the communicator is {described(communicator)}, or null; it must hold this rank.")
        if not MPI.Is_initialized() or MPI.Is_finalized():
            fail("MPI is not running; montegrad.mpi needs it.")
        machine = communicator.Split_type(MPI.COMM_TYPE_SHARED)
        neighbours = machine.rank, machine.size, MPI.Query_thread() >= MPI.THREAD_FUNNELED
        machine.Free()
        self._borrowed = communicator.allgather
        self.core = _core.Job(communicator.rank, communicator.size, self._borrowed, *neighbours)


class Program(_program.Runnable):
    """A model on every rank. They must agree on the inputs' values, the samples and the seed."""

    def __init__(self, core: Any, job: _Job) -> None:
        super().__init__(core)
        self._job = job

    def local(self) -> _program.Program:
        """This rank's own program."""
        return _program.Program(self._core.local())


def compile(communicator: Any, model: _program.Model, **options: Unpack[CompileOptions]) -> Program:
    """The ranks on a machine take its GPUs in turn, or share its cores."""
    job = _Job(communicator)
    return Program(job.core.compile(_program.as_costs(model), lowered(options)), job)


def fit(communicator: Any, model: Callable[[Model], None], **options: Unpack[FitOptions]) -> Fit:
    """`vi.fit`, with each step's samples shared out."""
    job = _Job(communicator)
    return fit_by(job.core, model, options)
