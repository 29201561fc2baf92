"""The parts of the API that parity does not reach, and how results show themselves."""

import inspect
import math
import re
import time

import montegrad as mg
import numpy as np
import pytest

from support import assert_right, evaluate, run_python

MODULES = [mg, mg.across, mg.implicit, mg.importance, mg.linalg, mg.mpi, mg.vi]


@pytest.fixture
def w():
    return mg.Param("<w>", [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])


@pytest.fixture
def model(w):
    return lambda: mg.sum((w + mg.sample(mg.Normal(0, 1))) ** 2)


def test_every_name_has_a_docstring():
    named = {name: getattr(module, name) for module in MODULES for name in module.__all__}
    for name, cls in list(named.items()):
        if inspect.isclass(cls):
            members = inspect.getmembers(
                cls, lambda x: inspect.isfunction(x) or isinstance(x, property)
            )
            named |= {f"{name}.{k}": x for k, x in members if not k.startswith("_")}
    assert len(named) > 400
    assert [name for name, x in named.items() if not x.__doc__] == []


def test_every_function_and_class_of_cpp_is_here(root):
    spelled_otherwise = {"Along", "AnyParam", "ExactLogs", "ExternalOptions", "ExternalSample"}
    spelled_otherwise |= {"Index", "OutputOptions", "Partial", "Place", "trainer"}
    declared = set()
    for header in (root / "include/montegrad").rglob("*.hpp"):
        public = re.sub(
            r"namespace \S*detail {.*?}  // namespace \S*detail", "", header.read_text(), flags=re.S
        )
        declared |= set(re.findall(r"^(?:enum class|class|struct) (\w+) [:{]", public, re.M))
        declared |= set(re.findall(r"^[\w:<>]+ (?!operator)(\w+)\(", public, re.M))
    assert len(declared) > 150
    assert declared - {name for module in MODULES for name in module.__all__} == spelled_otherwise


def test_importing_loads_no_optional_package():
    source = "import sys, montegrad; print(*sys.modules)"
    assert not {"torch", "jax", "pandas", "tqdm", "matplotlib", "mpi4py"} & set(
        run_python(source).stdout.split()
    )


def test_results_have_their_parameters_shapes(w, model):
    direction = mg.Data("direction", np.ones(w.shape))
    e = mg.compile(model, hessian=[w], hessian_along={w: direction}).estimate()
    assert_right(e.grad(w), 2 * w.get())
    assert e.grad(w)[-1, 1] == e.grad(w)[1][1] == list(e.grad(w)[1])[1]
    assert [end[1, 1] for end in e.grad(w).interval(0.9)] == list(e.grad(w)[1, 1].interval(0.9))
    assert e.hessian(w, w).mean.tolist() == (2 * np.eye(6).reshape(2, 3, 2, 3)).tolist()
    assert e.hessian_product(w).mean.tolist() == (2 * direction.get()).tolist()
    with pytest.raises(ValueError, match="read-only"):
        e.grad(w).mean[0, 0] = 0


def test_results_are_tables_in_which_names_stay_text(w, model):
    program = mg.compile(model)
    fit = mg.vi.fit(lambda m: m.record("<w>", m.latent("x", mg.Normal(0, 1), 12)))
    for result in (program.estimate(), mg.Solver(program, std_error=0.1).minimize(), fit):
        assert "<w>[1]" in repr(result)
        assert re.search(r"<td>(d/d )?&lt;w&gt;\[1\]", result._repr_html_())
        assert "<w>" not in result._repr_html_()
    for result in (
        program.estimate().grad(w),
        mg.minimize(program, steps=5),
        mg.compare(model, samples=64),
    ):
        assert result._repr_html_().count("<tr>") == len(repr(result).splitlines()) > 3


def test_plots(model):
    history = mg.minimize(mg.compile(model), steps=30)
    assert history.plot().lines[0].get_ydata().tolist() == history.values.mean.tolist()
    comparison = mg.compare(model, samples=256)
    assert [bar.get_width() for bar in comparison.plot().patches] == [
        t.cost() for t in comparison.trials
    ]


def test_a_trial_gives_its_program():
    mu = mg.Param("mu", 1.0)

    def model():
        return mg.sample(mg.Normal(mu, 1)) ** 2

    for trial in mg.compare(model, samples=64).trials:
        (report,) = mg.compile(model, **trial.options).draws()
        assert trial.settings.split(",")[0] in str(report)
        assert ("Sobol" in trial.settings) == (trial.options["sampling"] == "sobol")


@pytest.mark.parametrize(("show_progress", "shown"), [(True, True), (None, False)])
def test_a_long_run_shows_a_bar(model, capsys, monkeypatch, show_progress, shown):
    monkeypatch.setattr("montegrad._progress._DELAY", 0)
    mg.minimize(
        mg.compile(model),
        steps=4,
        on_step=lambda *_: time.sleep(0.05),
        show_progress=show_progress,
    )
    assert bool(re.search(r"[1-3]/4 .* steps", capsys.readouterr().err)) == shown


def test_a_run_stops_when_asked(model):
    program = mg.compile(model)
    assert program.estimate(samples=1e12, on_progress=lambda p: p.done < 1000).samples() < 1e9
    assert len(mg.minimize(program, on_step=lambda step, e: step < 2).values) == 3
    assert len(mg.minimize(program, steps=5, on_step=lambda step, e: 0).values) == 5
    estimate, met = program.estimate_until(relative_error=0.005)
    assert met
    assert estimate.value().std_error <= 0.005 * estimate.value().mean


