#include "tests/support/support.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

namespace support {

std::string name_of(const testing::TestParamInfo<Setup>& info) {
  const std::array<std::string, 3> names{"cpu", "reference", "gpu"};
  return names.at(static_cast<std::size_t>(info.param.backend)) +
         (info.param.precision == Precision::float32 ? "32" : "64");
}

std::vector<Setup> every_backend() { return {{Backend::cpu}, {Backend::reference}, {Backend::gpu}}; }

std::vector<Setup> every_setup() {
  std::vector<Setup> setups = every_backend();
  for (const Setup& setup : every_backend()) setups.push_back({setup.backend, Precision::float64});
  return setups;
}

std::vector<Setup> every_fast_setup() {
  std::vector<Setup> setups = every_setup();
  std::erase_if(setups,
                [](const Setup& setup) { return setup.backend != Backend::cpu && setup.backend != Backend::gpu; });
  return setups;
}

std::vector<mg::Statistic> flatten(const mg::Estimate& estimate, const Params& params) {
  std::vector<mg::Statistic> all{estimate.value()};
  for (const mg::AnyParam& param : params) std::ranges::copy(estimate.grad(param), std::back_inserter(all));
  return all;
}

Reader::Reader(const Params& params) : read_([=](const mg::Estimate& estimate) { return flatten(estimate, params); }) {}

Reader Reader::of_outputs(const std::vector<mg::Output>& outputs, const Params& params) {
  return Reader([=](const mg::Estimate& estimate) {
    std::vector<mg::Statistic> all;
    for (const mg::Output& output : outputs) {
      for (int k = 0; k < estimate.output_size(output); ++k)
        std::ranges::copy(flatten(estimate.output(output, k), params), std::back_inserter(all));
    }
    return all;
  });
}

Reader Reader::with_hessian(const Params& params) {
  return Reader([=](const mg::Estimate& estimate) {
    std::vector<mg::Statistic> all = flatten(estimate, params);
    for (auto row = params.begin(); row != params.end(); ++row) {
      for (auto column = row; column != params.end(); ++column)
        std::ranges::copy(estimate.hessian(*row, *column), std::back_inserter(all));
    }
    return all;
  });
}

void expect_unbiased(const mg::Program& program, const Reader& read, const std::vector<double>& exact) {
  const auto shortfall = [&](const mg::Estimate& estimate) {
    const std::vector<mg::Statistic> all = read(estimate);
    double worst = 0;
    for (std::size_t k = 0; k < exact.size(); ++k) {
      const double deviation = all.at(k).std_error * std::sqrt(estimate.samples());
      if (deviation > 0)
        worst = std::max(worst, 5 * all[k].std_error / (0.02 * std::max(std::abs(exact[k]), deviation / 10)));
    }
    return worst;
  };
  mg::Estimate estimate = program.estimate({.samples = 1 << 16, .seed = 1});
  while (shortfall(estimate) > 1) {
    const double needed = 1.1 * static_cast<double>(estimate.samples()) * std::pow(shortfall(estimate), 2);
    estimate = program.estimate({.samples = static_cast<std::uint64_t>(needed), .seed = 2});
  }
  const std::vector<mg::Statistic> all = read(estimate);
  ASSERT_EQ(all.size(), exact.size());
  for (std::size_t k = 0; k < exact.size(); ++k) {
    if (std::isnan(exact[k])) continue;
    const double rounding = 2e-6 * std::max(std::abs(exact[k]), 1.0);
    EXPECT_NEAR(all[k].mean, exact[k], 5 * all[k].std_error + rounding) << "component " << k << " of\n" << estimate;
  }
}

void expect_close(const mg::Estimate& a, const mg::Estimate& b, const Reader& read, Precision precision) {
  const std::vector<mg::Statistic> x = read(a);
  const std::vector<mg::Statistic> y = read(b);
  for (std::size_t k = 0; k < x.size(); ++k) {
    const double deviation = std::isnan(y[k].std_error) ? 0 : y[k].std_error * std::sqrt(b.samples());
    const double tolerance = (precision == Precision::float32 ? 3e-5 : 1e-11) * (std::abs(y[k].mean) + deviation + 0.3);
    EXPECT_NEAR(x[k].mean, y[k].mean, tolerance) << "component " << k;
    if (deviation > 0) {
      EXPECT_NEAR(x[k].std_error, y[k].std_error, tolerance) << "component " << k;
    }
  }
}

void expect_identical(const mg::Estimate& a, const mg::Estimate& b, const Reader& read) {
  const auto bits = [&](const mg::Estimate& estimate) {
    std::vector<std::uint64_t> all;
    for (const mg::Statistic& s : read(estimate))
      all.insert(all.end(), {std::bit_cast<std::uint64_t>(s.mean), std::bit_cast<std::uint64_t>(s.std_error)});
    return all;
  };
  EXPECT_EQ(bits(a), bits(b));
}

void expect_error(const std::function<void()>& call, const std::vector<std::string>& parts) {
  try {
    call();
    ADD_FAILURE() << "No error, where one was to say: " << parts.at(0);
  } catch (const mg::Error& error) {
    for (const std::string& part : parts) {
      EXPECT_NE(std::string(error.what()).find(part), std::string::npos)
          << '"' << part << "\" is not in: " << error.what();
    }
  }
}

bool has_warning(const mg::Estimate& estimate, const std::string& part) {
  return std::ranges::any_of(estimate.warnings(),
                             [&](const std::string& text) { return text.find(part) != std::string::npos; });
}

std::vector<mg::Statistic> variances(const mg::Program& program, const Reader& read, std::uint64_t samples, int seeds) {
  std::vector<mg::Statistic> sums;
  for (int seed = 0; seed < seeds; ++seed) {
    const mg::Estimate estimate = program.estimate({.samples = samples, .seed = 100U + seed});
    const std::vector<mg::Statistic> all = read(estimate);
    sums.resize(all.size());
    for (std::size_t k = 0; k < all.size(); ++k) {
      const double variance = all[k].std_error * all[k].std_error * static_cast<double>(estimate.samples());
      sums[k].mean += variance / seeds;
      sums[k].std_error += variance * variance / seeds;
    }
  }
  for (mg::Statistic& s : sums) s.std_error = std::sqrt(std::max(s.std_error - s.mean * s.mean, 0.0) / (seeds - 1));
  return sums;
}

double coverage(const mg::Program& program, const Reader& read, const std::vector<double>& exact,
                std::uint64_t samples) {
  int covered = 0;
  int tried = 0;
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const std::vector<mg::Statistic> all = read(program.estimate({.samples = samples, .seed = seed}));
    for (std::size_t k = 0; k < exact.size(); ++k) {
      const bool is_rounding_alone = all.at(k).std_error < 1e-7 && std::abs(all[k].mean - exact[k]) < 1e-6;
      if (std::isnan(exact[k]) || is_rounding_alone) continue;
      ++tried;
      covered += all.at(k).interval().contains(exact[k]) ? 1 : 0;
    }
  }
  return static_cast<double>(covered) / tried;
}

