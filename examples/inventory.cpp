// Tunes an (s, S) stock policy: when stock falls below s, order up to S. The reorder point acts on the cost only by
// moving a jump, so all of its gradient is a boundary term.
#include <cstdio>
#include <montegrad/montegrad.hpp>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

void tune() {
  constexpr int periods = 50;
  constexpr double holding = 1, shortage = 9, for_an_order = 64, for_a_unit = 2;
  const mg::Param low("low", 30.0), high("high", 75.0);
  const mg::Program cost = mg::compile([&] {
    mg::fold(periods, mg::Real(high), [&](mg::Int, mg::Real stock) {
      const mg::Real left = stock - mg::sample(mg::Normal(20, 6));
      const mg::Bool order = left < low;
      const mg::Real ordering = select(order, for_an_order + for_a_unit * (high - left), 0.0);
      mg::add_cost((holding * max(left, 0) + shortage * max(-left, 0) + ordering) / periods);
      return select(order, high, left);
    });
  });

  const auto report = [&](int step, const mg::Estimate& e) {
    if (step % 50 == 0)
      std::printf("step %3d  s %5.1f  S %5.1f  cost %.2f\n", step, low.get(), high.get(), e.value().mean);
    return true;
  };
  mg::minimize(cost, {.method = mg::Adam{.learning_rate = 0.5},
                      .steps = 400,
                      .samples = 4096,
                      .schedule = mg::cosine_decay(),
                      .on_step = report});

  const mg::Statistic best = cost.estimate({.samples = 1 << 20}).value();
  std::printf("reorder below %.2f\norder up to %.2f\ncost a period %.3f +- %.3f\n", low.get(), high.get(), best.mean,
              best.std_error);
}

}  // namespace

int main() { return examples::run(tune); }
