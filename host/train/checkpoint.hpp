// docs/checkpoints.md has the format. Every version of it must go on loading.
#pragma once

#include <filesystem>

#include "host/engine/average_state.hpp"
#include "host/train/training.hpp"

namespace montegrad::detail {

/// One that has been checked against a training, and so can be restored without fail.
struct Checkpoint {
  void restore(Training& training) &&;

  std::map<std::shared_ptr<InputState>, std::vector<double>> values;
  decltype(OptimizerState::moments) moments;
  AverageState::Sums average;
  std::vector<Statistic> history;
  std::vector<std::vector<double>> logs;
  std::string fingerprint;  // of all that was read
};

void save_checkpoint(const Training& training, const std::filesystem::path& path);
Checkpoint read_checkpoint(const Training& training, const std::filesystem::path& path);

}  // namespace montegrad::detail
