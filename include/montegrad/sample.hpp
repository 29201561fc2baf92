#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string_view>

#include "montegrad/loops.hpp"
#include "montegrad/options.hpp"
#include "montegrad/primitives.hpp"

namespace MONTEGRAD_API montegrad {

/// What `sample` needs: a `name`, a `support()`, `log_prob(x)`, and `draw()`, which turns raw noise into a value.
/// A continuous draw must be continuous in the arguments, and have the right derivative in them.
///
/// A distribution whose values lose information to rounding has three members in place of `draw()`:
/// `draw_latent()`; `from_latent(l)`, the value; and `latent_log_prob(l)`, which is `log_prob(from_latent(l))`
/// computed without that loss. The map from latent to value must not depend on the arguments.
template <class D>
concept Distribution = requires(const D& d) {
  { D::name } -> std::convertible_to<std::string_view>;
  { d.support() } -> std::convertible_to<Support>;
} && (requires(const D& d) { d.log_prob(d.draw()); } || requires(const D& d) {
  d.from_latent(d.draw_latent());
  d.latent_log_prob(d.draw_latent());
});

struct DrawOptions {
  Estimator estimator = Estimator::automatic;
  /// A guess at the costs that follow from this draw, used in place of the program's baseline if the draw is
  /// scored. It exists before the draw does, so it cannot depend on it.
  std::optional<Real> baseline{};
  /// Parameters that only the baseline uses are a critic. Their gradient is that of half its squared error.
  bool fit_baseline = true;
  /// Holds the distribution's arguments constant in the log_prob that `sample_with_log_prob` returns ("sticking
  /// the landing"). Refused if the support moves, or the objective is not linear in that log_prob.
  bool path_derivative = false;
};

template <class T>
struct Sampled {
  T value;
  Real log_prob;
};

namespace detail {

/// Records one draw. Construct it, run the sampler, then `mark` the result and `finish`.
class DrawRecorder {
 public:
  DrawRecorder(std::string_view name, const Support& support, const DrawOptions& options, Place place);
  DrawRecorder(const DrawRecorder&) = delete;
  DrawRecorder& operator=(const DrawRecorder&) = delete;
  /// If the distribution threw, the trace goes on without this draw.
  ~DrawRecorder();
  void mark(const StateRefs& latent);
  /// What the marked latent stands for.
  void note_value(Real value) const;
  /// Returns the log density that the caller is to see.
  Real finish(const std::function<Real()>& log_prob);

 private:
  Support support_;
  DrawOptions options_;
  int draw_ = -1;
  int node_ = -1;
  bool is_sampling_ = true;
  bool is_finished_ = false;
};

}  // namespace detail

/// A draw with its log density, which is computed from before any rounding or transform, so it is always finite.
template <Distribution D>
auto sample_with_log_prob(const D& d, const DrawOptions& options = {}, Place place = Place::current()) {
  detail::DrawRecorder recorder(D::name, d.support(), options, place);
  if constexpr (requires { d.draw_latent(); }) {
    auto latent = d.draw_latent();
    recorder.mark(detail::StateRefs(latent));
    auto value = d.from_latent(latent);
    if constexpr (std::same_as<decltype(value), Real>) recorder.note_value(value);
    const Real log_prob = recorder.finish([&] { return d.latent_log_prob(latent); });
    return Sampled<decltype(value)>{value, log_prob};
  } else {
    auto value = d.draw();
    recorder.mark(detail::StateRefs(value));
    const Real log_prob = recorder.finish([&] { return d.log_prob(value); });
    return Sampled<decltype(value)>{value, log_prob};
  }
}

template <Distribution D>
auto sample_with_log_prob(const D& d, Estimator estimator, Place place = Place::current()) {
  return sample_with_log_prob(d, DrawOptions{.estimator = estimator}, place);
}

/// A fresh draw, independent of all others given the distribution's arguments.
template <Distribution D>
auto sample(const D& d, const DrawOptions& options = {}, Place place = Place::current()) {
  return sample_with_log_prob(d, options, place).value;
}

template <Distribution D>
auto sample(const D& d, Estimator estimator, Place place = Place::current()) {
  return sample_with_log_prob(d, estimator, place).value;
}

}  // namespace MONTEGRAD_API montegrad
