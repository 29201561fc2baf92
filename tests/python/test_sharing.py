"""Other threads, signals and processes."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import montegrad as mg
import numpy as np
import pytest

from support import run_python

FOR_EVER = 1 << 40
mu = mg.Param("mu", 0.5)


def model():
    return mg.sin(mg.sample(mg.Normal(mu, 1)))


program = mg.compile(model, device="cpu")


def endless_fit(m):
    x = m.latent("x", mg.Normal(0, 1), 200)
    m.add_log_prob(mg.fold(5000, 0.0, lambda i, y: mg.sin(y + x[i % 200])))


ENDLESS = [
    lambda device: mg.compile(model, device=device).estimate(samples=FOR_EVER),
    lambda device: mg.compile(model, device=device).estimate_until(
        std_error=1e-9, max_samples=FOR_EVER
    ),
    lambda device: mg.compile(lambda: mg.across.variance(model()), device=device).estimate(
        samples=FOR_EVER
    ),
    lambda device: mg.minimize(mg.compile(model, device=device), steps=2**31 - 1, samples=8),
    lambda device: mg.Solver(
        mg.compile(model, device=device), min_samples=1 << 36, max_samples=FOR_EVER
    ).minimize(),
    lambda device: mg.compare(model, device=device, samples=FOR_EVER),
    lambda device: mg.vi.fit(endless_fit, device=device),
]


@pytest.fixture
def ctrl_c():
    """Another thread sends it, which it can do only while the run lets go of the GIL."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(
        0.3, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]
    )
    yield timer
    timer.cancel()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("call", ENDLESS)
def test_ctrl_c_ends_any_long_call(ctrl_c, device, call):
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        call(device)


def test_a_program_is_as_it_was_after_ctrl_c(ctrl_c, device):
    own = mg.compile(model, device=device)
    before = own.estimate(samples=1 << 22).grad(mu)
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        own.estimate(samples=FOR_EVER)
    assert own.estimate(samples=1 << 22).grad(mu) == before


def test_an_interrupted_trainer_goes_on_with_the_bits_of_one_call(ctrl_c, device):
    own, options = mg.compile(model, device=device), {"steps": 2**31 - 1, "samples": 64}
    start = mu.get()
    cut, whole = (mg.Trainer(own, "minimize", **options) for _ in range(2))
    cut.run(3)
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        cut.run()
    cut.run(5)
    reached = mu.get()
    mu.set(start)
    whole.run(cut.step())
    assert mu.get() == reached


def test_threads_share_a_program_and_call_back():
    def run(seed):
        return program.estimate(seed=seed, on_progress=lambda progress: None).grad(mu)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(40))) == [
            program.estimate(seed=k).grad(mu) for k in range(40)
        ]


def test_threads_trace_side_by_side():
    inside = threading.Barrier(3)

    def run(k):
        def waits():
            x = k * mu
            inside.wait(30)
            return x * k

        return mg.compile(waits).estimate().grad(mu).mean

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, [1, 2, 3])) == [1, 4, 9]


def in_a_worker(job):
    value, index = job
    mu.set(value)
    return program.estimate(seed=3), program.estimate_share(index, 3, seed=3)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_return_estimates_and_shares(method):
    whole, own = in_a_worker((mu.get(), 0))
    with multiprocessing.get_context(method).Pool(2) as pool:
        estimates, shares = zip(
            *pool.map_async(in_a_worker, [(mu.get(), 1), (mu.get(), 2)]).get(60), strict=True
        )
    assert [(e.value(), e.grad(mu), str(e)) for e in estimates] == 2 * [
        (whole.value(), whole.grad(mu), str(whole))
    ]
    assert program.merge([*shares, own]).grad(mu) == whole.grad(mu)
    with pytest.raises(mg.Error, match="other processes alone"):
        program.merge(shares)


def test_what_cannot_be_pickled_says_so():
    with pytest.raises(mg.Error, match="compile it there"):
        pickle.dumps(program)
    with pytest.raises(mg.Error, match="pickled"):
        pickle.loads(pickle.dumps(program.estimate())).hessian(mu, mu)
    history = mg.minimize(program, steps=3)
    assert np.array_equal(pickle.loads(pickle.dumps(history)).values.mean, history.values.mean)


@pytest.mark.parametrize(
    "call", ["p.estimate(samples=1 << 40)", "[p.estimate() for _ in iter(int, 1)]"]
)
def test_python_exits_while_a_daemon_thread_runs(call):
    source = f"""
        import threading, time, montegrad as mg
        p = mg.compile(lambda: mg.standard_normal())
        threading.Thread(target=lambda: {call}, daemon=True).start()
        time.sleep(0.2)
    """
    assert run_python(source).stderr == ""


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_of_mpi4py(root, ranks):
    script = Path(__file__).with_name("on_ranks.py")
    command = [root / "scripts/mpirun-local", str(ranks), sys.executable, "-m", "mpi4py", script]
    assert subprocess.check_output(command, text=True, timeout=120).count("agrees") == ranks


@pytest.fixture
def busy():
    """A program that another thread is running."""
    own, is_running, may_end = mg.compile(model, device="cpu"), threading.Event(), threading.Event()

    def hold(_):
        is_running.set()
        may_end.wait()

    thread = threading.Thread(target=own.estimate, kwargs={"on_progress": hold})
    thread.start()
    is_running.wait()
    yield own
    may_end.set()
    thread.join()


def test_ctrl_c_ends_a_wait_for_a_turn(ctrl_c, busy):
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        busy.estimate()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_a_run_is_no_hang(busy):
    def child():
        with pytest.raises(mg.Error, match="forked while"):
            busy.estimate()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
