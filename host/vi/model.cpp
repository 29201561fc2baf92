#include "montegrad/vi/model.hpp"

#include <fmt/core.h>

#include "host/trace/tracer.hpp"
#include "host/vi/joint.hpp"
#include "montegrad/math.hpp"
#include "montegrad/objective.hpp"

namespace montegrad::vi {

// A Model's terms go to the tracer, but it is a Model that users hold.
// NOLINTBEGIN(readability-convert-member-functions-to-static)
void Model::add_log_prob(Real term) { add_cost(term); }

/// The transform has put the value inside the support, so the prior's own test of that is left out.
void Model::add_prior(Real log_density) {
  trace::Tracer& t = trace::Tracer::current();
  const ir::Node& node = t.b[t.node(log_density)];
  const bool is_tested = node.op == ir::Op::select && node.seam() == ir::Seam::support;
  add_cost(is_tested ? t.wrap<Real>(node[1]) : log_density);
}

void Model::for_each(int count, const std::function<void(Int)>& body, Place place) {
  sum(count, [&](Int i) { return body(i), Real(0); }, place);
}

void Model::for_each(const Minibatch& rows, const std::function<void(Int)>& body, Place place) {
  rows.sum([&](Int i) { return body(i), Real(0); }, place);
}

void Model::sum_over(const Support& support, const std::function<void(Int)>& body, Place place) {
  constexpr int most = 65'536;
  if (support.outcomes < 1 || support.outcomes > most) {
    trace::Tracer::at(place).fail(fmt::format(
        "sum_out needs a fixed number of outcomes, up to {}. Use a Bernoulli, Categorical or UniformInt.", most));
  }
  add_cost(logsumexp(tabulate(support.outcomes, [&](Int k) { return trace::total_of([&] { body(k); }); }, place)));
}
// NOLINTEND(readability-convert-member-functions-to-static)

Int Model::discrete(const std::string& name, const Support& support, Place place) {
  std::vector<Int> outcomes;
  run_.discrete({name}, support, outcomes, place);
  return outcomes[0];
}

Real Model::scalar(const std::string& name, const Support& support, Place place) {
  if (support.discrete) return discrete(name, support, place);
  return run_.continuous({name}, support, place)[Index(0, place)];
}

Vector Model::vector(const std::string& name, const Support& support, int size, Place place) {
  std::vector<Int> outcomes;
  return support.discrete ? run_.discrete({name, 1, size}, support, outcomes, place)
                          : run_.continuous({name, 1, size}, support, place);
}

Matrix Model::square_matrix(const std::string& name, const Support& support, int side, Place place) {
  if (support.joint != Support::Joint::correlation_factor) {
    trace::Tracer::at(place).fail(fmt::format(
        "latent {} is a Matrix, but not a correlation factor. Declare a Vector, and make the Matrix from it.", name));
  }
  return {side, side, run_.continuous({name, 2, side, side}, support, place), place};
}

void Model::record(const std::string& name, Real value, Place place) { run_.record({name}, Vector{value}, place); }
void Model::record(const std::string& name, const Vector& values, Place place) {
  run_.record({name, 1, values.size()}, values, place);
}
void Model::record(const std::string& name, const Matrix& values, Place place) {
  run_.record({name, 2, values.rows(), values.cols()}, values.elements(), place);
}

}  // namespace montegrad::vi
