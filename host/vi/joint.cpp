#include "host/vi/joint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/ir/analysis.hpp"
#include "host/trace/input_state.hpp"
#include "host/trace/tracer.hpp"
#include "host/vi/transforms.hpp"
#include "montegrad/distributions/categorical.hpp"
#include "montegrad/math.hpp"
#include "montegrad/objective.hpp"

namespace montegrad::detail {
namespace {

using trace::Tracer;

constexpr int most_combinations = 1024;
constexpr int most_free = 1 << 20;

constexpr const char* changed_between_calls =
    "the model declared other names or sizes than when it was first called; it must be the same each time. Take any "
    "state out of it.";

void refuse_noise_in(Real log_density) {
  Tracer& t = Tracer::current();
  const ir::Id total = t.node(log_density);
  const ir::Graph& g = t.b.graph();
  const ir::Flags used = ir::find_upstream(g, [&](ir::Id id) { return id == total; }, ir::every_edge);
  for (ir::Id id = 0; id < g.size(); ++id) {
    if (!used[id] || g[id].op != ir::Op::noise) continue;
    Tracer::at(g[id].place)
        .fail(
            "the model's log density depends on this draw, which vi::fit cannot infer. Make it with latent, not "
            "sample.");
  }
}

}  // namespace

std::string Named::element_name(int element) const {
  if (rank < 2) return rank == 0 ? name : fmt::format("{}[{}]", name, element);
  return fmt::format("{}[{}][{}]", name, element / cols, element % cols);
}

ModelRun::ModelRun(const std::function<void(vi::Model&)>& model, std::optional<Vector> free, Int combination,
                   const std::vector<Named>* expected)
    : free_(std::move(free)),
      combination_(combination),
      expected_(expected),
      loop_(Tracer::current().b.current_loop()) {
  vi::Model m(*this);
  log_density = trace::total_of([&] { model(m); });
  if (expected != nullptr && names.size() != expected->size()) Tracer::current().fail(changed_between_calls);
}

void ModelRun::declare(const Named& named, Place place) {
  const Tracer& t = Tracer::at(place);
  if (t.b.current_loop() != loop_) {
    t.fail(fmt::format(
        "{} is declared inside a loop, which is traced only once. Declare a Vector outside, with a size, and index it.",
        named.name));
  }
  if (std::ranges::count(names, named.name, &Named::name) > 0)
    t.fail(fmt::format("the name {} is used twice; each latent and record needs its own. Rename one.", named.name));
  if (expected_ != nullptr && (names.size() >= expected_->size() || (*expected_)[names.size()] != named))
    t.fail(changed_between_calls);
  names.push_back(named);
}

Vector ModelRun::continuous(Named named, const Support& support, Place place) {
  Tracer& t = Tracer::at(place);
  named.free_size = vi::free_size(support, named.rows);
  if (named.rows < 1 || named.free_size < 1 || named.free_size > most_free - dimension) {
    t.fail(fmt::format(
        "latent {} has size {}; it needs at least {}, and all the latents may have {} together. Check the size.",
        named.name, named.rows, support.joint == Support::Joint::simplex ? 2 : 1, most_free));
  }
  declare(named, place);
  const Vector own = free_ ? free_->slice(Index(dimension, place), named.free_size)
                           : t.wrap<Vector>(t.input(make_hidden_input(named.name, place, named.free_size, false)));
  dimension += named.free_size;
  const vi::Constrained made = vi::constrain(support, named.rows, own, named.name, place);
  add_cost(made.log_jacobian);
  return values.emplace_back(made.values);
}

Vector ModelRun::discrete(Named named, const Support& support, std::vector<Int>& outcomes, Place place) {
  const Tracer& t = Tracer::at(place);
  named.outcomes = support.outcomes;
  if (support.outcomes == 0) {
    t.fail(
        fmt::format("latent {} is discrete, with no list of outcomes to sum over. Use a Categorical, or a "
                    "continuous prior.",
                    named.name));
  }
  declare(named, place);
  std::vector<Real> numbers;
  for (int k = 0; k < named.rows; ++k) {
    if (support.outcomes > most_combinations / combinations || k > most_combinations) {
      t.fail(
          fmt::format("with {}, the discrete latents have more than {} combinations, which is the limit. Use sum_out "
                      "for each datum's own.",
                      named.name, most_combinations));
    }
    numbers.emplace_back(outcomes.emplace_back(combination_ / combinations % support.outcomes));
    combinations *= support.outcomes;
  }
  return values.emplace_back(numbers);
}

void ModelRun::record(const Named& named, const Vector& value, Place place) {
  declare(named, place);
  values.push_back(value);
}

Joint::Joint(const std::function<void(vi::Model&)>& model, Place place) : model_(model), place_(place) {
  const auto discover = [&] {
    Tracer::at(place).takes_all_rows = true;
    const ModelRun run(model, std::nullopt, 0, nullptr);
    refuse_noise_in(run.log_density);
    names = run.names;
    dimension = run.dimension;
    combinations_ = run.combinations;
  };
  const trace::Trace traced = trace::record(discover, {});
  if (!traced.series.empty())
    throw Error(
        fmt::format("{}: the model of vi::fit uses an Output or across; they work under compile. Use its own record.",
                    traced.series[0].place.text()));
  if (dimension == 0)
    throw Error(fmt::format(
        "{}: vi::fit was given a model with no continuous latent, so it has no guide to fit. Declare one with latent.",
        place.text()));
}

Vector Joint::log_densities(const Vector& free) const {
  return tabulate(combinations_, [&](Int k) { return ModelRun(model_, free, k, &names).log_density; }, place_);
}

Real Joint::log_density(const Vector& free, bool takes_all_rows) const {
  const trace::Scoped rows(Tracer::current().takes_all_rows, takes_all_rows);
  return combinations_ == 1 ? ModelRun(model_, free, 0, &names).log_density : logsumexp(log_densities(free));
}

Vector Joint::values(const Vector& free) const {
  Tracer& t = Tracer::current();
  const trace::Scoped rows(t.takes_all_rows, true);
  const Int combination = combinations_ == 1
                              ? Int(0)
                              : sample(Categorical::from_logits(log_densities(free), place_), DrawOptions(), place_);
  const ModelRun run(model_, free, combination, &names);
  std::vector<ir::Id> parts;
  parts.reserve(run.values.size());
  for (const Vector& value : run.values) parts.push_back(t.node(value));
  return t.wrap<Vector>(t.b.make(ir::Op::concat, parts));
}

const std::string& Joint::owner_of(int coordinate) const {
  auto owner = names.begin();
  while ((coordinate -= owner->free_size) >= 0 && owner + 1 != names.end()) ++owner;
  return owner->name;
}

}  // namespace montegrad::detail
