#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include "montegrad/distributions/categorical.hpp"
#include "montegrad/math.hpp"
#include "montegrad/sample.hpp"

namespace MONTEGRAD_API montegrad {
namespace detail {

/// All of a Mixture that does not depend on the type of its components.
class MixtureWeights {
 public:
  MixtureWeights(const Vector& logits, Place place);

  /// The log of the weighted sum of exp(term(k)).
  Real log_sum(const std::function<Real(Int)>& term) const;
  Support union_of(const std::function<Support(Int)>& support) const;
  /// It draws a component, and leaves in `options` those that are for the draw from it.
  Int choose(DrawOptions& options, Place place) const;

 private:
  Vector log_weights_;
  Place place_;
};

}  // namespace detail

/// A draw from `component(k)`, where k has these logits. The choice of k is scored or enumerated, and the component
/// keeps its own estimator. There may be 4,096 components. Keep what `component` refers to alive.
template <class Component>
class Mixture {
  using Law = std::remove_cvref_t<std::invoke_result_t<const Component&, Int>>;

 public:
  static constexpr std::string_view name = "Mixture";
  Mixture(const Vector& logits, Component component, Place place = Place::current())
      : weights_(logits, place), component_(std::move(component)) {}

  template <class T>
    requires requires(const Law& law, const T& x) { law.log_prob(x); }
  Real log_prob(const T& x) const {
    return weights_.log_sum([&](Int k) { return component_(k).log_prob(x); });
  }
  Real cdf(Real x) const { return exp(log_cdf(x)); }
  Real log_cdf(Real x) const {
    return weights_.log_sum([&](Int k) { return component_(k).log_cdf(x); });
  }
  Real log_survival(Real x) const {
    return weights_.log_sum([&](Int k) { return component_(k).log_survival(x); });
  }
  Support support() const {
    return weights_.union_of([&](Int k) { return component_(k).support(); });
  }
  int event_size() const
    requires requires(const Law& law) { law.event_size(); }
  {
    return component_(Int(0)).event_size();
  }

  auto draw() const { return sample_in_stages({}, {}).value; }
  auto sample_in_stages(DrawOptions options, Place place) const {
    const Int k = weights_.choose(options, place);
    auto value = montegrad::sample(component_(k), options, place);
    return Sampled<decltype(value)>{value, log_prob(value)};
  }

 private:
  detail::MixtureWeights weights_;
  Component component_;
};

}  // namespace MONTEGRAD_API montegrad
