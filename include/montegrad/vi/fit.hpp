#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "montegrad/estimate.hpp"
#include "montegrad/vi/model.hpp"

namespace MONTEGRAD_API montegrad {
namespace vi {

/// A normal distribution over the latents, once each has been transformed to have no bounds.
enum class Guide : std::uint8_t {
  automatic,   ///< Full rank for up to 128 numbers, and otherwise low rank.
  mean_field,  ///< Independent. It understates the deviations of latents that are correlated.
  low_rank,    ///< That, plus a few directions of correlation.
  full_rank,   ///< Any covariance, of up to 1,024 numbers.
};

struct FitOptions {
  Guide guide = Guide::automatic;
  std::uint64_t seed = 0;
  /// The directions of a low-rank guide, up to 256.
  int rank = 8;
  /// After the search for a start.
  int max_steps = 1000;
  Device device = Device::automatic;
  Precision precision = Precision::float64;
  int threads = 0;
  /// On standard error, if that is a terminal.
  bool show_progress = true;
};

/// An approximate posterior. It never changes, and is cheap to copy. A name is one that the model gave to `latent`,
/// `record` or `predict`, and a matrix's elements are by rows.
class Fit {
 public:
  std::vector<std::string> names() const;
  /// Of each element, over 4,000 draws.
  std::vector<double> mean(const std::string& name) const;
  std::vector<double> deviation(const std::string& name) const;
  std::vector<double> quantile(const std::string& name, double level) const;
  /// Draw after draw. With one count and seed, those of different names belong together.
  std::vector<double> draws(const std::string& name, int count, std::uint64_t seed = 0) const;

  /// In CmdStan's form, for ArviZ's from_cmdstan. Each name must be an identifier.
  void write_csv(const std::filesystem::path& path, int count = 1000, std::uint64_t seed = 0) const;

  /// Whether the guide had stopped changing. That says nothing of how well it fits.
  bool converged() const;
  /// The shape of the importance weights' tail. Above 0.7, the guide misses some of the posterior.
  double pareto_k() const;
  /// A lower bound on the log evidence.
  Statistic elbo() const;
  int steps() const;
  std::vector<std::string> warnings() const;

 private:
  friend detail::Access;
  explicit Fit(std::shared_ptr<const detail::FitState> state) : state_(std::move(state)) {}
  detail::Shared<const detail::FitState> state_;
};

/// A table of each name's mean, deviation and quantiles, then the ELBO, Pareto k and any warnings.
std::ostream& operator<<(std::ostream& out, const Fit& fit);

/// Finds the guide that is closest to the model's posterior. It calls the model a few times, and does not keep it. Any
/// Param that the model reads stays as it is.
Fit fit(const std::function<void(Model&)>& model, const FitOptions& options = {}, Place place = Place::current());

}  // namespace vi
}  // namespace MONTEGRAD_API montegrad
