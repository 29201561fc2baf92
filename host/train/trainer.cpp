#include "montegrad/trainer.hpp"

#include <fmt/core.h>

#include "host/common/access.hpp"
#include "host/train/checkpoint.hpp"

namespace montegrad {

Trainer detail::trainer_of(Team team, const TrainOptions& options, Goal goal) {
  const auto training = std::make_shared<Training>(std::move(team), options, goal, true);
  static_cast<void>(training->optimizer.moving(training->layout()));
  for (std::size_t k = 0; k < options.logged.size(); ++k) static_cast<void>(training->logged_size(k));
  return Access::make<Trainer>(training);
}

Trainer::Trainer(std::shared_ptr<detail::Training> state) : state_(std::move(state)) {}
Trainer::Trainer(const Program& program, Goal goal, const TrainOptions& options)
    : Trainer(detail::trainer_of(detail::alone_with(program), options, goal)) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

detail::Training& Trainer::training() const {
  if (state_) return *state_;
  throw Error("A Trainer was used after it was moved from; its state went with the move. Use the new one.");
}

void Trainer::run() { run(training().options.steps); }

void Trainer::run(int steps) {
  const auto held = state_;  // a callback may replace or destroy this one
  detail::Training& own = training();
  own.team.agree(
      [&] {
        if (steps < 0)
          throw Error(
              fmt::format("A Trainer was asked for {} steps; it must not be negative. Check the count.", steps));
        return fmt::format("{} from {}", steps, own.steps_done());
      },
      "the steps to run");
  own.run_until(own.steps_done() + std::min(steps, own.options.steps - own.steps_done()));
}

int Trainer::step() const { return training().steps_done(); }
bool Trainer::is_done() const { return training().is_done(); }
const History& Trainer::history() const { return training().history; }

std::vector<double> Trainer::logged(const Output& output) const {
  const detail::Training& own = training();
  for (std::size_t k = 0; k < own.logs.size(); ++k) {
    if (detail::Access::state(own.options.logged[k]) == detail::Access::state(output)) return own.logs[k];
  }
  throw Error(fmt::format("Output {} was not logged. Put it in the option logged.", output.name()));
}

void Trainer::save(const std::filesystem::path& path) const {
  const detail::Training& own = training();
  own.team.agree(
      [&] {
        if (own.team.is_writer) detail::save_checkpoint(own, path);
        return "";
      },
      "their checkpoint");
}

void Trainer::load(const std::filesystem::path& path) {
  detail::Training& own = training();
  detail::Checkpoint found;
  own.team.agree(
      [&] {
        own.require_idle("load");
        found = detail::read_checkpoint(own, path);
        return found.fingerprint;
      },
      "their checkpoint");
  std::move(found).restore(own);
}

}  // namespace montegrad
