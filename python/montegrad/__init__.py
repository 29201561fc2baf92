"""The gradient of an expectation, with standard errors, on GPUs and SIMD CPUs.

Write the cost of one sample as a function of `Param`s and of draws from `sample`. `compile` it, and
call `estimate` or `minimize`. Import `montegrad.torch` or `montegrad.jax` to use it in those.
"""

from . import _core, across, implicit, importance, linalg, mpi, vi
from ._compound import Mixture, Monotone, Transformed
from ._continuous import (
    Beta,
    Cauchy,
    Exponential,
    Gamma,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Laplace,
    Logistic,
    LogNormal,
    Normal,
    RelaxedBernoulli,
    StudentT,
    TanhNormal,
    TruncatedNormal,
    Uniform,
    VonMises,
    Weibull,
)
from ._core import Error
from ._discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    Geometric,
    Multinomial,
    NegativeBinomial,
    OrderedLogistic,
    Poisson,
    UniformInt,
)
from ._estimate import DrawReport, Estimate
from ._expectation import EstimateWarning
from ._external import Chunk, ExternalBuffers, ExternalProgram, compile_external, simulate
from ._family import kl_divergence
from ._inputs import Bounds, Data, Param
from ._jumps import (
    floor,
    search_sorted,
    select,
    select_continuous,
    smooth_step,
    straight_through,
    to_int,
)
from ._loops import Minibatch, fold, fold_until, sum, tabulate
from ._math import (
    abs,
    concat,
    cos,
    cumsum,
    digamma,
    dot,
    erf,
    erfc,
    exp,
    expm1,
    interpolate,
    lgamma,
    log,
    log1p,
    log_softmax,
    logsumexp,
    matvec,
    max,
    min,
    normal_quantile,
    pow,
    sigmoid,
    sin,
    softmax,
    softplus,
    sqrt,
    square,
    stop_gradient,
    tanh,
)
from ._multivariate import (
    DiagonalNormal,
    Dirichlet,
    LKJCholesky,
    MultivariateNormal,
    RelaxedCategorical,
)
from ._options import (
    Baseline,
    CompileOptions,
    Device,
    DrawOptions,
    Estimator,
    Jumps,
    MovingAverage,
    Precision,
    Progress,
    RunOptions,
    Sampling,
    Scoring,
    Target,
)
from ._outputs import Output, add_control, add_cost
from ._primitives import (
    Rule,
    bridged_normals,
    custom_derivative,
    require,
    restrict_to_support,
    standard_normal,
    standard_uniform,
    traced_precision,
    warn_unless,
    with_exact_logs,
)
from ._program import (
    Comparison,
    Program,
    Share,
    TargetResult,
    Trial,
    compare,
    compile,
    gpu_available,
)
from ._sampling import Distribution, Joint, Sampled, Support, sample, sample_with_log_prob
from ._solver import Solution, Solver, SolverOptions
from ._statistics import Interval, Statistic, Statistics
from ._training import (
    Adam,
    Goal,
    History,
    Optimizer,
    Sgd,
    Trainer,
    TrainOptions,
    cosine_decay,
    exponential_decay,
    maximize,
    minimize,
)
from ._values import Bool, Int, Matrix, Real, Vector

__version__ = ".".join(map(str, _core.version))

# fmt: off
__all__ = [
    "Adam", "Baseline", "Bernoulli", "Beta", "Binomial", "Bool", "Bounds", "Categorical", "Cauchy",
    "Chunk", "Comparison", "CompileOptions", "Data", "Device", "DiagonalNormal", "Dirichlet",
    "Distribution", "DrawOptions", "DrawReport", "Error", "Estimate", "EstimateWarning",
    "Estimator", "Exponential", "ExternalBuffers", "ExternalProgram", "Gamma", "Geometric", "Goal",
    "Gumbel", "HalfCauchy", "HalfNormal", "History", "Int", "Interval", "InverseGamma", "Joint",
    "Jumps", "LKJCholesky", "Laplace", "LogNormal", "Logistic", "Matrix", "Minibatch", "Mixture",
    "Monotone", "MovingAverage", "Multinomial", "MultivariateNormal", "NegativeBinomial", "Normal",
    "Optimizer", "OrderedLogistic", "Output", "Param", "Poisson", "Precision", "Program",
    "Progress", "Real", "RelaxedBernoulli", "RelaxedCategorical", "Rule", "RunOptions", "Sampled",
    "Sampling", "Scoring", "Sgd", "Share", "Solution", "Solver", "SolverOptions", "Statistic",
    "Statistics", "StudentT", "Support", "TanhNormal", "Target", "TargetResult", "TrainOptions",
    "Trainer", "Transformed", "Trial", "TruncatedNormal", "Uniform", "UniformInt", "Vector",
    "VonMises", "Weibull", "abs", "across", "add_control", "add_cost", "bridged_normals", "compare",
    "compile", "compile_external", "concat", "cos", "cosine_decay", "cumsum", "custom_derivative",
    "digamma", "dot", "erf", "erfc", "exp", "expm1", "exponential_decay", "floor", "fold",
    "fold_until", "gpu_available", "implicit", "importance", "interpolate", "kl_divergence",
    "lgamma", "linalg", "log", "log1p", "log_softmax", "logsumexp", "matvec", "max", "maximize",
    "min", "minimize", "mpi", "normal_quantile", "pow", "require", "restrict_to_support", "sample",
    "sample_with_log_prob", "search_sorted", "select", "select_continuous", "sigmoid", "simulate",
    "sin", "smooth_step", "softmax", "softplus", "sqrt", "square", "standard_normal",
    "standard_uniform", "stop_gradient", "straight_through", "sum", "tabulate", "tanh", "to_int",
    "traced_precision", "vi", "warn_unless", "with_exact_logs",
]
# fmt: on
