#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <montegrad/montegrad.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace mg = montegrad;
using mg::Bool;
using mg::Estimator;
using mg::Int;
using mg::Precision;
using mg::Real;
using mg::Vector;

namespace support {

using Model = std::function<Real()>;
using Params = std::vector<mg::AnyParam>;

enum class Backend : std::uint8_t { cpu, reference, gpu };

struct Setup {
  Backend backend = Backend::cpu;
  Precision precision = Precision::float32;
};
std::string name_of(const testing::TestParamInfo<Setup>& info);

std::vector<Setup> every_setup();
std::vector<Setup> every_backend();     // in float32
std::vector<Setup> every_fast_setup();  // the CPU and the GPU

/// The value, then the gradients in this order.
std::vector<mg::Statistic> flatten(const mg::Estimate& estimate, const Params& params);

/// The statistics of an estimate that a check looks at: by default those of `flatten`.
class Reader {
 public:
  Reader() : Reader(Params()) {}
  Reader(std::initializer_list<mg::AnyParam> params) : Reader(Params(params)) {}
  Reader(const Params& params);
  explicit Reader(std::function<std::vector<mg::Statistic>(const mg::Estimate&)> read) : read_(std::move(read)) {}
  /// `flatten` of each element of each output.
  static Reader of_outputs(const std::vector<mg::Output>& outputs, const Params& params);
  /// `flatten`, and then the Hessian's block for each pair of parameters, of which the first is not the later.
  static Reader with_hessian(const Params& params);

  std::vector<mg::Statistic> operator()(const mg::Estimate& estimate) const { return read_(estimate); }

 private:
  std::function<std::vector<mg::Statistic>(const mg::Estimate&)> read_;
};

/// Runs a program with enough samples to see a bias of 2% of the larger of each result and a tenth of its per-sample
/// deviation, and allows five standard errors. `exact` is in the order of `read`; a NaN is not checked.
void expect_unbiased(const mg::Program& program, const Reader& read, const std::vector<double>& exact);

/// Two runs on the same noise agree to rounding.
void expect_close(const mg::Estimate& a, const mg::Estimate& b, const Reader& read, Precision precision);
void expect_identical(const mg::Estimate& a, const mg::Estimate& b, const Reader& read);

/// The call throws an Error whose text has each of these.
void expect_error(const std::function<void()>& call, const std::vector<std::string>& parts);
bool has_warning(const mg::Estimate& estimate, const std::string& part);

/// Squared standard error times samples, as a mean over seeds with its own standard error.
std::vector<mg::Statistic> variances(const mg::Program& program, const Reader& read, std::uint64_t samples, int seeds);

/// The fraction of 95% intervals that hold the exact values, over 1,000 seeds and every component that is random.
double coverage(const mg::Program& program, const Reader& read, const std::vector<double>& exact,
                std::uint64_t samples);

mg::Program on_cpu(const Model& model, mg::CompileOptions options = {});

/// Sets a variable while it lives. One that had no value is left empty.
class Environment {
 public:
  Environment(const char* name, const char* value);
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment();

 private:
  const char* name_;
  std::string before_;
};

/// While it lives, programs are compiled for this plan alone: "lanes" or "arrays".
struct OnlyPlan : Environment {
  explicit OnlyPlan(const char* plan) : Environment("MONTEGRAD_PLAN", plan) {}
};

/// As it is under scripts/simulate-gpu, where it is too slow for millions of samples.
bool gpu_is_simulated();

/// Exactly `x`, but computed in every sample and not once on the host.
inline Real per_sample(Real x) { return x + 0 * mg::standard_uniform(); }
inline Vector per_sample(const Vector& x) { return x + 0 * mg::standard_uniform(); }

/// One test body for every back end. It skips, visibly, where the back end cannot run.
class OnBackend : public testing::TestWithParam<Setup> {
 protected:
  void SetUp() override;

  static bool is_fast() {
    return GetParam().backend == Backend::cpu || (GetParam().backend == Backend::gpu && !gpu_is_simulated());
  }
  static bool is_single() { return GetParam().precision == Precision::float32; }
  /// Calls `make` with the options that select this back end.
  static void with_options(mg::CompileOptions options, const std::function<void(const mg::CompileOptions&)>& make);
  static mg::Program compile(const Model& model, const mg::CompileOptions& options = {});

  /// A model compiled for this back end, and for the CPU to compare with.
  struct Pair {
    mg::Program own, cpu;
  };
  static Pair compile_pair(const Model& model, mg::CompileOptions options = {});
  /// Draw for draw with the CPU. The CPU itself must give the same bits whole and in shares.
  static void expect_agreement(const Pair& programs, const Reader& read, std::uint64_t samples = 203);
  /// That, and on a fast back end also `expect_unbiased`.
  static void expect_right(const Pair& programs, const Reader& read, const std::vector<double>& exact);

  using Function = std::function<Real(const Vector&)>;
  /// The value of f at a point, then its gradient, as a sample computes them.
  static std::vector<double> evaluate_at(const Function& f, const std::vector<double>& point);
  /// They are right to a relative 2e-5, and so are they when f is computed once from the inputs.
  static void expect_at(const Function& f, const std::vector<double>& point, const std::vector<double>& exact);
};

}  // namespace support

#define OF(...) [](const Vector& x) -> Real { return __VA_ARGS__; }

#define ON_EVERY_SETUP(suite)                 \
  class suite : public support::OnBackend {}; \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(support::every_setup()), support::name_of)
#define ON_EVERY_BACKEND(suite)               \
  class suite : public support::OnBackend {}; \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(support::every_backend()), support::name_of)
