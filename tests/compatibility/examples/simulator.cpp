// Tunes a simulation that the library cannot see into. A shop reorders one item for each that it sells: how many
// should it start with? The library draws a stock level, and learns from the simulated cost alone.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <montegrad/montegrad.hpp>
#include <queue>
#include <random>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

constexpr double sales_per_day = 2, mean_delivery_days = 2.5;
constexpr double holding_cost = 1, backlog_cost = 9;  // for each item and day

/// An ordinary discrete-event simulation. It returns the mean daily cost.
double simulate_shop(int stock, std::mt19937_64& random) {
  constexpr double warm_up = 10, days = 200;
  std::exponential_distribution between_sales(sales_per_day);
  std::uniform_real_distribution delivery_days(0.0, 2 * mean_delivery_days);
  std::priority_queue<double, std::vector<double>, std::greater<>> deliveries;
  double next_sale = between_sales(random), cost = 0;
  for (double now = 0; now < warm_up + days;) {
    const bool is_sale = deliveries.empty() || next_sale < deliveries.top();
    const double next = is_sale ? next_sale : deliveries.top();
    const double counted = std::clamp(next - warm_up, 0.0, days) - std::max(now - warm_up, 0.0);
    cost += counted * (stock > 0 ? holding_cost * stock : -backlog_cost * stock);
    now = next;
    if (is_sale) {
      --stock;
      deliveries.push(now + delivery_days(random));
      next_sale += between_sales(random);
    } else {
      ++stock;
      deliveries.pop();
    }
  }
  return cost / days;
}

/// By Palm's theorem the number of items on order is Poisson, and the best stock is a quantile of it.
int best_stock_in_theory() {
  const double mean = sales_per_day * mean_delivery_days;
  double mass = std::exp(-mean);
  int stock = 0;
  for (double covered = mass; covered < backlog_cost / (backlog_cost + holding_cost); covered += mass)
    mass *= mean / ++stock;
  return stock;
}

void tune() {
  const mg::Param logits("logits", std::vector<double>(20));
  const mg::ExternalProgram stock = mg::compile_external([&] { return mg::Categorical::from_logits(logits); });
  std::mt19937_64 random(1);
  const auto cost = [&](const mg::ExternalSample& sample) {
    return simulate_shop(static_cast<int>(sample.draw[0]), random);
  };

  const auto report = [](int step, const mg::Estimate& estimate) {
    if (step % 20 == 0) std::printf("step %4d  objective %6.3f\n", step, estimate.value().mean);
    return true;
  };
  mg::minimize(
      [&](const mg::RunOptions& run) { return stock.estimate(cost, run); },
      {.method = mg::Adam{.learning_rate = 0.1, .beta2 = 0.9}, .steps = 200, .samples = 256, .on_step = report});

  const std::vector<double> learned = logits.get();
  std::printf("stock in theory %d\n", best_stock_in_theory());
  std::printf("stock found %td\n", std::ranges::max_element(learned) - learned.begin());
}

}  // namespace

int main() { return examples::run(tune); }
