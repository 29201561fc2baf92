// REINFORCE with a learned baseline. The episodes are simulated inside the kernel.
#include "cartpole.hpp"

#include <cstdio>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

void train() {
  const mg::Program episode = mg::compile(examples::CartPole(std::mt19937(1)));
  std::printf("%s", episode.explain().c_str());

  const auto report = [](int step, const mg::Estimate& estimate) {
    if (step % 5 == 0) std::printf("step %4d  objective %6.1f\n", step, estimate.value().mean);
    return true;
  };
  mg::maximize(episode, {.method = mg::Adam{.learning_rate = 0.03}, .steps = 120, .samples = 512, .on_step = report});

  const mg::Statistic length = episode.estimate({.samples = 4096}).value();
  std::printf("mean length %.1f +- %.1f of %d\n", length.mean, length.std_error, examples::CartPole::max_steps);
}

}  // namespace

int main() { return examples::run(train); }