def test_a_checkpoint_resumes_with_the_same_bits(w, model, tmp_path):
    total = mg.Output("total")
    program = mg.compile(lambda: total.record(w[0]) or model())
    first, second = (
        mg.Trainer(program, mg.Goal.minimize, steps=10, logged=[total]) for _ in range(2)
    )
    first.run(4)
    first.save(tmp_path / "é.safetensors")
    first.run()
    ended = w.get()
    second.load(tmp_path / "é.safetensors")
    second.run()
    assert second.is_done()
    assert w.get().tolist() == ended.tolist()
    assert second.logged(total).shape == (10, 3)


def test_a_loop_of_ones_own(w, model):
    start, estimate = w.get(), mg.compile(model).estimate()
    mg.Optimizer(mg.Sgd(0.1)).descend(estimate, scale=0.5)
    np.testing.assert_allclose(w.get(), start - 0.05 * estimate.grad(w).mean)


def test_an_outside_cost_with_all_its_gradients():
    mu, k = mg.Param("mu", [1.0, 2.0]), mg.Param("k", 3.0)
    program = mg.compile_external(
        lambda: mg.DiagonalNormal(mu, 1), has_draw_gradients=True, direct_params=[k]
    )

    def cost(z):
        return k.get() * (z**2).sum(1), 2 * k.get() * z, (z**2).sum(1)

    e = program.estimate(cost)
    assert_right(e.grad(mu), 6 * mu.get())
    assert_right(e.grad(k), 7)
    mg.minimize(
        lambda **run: program.estimate(cost, **run), params=[mu], method=mg.Sgd(0.05), steps=50
    )
    assert np.abs(mu.get()).max() < 0.2


@pytest.mark.parametrize("costs", [np.zeros(64), np.zeros(128, "f4")[::2], [0.0] * 64])
def test_a_buffer_is_never_a_copy(costs):
    program = mg.compile_external(lambda: mg.Normal(0, 1))
    with pytest.raises(mg.Error, match="the costs buffer must be"):
        program.estimate_in(mg.ExternalBuffers(np.zeros(64, "f4"), costs), lambda chunk: None)


def test_densities_tails_and_divergences():
    own = mg.Monotone(lambda x: -x, lambda y: -y, lambda x: 0, rises=False)
    traced = evaluate(lambda: [
        *mg.Exponential(2).log_prob([0.5, 1]), mg.Exponential(2).quantile(0.5),
        mg.Transformed(mg.Exponential(2), own).cdf(-1), mg.Uniform(0, 2).entropy(),
        mg.Mixture([0, 0], lambda k: mg.Uniform(k, k + 1)).cdf(1.5),
        mg.kl_divergence(mg.Normal(1, 1), mg.Normal(0, 1)),
    ])  # fmt: skip
    log2 = math.log(2)
    np.testing.assert_allclose(
        traced, [log2 - 1, log2 - 2, log2 / 2, math.exp(-2), log2, 0.75, 0.5]
    )


def test_derivatives_and_checks_of_ones_own():
    a = mg.Param("a", 4.0)

    def root():
        checked = mg.require(a, a > 1, a, mg.Rule("the area", "above 1"))
        return mg.implicit.value(mg.stop_gradient(mg.sqrt(checked)), lambda x: [(a, 0.5 / x)])

    program = mg.compile(root, hessian=[a])
    assert (program.estimate().grad(a).mean, program.estimate().hessian(a, a).mean) == (
        0.25,
        -1 / 32,
    )
    assert (
        mg.compile(lambda: mg.custom_derivative(1, [(a, 3), (2 * a, 5)])).estimate().grad(a).mean
        == 13
    )
    a.set(0.5)
    with pytest.raises(mg.Error, match=r"the area is 0\.5"):
        program.estimate()


def test_minibatches_controls_and_baselines():
    p, x = mg.Param("p", 0.3), mg.Data("x", np.arange(100))

    def model():
        coin = mg.sample(mg.Bernoulli.from_prob(p))
        noise = mg.standard_normal()
        mg.add_control(noise, 0)
        return coin * mg.Minibatch(100, 50).sum(lambda i: x[i]) + noise

    for baseline in (mg.Baseline.none, mg.Baseline.constant(1500)):
        assert_right(mg.compile(model, baseline=baseline).estimate().grad(p), 4950)


def test_a_bayesian_model_with_every_kind_of_latent():
    def model(m):
        m.latent("shares", mg.Dirichlet([20, 30, 50]))
        m.latent("factor", mg.LKJCholesky(2, 10))
        m.latent("coin", mg.Bernoulli.from_prob(0.25))
        centre = m.latent("centre", mg.vi.Flat())
        m.for_each(4, lambda i: m.observe(mg.Normal(centre, 2), i))
        m.sum_out(mg.UniformInt(2), lambda k: m.add_log_prob(k))

    fit = mg.vi.fit(model)
    np.testing.assert_allclose(fit.mean("shares"), [0.2, 0.3, 0.5], atol=0.01)
    np.testing.assert_allclose(
        [fit.mean("coin"), fit.mean("centre"), fit.deviation("centre")], [0.25, 1.5, 1], atol=0.08
    )
    assert fit.draws("factor", 7).shape == (7, 2, 2)
