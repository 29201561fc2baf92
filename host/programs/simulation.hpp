// Draws that leave the library.
#pragma once

#include "host/engine/engine.hpp"

namespace montegrad::detail {

enum Stream : std::uint8_t { draws_stream, costs_stream, draw_gradients_stream, direct_gradients_stream };

/// Returns its size.
int write_draw(const Vector& z, Place place);
/// See passes::half_of.
TracedModel half(TracedModel whole, bool writes_draws);

/// What a model returns in each sample, at the values that its inputs have now. It runs on the CPU, in float64.
class Simulation {
 public:
  Simulation(const std::function<Vector()>& model, Place place);

  int width() const { return width_; }
  /// Row after row.
  std::vector<double> rows(std::uint64_t samples, std::uint64_t seed, int threads = 0);

 private:
  int width_ = 0;
  Place place_;
  std::unique_ptr<Engine> engine_;
  engine::Snapshots inputs_;
};

}  // namespace montegrad::detail
