#include <ranges>
#include <utility>

#include "tests/random_models/model.hpp"

namespace random_models {

namespace {

struct Shrinker {
  template <class T>
  void attempt(T& field, T simpler) {
    const T old = std::exchange(field, simpler);
    if (old != simpler && !fails(model)) field = old;
  }

  void simplify(std::vector<Statement>& body) {
    for (Statement& s : std::views::reverse(body)) {
      attempt(s.off, true);
      if (s.off) continue;
      for (bool* flag : {&s.path_derivative, &s.adds_log_prob}) attempt(*flag, false);
      attempt(s.baseline, -1);
      attempt(s.estimator, mg::Estimator::automatic);
      attempt(s.poison, 0);
      simplify(s.body);
    }
  }

  Model& model;
  const std::function<bool(const Model&)>& fails;
};

}  // namespace

Model shrink(Model model, const std::function<bool(const Model&)>& fails) {
  Shrinker shrinker{model, fails};
  for (int round = 0; round < 2; ++round) {
    shrinker.simplify(model.body);
    for (int* choice : {&model.sampling, &model.baseline}) shrinker.attempt(*choice, 0);
    for (bool* flag : {&model.all_scored, &model.control, &model.boundary}) shrinker.attempt(*flag, false);
    for (int& cost : model.costs) shrinker.attempt(cost, fixed_input(model.types[cost]));
  }
  return model;
}

}  // namespace random_models
