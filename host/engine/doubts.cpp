#include "host/engine/doubts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace montegrad::engine {

void warn_of_tails(const statistics::Summary& summary, const std::function<std::string(int)>& describe,
                   std::optional<Place> root, bool is_weighted, std::vector<std::string>& warnings) {
  const std::vector<int>& concentrated = summary.concentrated;
  // A root spoils the gradient alone.
  const bool is_value_sound = concentrated.empty() || concentrated[0] != 0;
  if (root) {
    warnings.push_back(fmt::format(
        "{}: the argument of this square root reaches 0, or nearly, where its slope has no bound, so the gradient's "
        "variance is infinite, and no sample count will mend that. Take the difference of two values with one seed, "
        "which is exact "
        "but for the step, or keep the argument off 0, as in sqrt(max(x, floor)), which changes the model. The floor "
        "must be about the size of one step's change in x near 0.",
        root->text()));
    if (is_value_sound) return;
  }
  if (concentrated.empty()) return;
  const std::size_t others = concentrated.size() - 1;
  warnings.push_back(fmt::format(
      "A few batches carry nearly all of {}{}, so its error cannot be trusted. {}", describe(concentrated[0]),
      others == 0 ? "" : fmt::format(" (and of {} more)", others),
      is_weighted
          ? "The importance weights have degenerated: widen the proposal, or move it towards the samples that "
            "matter."
          : "Heavy tails and rare events do this: use more samples, or change the model so that they matter less."));
}

std::string warning_of_no_error(const std::string& what) {
  return fmt::format(
      "Every batch gave the same result for {}, though it is random, so its error of 0 cannot be trusted. A rare event "
      "may never have been drawn: use more samples.",
      what);
}

std::string warning_of_stop(std::uint64_t done, std::uint64_t samples) {
  return fmt::format("The run was stopped after {} of {} samples.", done, samples);
}

double squared_effect_of_rounding(std::span<const double> elements, std::span<const Statistic> slopes,
                                  Precision precision) {
  double squares = 0;
  for (std::size_t k = 0; k < elements.size(); ++k) {
    const double x = elements[k], effect = x * slopes[k].mean;
    if ((precision != Precision::float32 || static_cast<float>(x) != x) && std::isfinite(effect))
      squares += effect * effect;
  }
  return squares;
}

bool warn_of_crossings(const statistics::BatchMeans& means, const std::vector<ir::TallyInfo>& tallies,
                       const std::vector<int>& columns, std::vector<std::string>& warnings) {
  bool has_two_values = false;
  for (std::size_t k = 0; k < tallies.size() && means.batches() >= min_batches_to_agree; ++k) {
    if (!tallies[k].only_if_constant) continue;
    const Statistic share = statistics::summarise(means, columns[k], 1).statistics[0];
    // A kink at the median, or a fair coin, is split exactly.
    const double eighths = share.mean * (means.run.batch() >= 64 ? 8 : 2);
    if (share.std_error == 0 && eighths != std::round(eighths) && std::ranges::count(warnings, tallies[k].warning) == 0)
      warnings.push_back(tallies[k].warning);
    const double spread_of_count =
        share.std_error * std::sqrt(means.batches()) * static_cast<double>(means.run.batch());
    has_two_values |= spread_of_count > 0 && spread_of_count < 0.75;
  }
  return has_two_values;
}

void allow_for_crossings(std::vector<Statistic>& results) {
  // The batches are then tosses of a bent coin. Over all bends, Student's interval for 32 tosses covers 92% at worst,
  // and with a quarter of the degrees of freedom, 95%.
  for (Statistic& s : results)
    s.degrees_of_freedom = std::max(s.degrees_of_freedom / 4, std::min(s.degrees_of_freedom, 1.0));
}

}  // namespace montegrad::engine
