#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "montegrad/train.hpp"

namespace MONTEGRAD_API montegrad {

enum class Goal : std::uint8_t { minimize, maximize };

/// `minimize` or `maximize` in parts. However a run is cut up, saved and loaded, it ends with the bits of one call.
class Trainer {
 public:
  Trainer(const Program& program, Goal goal, const TrainOptions& options = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// Takes the steps that are left of `options.steps`, or at most so many of them. It returns early if `on_step` or
  /// `patience` says so. A step that throws changes nothing.
  void run();
  void run(int steps);

  /// How many have been taken.
  int step() const;
  /// Whether all have, or `patience` has run out.
  bool is_done() const;
  const History& history() const;
  /// The value of one of `options.logged` before each step, with a step's elements side by side.
  std::vector<double> logged(const Output& output) const;

  /// Writes a safetensors file: see docs/checkpoints.md. If that fails, any old file is left whole.
  void save(const std::filesystem::path& path) const;
  /// Takes up the run that was saved or, from a file of weights alone, starts again from them. If it throws, nothing
  /// has changed.
  void load(const std::filesystem::path& path);

 private:
  friend detail::Access;
  explicit Trainer(std::shared_ptr<detail::Training> state);
  detail::Training& training() const;
  std::shared_ptr<detail::Training> state_;
};

}  // namespace MONTEGRAD_API montegrad
