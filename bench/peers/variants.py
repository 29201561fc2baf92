"""The variants worth timing, by (device, peer) and workload.

The options are explained in jax_peer.py and torch_peer.py, except for two that
measure.py applies: `pin` (run on one core) and `fewer` (N / 16, so compare samples per second).
The CPU lists come from a sweep on a 2-core AVX2 machine. The CUDA lists are untuned.
"""

PHILOX, THREEFRY = "philox2x32", "threefry2x32"  # Threefry is the JAX default

# The unchunked variants that lead a list cannot win on CPU. They show what the obvious
# code costs in time and memory.
JAX_CPU = {
    "normal_pathwise": [
        THREEFRY,
        f"{PHILOX}+chunk17+cores",
        f"{PHILOX}+chunk16+cores",
        f"{PHILOX}+chunk16+cores+stderr",
    ],
    "normal_score": [f"{PHILOX}+chunk16+cores", f"{PHILOX}+chunk18+cores"],
    "funnel_elbo": [
        THREEFRY,
        f"{PHILOX}+chunk11+cores",
        f"{PHILOX}+chunk13+cores",
        f"{PHILOX}+chunk11+cores+stderr",
    ],
    "logistic_elbo": [
        f"{PHILOX}+chunk9+cores",
        f"{PHILOX}+chunk11+cores",
        f"{PHILOX}+chunk9+cores+stderr",
    ],
    "asian_greeks": [
        THREEFRY,
        f"{PHILOX}+scan+chunk9+cores",
        f"{PHILOX}+stream+forward+chunk14+cores",
        f"{PHILOX}+stream+forward+chunk14+cores+stderr",
    ],
    "gamma_implicit": [f"{PHILOX}+chunk{k}+cores+fewer" for k in (5, 6)],
    "policy_gradient": [f"{PHILOX}+chunk{k}+cores" for k in (11, 13)],
    "small_step": [f"{PHILOX}+pin", "philox4x32+pin", f"{PHILOX}+pin+loop"],
    "heston_greeks": [f"{PHILOX}+chunk{k}+cores{how}" for k in (9, 12) for how in ("", "+forward")],
    "local_volatility": [f"{PHILOX}+chunk{k}+cores" for k in (9, 11, 13)],
}

TORCH_CPU = {
    "normal_pathwise": ["eager", "eager+chunk16+cores", "compile+chunk18+cores"],
    "normal_score": ["eager+chunk16+cores", "compile+chunk18+cores"],
    "funnel_elbo": ["eager+chunk12+cores", "eager+chunk13+cores"],
    "logistic_elbo": ["eager+chunk11+cores", "compile+chunk11+cores"],
    "asian_greeks": ["eager", "eager+chunk9+cores", "eager+chunk10+cores"],
    "gamma_implicit": ["eager", "eager+chunk16+cores"],
    "policy_gradient": ["eager+chunk14", "compile+chunk14"],
    "small_step": ["eager+pin", "compile+pin"],
    "heston_greeks": ["eager+chunk13+cores", "eager+chunk15+cores"],
    "local_volatility": ["eager+chunk13+cores", "eager+chunk15+cores"],
}


def _jax_cuda(chunk: int, *extra: str) -> list[str]:
    return [THREEFRY, PHILOX, f"rbg+chunk{chunk}", *(f"{THREEFRY}+{e}" for e in extra)]


def _torch_cuda(chunk: int) -> list[str]:
    return [f"eager+chunk{chunk}", f"compile+chunk{chunk}", f"fused+chunk{chunk}"]


JAX_CUDA = {
    "normal_pathwise": _jax_cuda(26, "stderr"),
    "normal_score": _jax_cuda(26),
    "funnel_elbo": _jax_cuda(21, "stderr"),
    "logistic_elbo": _jax_cuda(17, "stderr"),
    "asian_greeks": _jax_cuda(
        18, "stream+forward", "stream+forward+stderr", "stream+forward+unroll12"
    ),
    "gamma_implicit": [THREEFRY, PHILOX],
    "policy_gradient": _jax_cuda(20, "unroll32"),
    "small_step": [THREEFRY, PHILOX, f"{THREEFRY}+loop", f"{THREEFRY}+loop+graph"],
    "heston_greeks": _jax_cuda(19, "forward", "forward+unroll8"),
    "local_volatility": _jax_cuda(19, "unroll8"),
}

TORCH_CUDA = {
    "normal_pathwise": _torch_cuda(28),
    "normal_score": _torch_cuda(28),
    "funnel_elbo": _torch_cuda(23),
    "logistic_elbo": _torch_cuda(19),
    "asian_greeks": _torch_cuda(20),
    "gamma_implicit": ["eager+chunk26", "compile+chunk26"],
    "policy_gradient": _torch_cuda(22),
    "small_step": ["eager", "eager+graph", "fused+graph"],
    "heston_greeks": ["eager+chunk21", "eager+chunk21+graph"],
    "local_volatility": ["eager+chunk21", "eager+chunk21+graph"],
}

VARIANTS = {
    ("cpu", "jax"): JAX_CPU,
    ("cpu", "torch"): TORCH_CPU,
    ("cuda", "jax"): JAX_CUDA,
    ("cuda", "torch"): TORCH_CUDA,
}

# Training steps. Their options are explained in training_jax.py and training_torch.py.
_BLOCKS = ["rows2000", "rows2000+columns", "rows500"]
_REGRESSION = [f"{THREEFRY}+{how}{cores}" for how in _BLOCKS for cores in ("", "+cores")]
JAX_TRAINING_CPU = {
    "logistic": _REGRESSION,
    "poisson": _REGRESSION,
    "hierarchy": [THREEFRY, PHILOX, f"{PHILOX}+sorted", f"{THREEFRY}+cores"],
    "autoencoder": [THREEFRY, f"{THREEFRY}+cores"],
    "policy_network": [
        f"{THREEFRY}+steps{n}{cores}" for n in (4, 25, 200) for cores in ("", "+cores")
    ],
}
TORCH_TRAINING_CPU = {
    "logistic": ["eager+columns", "eager+rows4000", "compile"],
    "poisson": ["eager+rows2000", "compile"],
    "hierarchy": ["eager", "compile"],
    "autoencoder": ["eager", "compile"],
    "policy_network": ["eager"],
}
TRAINING_VARIANTS = {
    ("cpu", "jax"): JAX_TRAINING_CPU,
    ("cpu", "torch"): TORCH_TRAINING_CPU,
    ("cuda", "jax"): {
        name: [THREEFRY, f"{THREEFRY}+loop", f"{THREEFRY}+loop+graph", "rbg+loop"]
        for name in JAX_TRAINING_CPU
    }
    | {"policy_network": [THREEFRY, f"{THREEFRY}+graph", f"{THREEFRY}+unroll20+graph"]},
    ("cuda", "torch"): {
        name: ["eager", "eager+graph", "compile+graph"] for name in TORCH_TRAINING_CPU
    },
}
