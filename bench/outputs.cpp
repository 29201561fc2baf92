#include "outputs.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <chrono>
#include <cmath>
#include <vector>

namespace bench {
namespace {

namespace mg = montegrad;
using mg::Int, mg::Real;

/// The runs of one program, on one thread.
class Timed {
 public:
  Timed(mg::Program program, std::uint64_t samples) : program_(std::move(program)), samples_(samples) {
    static_cast<void>(program_.estimate({.samples = samples}));
  }

  mg::Estimate run(std::uint64_t seed) {
    const auto start = std::chrono::steady_clock::now();
    const mg::Estimate estimate =
        program_.estimate({.samples = samples_, .seed = seed, .threads = 1, .keep_batches = true});
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return estimate;
  }

  double seconds = 0;

 private:
  mg::Program program_;
  std::uint64_t samples_;
};

void time_ratio(benchmark::State& state, Timed own, Timed peer) {
  for (std::uint64_t seed = 0; [[maybe_unused]] auto iteration : state) {
    own.run(++seed);
    peer.run(seed);
  }
  state.counters["times"] = own.seconds / peer.seconds;
}

struct Market {
  Real price(int steps) const {
    const auto next = [&](Int, Real s) {
      return mg::sample(
          mg::LogNormal(log(s) + (rate - yield - square(vol) / 2) * years / steps, vol * sqrt(years / steps)));
    };
    return mg::fold(steps, Real(spot), next);
  }
  Real discount() const { return exp(-rate * years); }

  mg::Param<Real> spot{"spot", 100.0}, vol{"vol", 0.2}, rate{"rate", 0.05}, yield{"yield", 0.0}, years{"years", 1.0};
};

/// 100 strikes against one.
void strikes(benchmark::State& state, mg::Device device, int steps) {
  const Market m;
  const mg::Output calls("calls");
  std::vector<double> levels(100);
  for (double level = 50; double& x : levels) x = level++;
  const mg::Data strikes("strikes", levels);
  const std::uint64_t samples = (1 << 23) / (steps + 8);
  time_ratio(state,
             {mg::compile([&] { calls.record(m.discount() * max(m.price(steps) - mg::Vector(strikes), 0)); },
                          {.device = device}),
              samples},
             {mg::compile([&] { return m.discount() * max(m.price(steps) - 100, 0); }, {.device = device}), samples});
}

/// A run with one Hessian-vector product, against the gradient alone. The product itself takes the ratio less 1.
void product(benchmark::State& state, mg::Device device, const std::function<Real(const mg::Vector&)>& model,
             int size) {
  const mg::Param w("w", std::vector<double>(size, 0.2));
  const mg::Data step("step", std::vector<double>(size, 1));
  const auto cost = [&] { return model(w); };
  time_ratio(state, {mg::compile(cost, {.device = device, .hessian_along = {{w, step}}}), 1 << 16},
             {mg::compile(cost, {.device = device}), 1 << 16});
}

Real funnel(const mg::Vector& w) {
  const mg::Vector z = w.slice(0, 32) + exp(w.slice(32, 32)) * mg::standard_normal(32);
  return square(z[0]) / 18 + 15.5 * z[0] + exp(-z[0]) * sum(square(z.slice(1, 31))) / 2 - sum(w.slice(32, 32));
}

Real smooth_asian(const mg::Vector& w) {
  const auto step = [&](Int, auto state) {
    const Real price =
        std::get<0>(state) * exp((w[0] - square(w[1]) / 2) / 252 + w[1] / std::sqrt(252) * mg::standard_normal());
    return std::tuple{price, std::get<1>(state) + price / 252};
  };
  return softplus(std::get<1>(mg::fold(252, std::tuple{500 * w[2], Real(0)}, step)) - 100);
}

/// The variance times time of a 252-step call's gamma, over that of a second difference of values, 1% apart.
void call_gamma(benchmark::State& state, mg::Device device) {
  Market m;
  const auto call = [&] { return m.discount() * max(m.price(252) - 100, 0); };
  Timed own(mg::compile(call, {.device = device, .hessian = {m.spot}}), 1 << 15);
  Timed bumped(mg::compile(call, {.device = device, .value_only = true}), 1 << 15);
  double own_variance = 0, bumped_variance = 0;
  for (std::uint64_t seed = 0; [[maybe_unused]] auto iteration : state) {
    const auto at = [&](double spot) { return m.spot.set(spot), bumped.run(seed); };
    ++seed;
    const mg::Estimate up = at(101), down = at(99), middle = at(100);
    bumped_variance += std::pow(up.minus(middle).minus(middle.minus(down)).value().std_error, 2);
    own_variance += std::pow(own.run(seed).hessian(m.spot, m.spot).std_error, 2);
  }
  state.counters["times"] = own_variance * own.seconds / (bumped_variance * bumped.seconds);
}

/// The variance of a digital that pays with probability 1e-4, and of its delta, over that with a shift.
void rare(benchmark::State& state, mg::Device device, int steps) {
  const Market m;
  const auto digital = [&] {
    return select(m.price(steps) > 100 * std::exp(0.03 + 0.2 * 3.719016), m.discount(), 0.0);
  };
  const std::uint64_t samples = std::max((1 << 24) / steps, 1 << 20);
  Timed plain(mg::compile(digital, {.device = device}), samples);
  Timed shifted(mg::compile(digital, {.device = device, .shift_normals = true}), samples);
  std::array<double, 2> value{}, delta{};
  for (std::uint64_t seed = 0; [[maybe_unused]] auto iteration : state) {
    ++seed;
    for (const int k : {0, 1}) {
      const mg::Estimate e = (k == 0 ? plain : shifted).run(seed);
      value.at(k) += std::pow(e.value().std_error, 2);
      delta.at(k) += std::pow(e.grad(m.spot).std_error, 2);
    }
  }
  state.counters["value"] = value[0] / value[1];
  state.counters["delta"] = delta[0] / delta[1];
  state.counters["times"] = shifted.seconds / plain.seconds;
}

}  // namespace

void add_outputs(const std::string& device_name, mg::Device device) {
  const auto add = [&](const std::string& name, auto function, const auto&... args) {
    benchmark::RegisterBenchmark(("outputs/" + name + "/" + device_name).c_str(), function, device, args...)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  };
  for (const int steps : {1, 12, 52, 252}) add("strikes_" + std::to_string(steps), strikes, steps);
  add("product_funnel", product, std::function(funnel), 64);
  add("product_asian", product, std::function(smooth_asian), 3);
  add("gamma", call_gamma);
  for (const int steps : {1, 252}) add("rare_" + std::to_string(steps), rare, steps);
}

}  // namespace bench
