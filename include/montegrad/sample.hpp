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
///
/// One that is made of other draws, each with its own estimator, also has `sample_in_stages(options, place)`.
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
  /// Any but `plain` makes the draw scored, and is refused unless the distribution has it.
  Scoring scoring = Scoring::plain;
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

/// Gives either form of a distribution the members of the second.
template <class D>
struct InLatentForm {
  static constexpr bool has_latent = requires(const D& given) { given.draw_latent(); };

  auto draw() const {
    if constexpr (has_latent)
      return d.draw_latent();
    else
      return d.draw();
  }
  auto value_of(auto& latent) const {
    if constexpr (has_latent)
      return d.from_latent(latent);
    else
      return latent;
  }
  Real log_prob(auto& latent) const {
    if constexpr (has_latent)
      return d.latent_log_prob(latent);
    else
      return d.log_prob(latent);
  }

  /// `see` is shown the latent.
  auto sample(const DrawOptions& options, Place place, auto see) const {
    DrawRecorder recorder(D::name, d.support(), options, place);
    auto latent = draw();
    recorder.mark(StateRefs(latent));
    see(latent);
    auto value = value_of(latent);
    if constexpr (has_latent && std::same_as<decltype(value), Real>) recorder.note_value(value);
    const Real density = recorder.finish([&] { return log_prob(latent); });
    return Sampled<decltype(value)>{value, density};
  }

  const D& d;
};

template <class D>
concept DrawnInStages = requires(const D& d) { d.sample_in_stages(DrawOptions(), Place()); };

}  // namespace detail

/// A draw with its log density, which is computed from before any rounding or transform, so it is always finite.
template <Distribution D>
auto sample_with_log_prob(const D& d, const DrawOptions& options = {}, Place place = Place::current()) {
  if constexpr (detail::DrawnInStages<D>) {
    return d.sample_in_stages(options, place);
  } else {
    return detail::InLatentForm<D>{d}.sample(options, place, [](const auto& /*latent*/) {});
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
