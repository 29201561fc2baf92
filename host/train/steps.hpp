// What training needs of whoever runs its steps. montegrad::mpi gives its own.
#pragma once

#include <optional>

#include "host/statistics/estimate_state.hpp"
#include "montegrad/trainer.hpp"

namespace montegrad::detail {

struct Team {
  /// Runs one step's samples, passes their gradient to `use`, and returns their estimate. It first asks for the step's
  /// `scale` of the learning rate, which its members must agree on.
  std::function<Estimate(const RunOptions&, const std::function<double()>& scale, const UseGradient& use)> step;
  /// Runs some work in every member, and throws in all if it fails in any, or if they return different texts.
  std::function<void(const std::function<std::string()>& work, const char* what)> agree =
      [](const auto& work, const char* /*what*/) { work(); };
  std::optional<Program> program;  // this member's
  bool is_alone = true;
  bool is_writer = true;  // of files and progress
};

Team alone_with(const Program& program);

History train(Team team, const TrainOptions& options, Goal goal);
Trainer trainer_of(Team team, const TrainOptions& options, Goal goal);

}  // namespace montegrad::detail