mg::Program on_cpu(const Model& model, mg::CompileOptions options) {
  options.device = mg::Device::cpu;
  return mg::compile(model, options);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
Environment::Environment(const char* name, const char* value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value, 1);
}

Environment::~Environment() { setenv(name_, before_.c_str(), 1); }
// NOLINTEND(concurrency-mt-unsafe)

bool gpu_is_simulated() {
  static const bool is_simulated =
      mg::compile([] { return mg::standard_normal(); }).explain().find("simulated") != std::string::npos;
  return is_simulated;
}

void OnBackend::SetUp() {
  if (GetParam().backend == Backend::gpu && !mg::gpu_available()) {
    ASSERT_EQ(std::getenv("MONTEGRAD_REQUIRE_GPU"), nullptr) << "There is no GPU.";  // NOLINT(concurrency-mt-unsafe)
    GTEST_SKIP() << "This test needs a GPU, and there is none.";
  }
}

void OnBackend::with_options(mg::CompileOptions options, const std::function<void(const mg::CompileOptions&)>& make) {
  const Backend backend = GetParam().backend;
  options.precision = GetParam().precision;
  options.device = backend == Backend::cpu         ? mg::Device::cpu
                   : backend == Backend::reference ? mg::Device::reference
                                                   : mg::Device::gpu;
  make(options);
}

mg::Program OnBackend::compile(const Model& model, const mg::CompileOptions& options) {
  std::vector<mg::Program> made;
  with_options(options, [&](const mg::CompileOptions& own) { made.push_back(mg::compile(model, own)); });
  return made.at(0);
}

OnBackend::Pair OnBackend::compile_pair(const Model& model, mg::CompileOptions options) {
  options.precision = GetParam().precision;
  return {compile(model, options), on_cpu(model, options)};
}

void OnBackend::expect_agreement(const Pair& programs, const Reader& read, std::uint64_t samples) {
  const mg::RunOptions run{.samples = samples, .seed = 11};
  const mg::Estimate own = programs.own.estimate(run);
  if (GetParam().backend != Backend::cpu) {
    expect_close(own, programs.cpu.estimate(run), read, GetParam().precision);
    return;
  }
  // A short run takes one thread, whatever it is offered. Shares always put samples in other tiles and lanes.
  std::vector<mg::Share> shares;
  for (const int index : {0, 1, 2}) shares.push_back(programs.cpu.estimate_share(index, 3, run));
  ASSERT_LT(shares[0].samples(), samples);
  expect_identical(own, programs.cpu.merge(shares), read);
}

void OnBackend::expect_right(const Pair& programs, const Reader& read, const std::vector<double>& exact) {
  expect_agreement(programs, read);
  if (is_fast()) expect_unbiased(programs.own, read, exact);
}

std::vector<double> OnBackend::evaluate_at(const Function& f, const std::vector<double>& point) {
  const mg::Param x("x", point);
  std::vector<double> means;
  for (const mg::Statistic& s :
       flatten(compile([&] { return f(per_sample(Vector(x))); }).estimate({.samples = 1}), {x}))
    means.push_back(s.mean);
  return means;
}

void OnBackend::expect_at(const Function& f, const std::vector<double>& point, const std::vector<double>& exact) {
  const mg::Param x("x", point);
  const std::vector<double> sampled = evaluate_at(f, point);
  const std::vector<mg::Statistic> hoisted = flatten(on_cpu([&] { return f(x); }).estimate({.samples = 1}), {x});
  ASSERT_EQ(sampled.size(), exact.size());
  for (std::size_t k = 0; k < exact.size(); ++k) {
    const double tolerance = exact[k] == 0 ? 1e-6 : 2e-5 * std::abs(exact[k]);
    EXPECT_NEAR(sampled[k], exact[k], tolerance)
        << "component " << k << " in a sample, at " << testing::PrintToString(point);
    EXPECT_NEAR(hoisted[k].mean, exact[k], tolerance) << "component " << k << " at " << testing::PrintToString(point);
  }
}

}  // namespace support
