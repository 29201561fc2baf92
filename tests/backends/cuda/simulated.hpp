// The tests in this folder link the library's object files to the simulator, and so run on every machine.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/launch.hpp"
#include "tests/simulator/control.hpp"
#include "tests/support/support.hpp"

namespace support {

/// Each test starts with one free H100, no current context and an empty journal.
class OnSimulator : public testing::Test {
 protected:
  OnSimulator();

  static mg::Program on_gpu(const Model& model, mg::CompileOptions options = {});
  /// Empties the journal, and returns the launches of model kernels that `run` makes.
  struct Launched {
    std::uint64_t warps;
    mg::kernels::cuda::Launch launch;

    std::uint64_t samples() const {
      return std::uint64_t{launch.end_warp - launch.first_warp} * (launch.end_leaf - launch.first_leaf) *
             launch.slice.leaf;
    }
  };
  static std::vector<Launched> launches_of(const std::function<void()>& run);

  ptxsim::Settings& machine = ptxsim::settings();
  ptxsim::Journal& journal = ptxsim::journal();
  mg::Param<Real> mu{"mu", 1.0};
  Model small = [this] { return square(mg::sample(mg::Normal(mu, 1))); };
};

/// The cost is the square of a noisy entry of a table of parameters.
struct TableModel {
  explicit TableModel(int size);
  Real operator()() const { return square(prizes[mg::sample(mg::UniformInt(prizes.size()))] + mg::standard_normal()); }

  mg::Param<Vector> prizes;
};

}  // namespace support
