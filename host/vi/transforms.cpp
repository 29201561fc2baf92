#include "host/vi/transforms.hpp"

#include <fmt/core.h>

#include <cmath>

#include "host/distributions/correlation.hpp"
#include "montegrad/math.hpp"

namespace montegrad::vi {
namespace {

using Joint = Support::Joint;

/// Each element breaks a share off what is left. Zeros give equal elements.
Constrained onto_simplex(const Vector& free) {
  std::vector<double> offsets;
  for (int left = free.size(); left > 0; --left) offsets.push_back(std::log(left));
  const Vector logits = free - Vector(offsets), nothing{0};
  const Vector logs = concat(-softplus(-logits), nothing) + concat(nothing, cumsum(-softplus(logits)));
  return {exp(logs), sum(logs)};
}

Constrained ascending(Real low, const Vector& free, Place place) {
  if (!detail::is_unbounded(low)) return {low + cumsum(exp(free)), sum(free)};
  if (free.size() == 1) return {free, 0};
  const Vector log_gaps = free.slice(Index(1, place), free.size() - 1);
  return {cumsum(concat(free.slice(Index(0, place), 1), exp(log_gaps))), sum(log_gaps)};
}

}  // namespace

int free_size(const Support& support, int size) {
  if (support.joint == Joint::correlation_factor) return distributions::CorrelationFactor::free_size(size);
  return support.joint == Joint::simplex ? size - 1 : size;
}

Constrained constrain(const Support& support, int size, const Vector& free, const std::string& name, Place place) {
  if (support.joint == Joint::simplex) return onto_simplex(free);
  if (support.joint == Joint::ordered) return ascending(support.low, free, place);
  if (support.joint == Joint::correlation_factor) {
    const distributions::CorrelationFactor made(size, free);
    return {made.factor().elements(), made.log_jacobian()};
  }
  const auto finite = [&](Real x, Real positive, const char* what, const char* must_be) {
    const Rule rule{fmt::format("latent {}: {}", name, what), must_be, "For no bound, write infinity as a C++ number."};
    return require(x, positive > 0 && abs(x) < HUGE_VAL, x, rule, place);
  };
  const bool has_low = !detail::is_unbounded(support.low), has_high = !detail::is_unbounded(support.high);
  if (!has_low && !has_high) return {free, 0};
  if (!has_high) return {finite(support.low, 1, "its bound", "finite") + exp(free), sum(free)};
  if (!has_low) return {finite(support.high, 1, "its bound", "finite") - exp(free), sum(free)};
  const Real width = finite(support.high - support.low, support.high - support.low, "its upper bound less its lower",
                            "positive and finite");
  return {support.low + width * sigmoid(free), size * log(width) - sum(softplus(free) + softplus(-free))};
}

}  // namespace montegrad::vi
