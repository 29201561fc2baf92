// Steps up the ELBO that need no learning rate.
#pragma once

#include <deque>

#include "host/train/steps.hpp"
#include "host/vi/fitting.hpp"
#include "host/vi/joint.hpp"
#include "host/vi/spread.hpp"

namespace montegrad::vi {

class Ascent {
 public:
  Ascent(const detail::Joint& joint, std::unique_ptr<Spread> spread, const detail::CompileForTeam& compile,
         const FitOptions& options, bool takes_all_rows, Place place);

  void start(const Column& at, const Column& deviations);
  /// It moves by `rate`, up to 1, of what this step's samples call for. If the model fails in them, it narrows the
  /// guide instead. It throws if that goes on for long.
  void step(std::uint64_t samples, std::uint64_t seed, double rate);
  double elbo(std::uint64_t samples, std::uint64_t seed) { return evaluate(mean, samples, seed).value; }

  /// Traced: a draw from the guide, and its log density.
  Spread::Drawn draw() const;
  const Spread& spread() const { return *spread_; }
  bool is_writer() const { return team_.is_writer; }

  /// Those that the model itself gave in the last samples, and not those about a gradient's errors.
  std::vector<std::string> model_warnings() const;

  Column mean;
  double value = 0;  // the ELBO before the last step
  Column gradient;   // and its slope in the mean
  int failures = 0;
  std::string last_failure;

 private:
  struct Point {
    double value = 0;
    Slopes slopes;
    Column gradient;
  };
  struct Secant {
    Column step, fall;  // of the gradient
  };

  Point evaluate(const Column& at, std::uint64_t samples, std::uint64_t seed);
  Column precondition(Column x) const;
  Column search(const Point& here, std::uint64_t samples, std::uint64_t seed);

  std::unique_ptr<Spread> spread_;
  Param<Vector> mean_in_;
  detail::Team team_;
  int threads_;
  double roundoff_;
  std::deque<Secant> secants_;
  std::vector<std::string> warnings_;
  double radius_ = 1;
  int failures_in_a_row_ = 0;
};

}  // namespace montegrad::vi
