// A Bayesian model, for vi::fit. docs/inference.md is the guide.
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <utility>

#include "montegrad/minibatch.hpp"
#include "montegrad/sample.hpp"

namespace MONTEGRAD_API montegrad {
namespace detail {

/// What `sample` would give, or a Real for a prior that has no sampler.
template <class D>
struct DrawnBy {
  using type = Real;
};
template <Distribution D>
struct DrawnBy<D> {
  using type = decltype(montegrad::sample(std::declval<const D&>()));
};

}  // namespace detail

namespace vi {

/// A prior whose log density is 0 on its support. Its bounds may be other latents.
class Flat {
 public:
  Flat() = default;
  static Flat above(Real low) { return Flat({.low = low}); }
  static Flat below(Real high) { return Flat({.high = high}); }
  static Flat between(Real low, Real high) { return Flat({low, high}); }
  /// These are for a latent with a size: it ascends, from above `low`; or it is positive, and sums to 1.
  static Flat ordered(Real low = Support().low) { return Flat({.low = low, .joint = Support::Joint::ordered}); }
  static Flat simplex() { return Flat({.low = 0, .high = 1, .joint = Support::Joint::simplex}); }

  Support support() const { return support_; }
  static Real log_prob(Real /*x*/) { return 0; }

 private:
  explicit Flat(Support support) : support_(std::move(support)) {}
  Support support_;
};

/// Collects a model's latents, and the terms of its log density. `latent`, `record` and `predict` each need a name of
/// their own, and must be outside loops. The others work anywhere.
class Model {
 public:
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// An unknown with this prior: a Real, a Vector or a Matrix, as the prior draws. An Int is summed out.
  template <class D>
  auto latent(const std::string& name, const D& prior, Place place = Place::current()) {
    using Value = typename detail::DrawnBy<D>::type;
    if constexpr (std::same_as<Value, Int>) {
      const Int k = discrete(name, prior.support(), place);
      add_log_prob(prior.log_prob(k));
      return k;
    } else if constexpr (std::same_as<Value, Vector>) {
      return latent(name, prior, prior.event_size(), place);
    } else if constexpr (std::same_as<Value, Matrix>) {
      Matrix x = square_matrix(name, prior.support(), prior.event_size(), place);
      add_prior(prior.log_prob(x));
      return x;
    } else {
      const Real x = scalar(name, prior.support(), place);
      add_prior(prior.log_prob(x));
      return x;
    }
  }

  /// `size` unknowns, each with this prior. For a prior that draws a Vector, that Vector's size.
  template <class D>
  Vector latent(const std::string& name, const D& prior, int size, Place place = Place::current()) {
    const Vector x = vector(name, prior.support(), size, place);
    if constexpr (std::same_as<typename detail::DrawnBy<D>::type, Vector>) {
      add_prior(prior.log_prob(x));
    } else {
      for_each(size, [&](Int i) { add_prior(prior.log_prob(x[Index(i, place)])); }, place);
    }
    return x;
  }

  /// Adds the log density of x. If the distribution is of x's elements, or of its rows, it adds that of each.
  template <class D, class T>
  void observe(const D& distribution, const T& x, Place place = Place::current()) {
    if constexpr (requires { distribution.log_prob(x); }) {
      add_log_prob(distribution.log_prob(x));
    } else if constexpr (requires { x.rows(); }) {
      for_each(x.rows(), [&](Int i) { observe(distribution, x[Index(i, place)], place); }, place);
    } else {
      for_each(x.size(), [&](Int i) { add_log_prob(distribution.log_prob(x[Index(i, place)])); }, place);
    }
  }

  void add_log_prob(Real term);

  /// A loop that stays a loop.
  void for_each(int count, const std::function<void(Int)>& body, Place place = Place::current());
  /// The same over all the rows. The search for a start takes only the minibatch, with its terms scaled.
  void for_each(const Minibatch& rows, const std::function<void(Int)>& body, Place place = Place::current());

  /// Sums over every outcome k of a discrete unknown, such as one datum's cluster. `body(k)` adds the terms that need
  /// k.
  template <Distribution D>
  void sum_out(const D& prior, const std::function<void(Int)>& body, Place place = Place::current()) {
    sum_over(prior.support(), [&](Int k) { add_log_prob(prior.log_prob(k)), body(k); }, place);
  }

  /// Gives the Fit a function of the latents.
  void record(const std::string& name, Real value, Place place = Place::current());
  void record(const std::string& name, const Vector& values, Place place = Place::current());
  void record(const std::string& name, const Matrix& values, Place place = Place::current());

  /// Records a fresh draw for each draw of the latents: a posterior prediction.
  template <Distribution D>
  void predict(const std::string& name, const D& distribution, Place place = Place::current()) {
    record(name, montegrad::sample(distribution, DrawOptions(), place), place);
  }

 private:
  friend detail::ModelRun;
  explicit Model(detail::ModelRun& run) : run_(run) {}

  Int discrete(const std::string& name, const Support& support, Place place);
  Real scalar(const std::string& name, const Support& support, Place place);
  Vector vector(const std::string& name, const Support& support, int size, Place place);
  Matrix square_matrix(const std::string& name, const Support& support, int side, Place place);
  void add_prior(Real log_density);
  void sum_over(const Support& support, const std::function<void(Int)>& body, Place place);

  detail::ModelRun& run_;
};

}  // namespace vi
}  // namespace MONTEGRAD_API montegrad
