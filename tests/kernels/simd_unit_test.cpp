// The SIMD routines on every instruction set that this machine has.
#include <hwy/targets.h>

#include <limits>
#include <random>

#include "host/ir/op.hpp"
#include "kernels/simd/routines.hpp"
#include "tests/support/support.hpp"
#include "workloads.hpp"

namespace {

namespace simd = mg::kernels::simd;
using mg::ir::Op;

void on_each_instruction_set(const std::function<void()>& body) {
  std::string previous;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target | HWY_SCALAR | HWY_EMU128);
    SCOPED_TRACE(simd::instruction_set());
    if (std::exchange(previous, simd::instruction_set()) != simd::instruction_set()) body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

template <class T>
std::vector<T> awkward_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const T x : {T{0}, T{1}, T{0.5}, Limits::infinity(), Limits::max(), Limits::min(), Limits::denorm_min(), T{87.5},
                    T{88.7}, T{103}, T{708.5}, T{709.7}, T{744}}) {
    values.insert(values.end(), {x, -x});
  }
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> unit(-1, 1);
  while (values.size() < 4096)
    values.push_back(
        static_cast<T>(unit(random) * std::pow(10.0, values.size() % 3 == 0 ? 0 : 14 * std::pow(unit(random), 3))));
  return values;
}

template <class T>
void check_functions() {
  std::vector<T> x = awkward_values<T>(), first(x.size()), second(x.size());
  void* registers[] = {x.data(), first.data(), second.data()};
  const auto run = [&](simd::Elementwise op) {
    const int length = static_cast<int>(x.size());
    simd::Tile tile{.registers = registers};
    simd::elementwise_routine(sizeof(T) == 8, op, 0)(
        {.out = {1, length, true}, .in = {simd::Operand{0, length, true}}, .extra = {2, length, true}}, tile);
  };
  const auto expect_is = [&](const std::vector<T>& got, Op op) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double argument = x[i];
      const mg::ir::Strided operand{&argument};
      double wide = 0;
      mg::ir::evaluate(op, 1, &operand, &wide);
      const auto exact = static_cast<T>(wide);
      if (got[i] == exact || (std::isnan(got[i]) && std::isnan(exact))) continue;
      ASSERT_NEAR(got[i], exact,
                  5 * std::numeric_limits<T>::epsilon() * std::abs(exact) + 2 * std::numeric_limits<T>::min())
          << mg::ir::info(op).name << " of " << x[i];
    }
  };
  for (const Op op : {Op::exp, Op::expm1, Op::log, Op::log1p, Op::sin, Op::cos, Op::tanh, Op::sigmoid, Op::softplus,
                      Op::sqrt, Op::floor, Op::erf, Op::erfc, Op::normal_quantile}) {
    run(static_cast<simd::Elementwise>(op));
    expect_is(first, op);
  }
  run(simd::Elementwise::sin_cos);
  expect_is(first, Op::sin);
  expect_is(second, Op::cos);
  run(simd::Elementwise::softplus_sigmoid);
  expect_is(first, Op::softplus);
  expect_is(second, Op::sigmoid);
}

TEST(Simd, FunctionsHoldForEveryInput) {
  on_each_instruction_set(check_functions<float>);
  on_each_instruction_set(check_functions<double>);
}

/// Many functions have a quicker form for a run of ordinary values, and another for a tile of few samples.
template <class T>
void check_neighbours() {
  constexpr int lanes = simd::lane_multiple, few = 8;
  const std::vector<T> mixed = awkward_values<T>();
  const auto run = [](Op op, std::vector<T> x, int used) {
    void* registers[] = {x.data()};
    const simd::Operand rows{0, static_cast<int>(x.size()) / lanes};
    simd::Tile tile{.registers = registers, .lanes = lanes, .used = used};
    simd::elementwise_routine(sizeof(T) == 8, static_cast<simd::Elementwise>(op), 0)({.out = rows, .in = {rows}}, tile);
    return x;
  };
  std::vector<T> alone;
  for (const T x : mixed) alone.insert(alone.end(), lanes, x);
  for (const Op op : {Op::exp, Op::expm1, Op::log, Op::sin, Op::cos, Op::normal_quantile}) {
    const std::vector<T> right = run(op, alone, lanes), whole = run(op, mixed, lanes), first = run(op, mixed, few);
    for (std::size_t i = 0; i < mixed.size(); ++i) {
      const auto is_right = [&](T y) {
        return y == right[i * lanes] || (std::isnan(y) && std::isnan(right[i * lanes]));
      };
      ASSERT_TRUE(is_right(whole[i]) && (i % lanes >= few || is_right(first[i])))
          << mg::ir::info(op).name << " of " << mixed[i];
    }
  }
}

TEST(Simd, NoLaneDependsOnItsNeighbours) {
  on_each_instruction_set(check_neighbours<float>);
  on_each_instruction_set(check_neighbours<double>);
}

TEST(Simd, EveryInstructionSetAgreesWithTheReference) {
  for (const bench::Workload& workload : bench::workloads()) {
    SCOPED_TRACE(workload.name);
    for (const Precision precision : {Precision::float32, Precision::float64}) {
      const auto run = [&](mg::Device device) {
        return mg::compile(workload.model, {.device = device, .precision = precision})
            .estimate({.samples = 61, .seed = 5});
      };
      const mg::Estimate reference = run(mg::Device::reference);
      on_each_instruction_set(
          [&] { support::expect_close(run(mg::Device::cpu), reference, workload.params, precision); });
    }
  }
}

}  // namespace
