// A few short mean-field runs find a start. Then come stages whose steps shrink, so that each ends on an average of its
// own samples. Their samples double until two stages agree.
#include "host/vi/fitting.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>

#include "host/programs/seeds.hpp"
#include "host/vi/ascent.hpp"
#include "host/vi/fit_state.hpp"
#include "host/vi/pareto.hpp"
#include "montegrad/math.hpp"

namespace montegrad::vi {
namespace {

/// One line on a terminal, which it wipes at the end. A quick fit shows none.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (was_shown_) static_cast<void>(std::fputs("\r\033[K", stderr));
  }

  void show(const std::string& text) {
    if (!is_on || Clock::now() - last_ < std::chrono::milliseconds(200)) return;
    static_cast<void>(std::fputs(fmt::format("\r\033[Kvi::fit: {}", text).c_str(), stderr));
    last_ = Clock::now();
    was_shown_ = true;
  }

  bool is_on = false;

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
  bool was_shown_ = false;
};

class Fitting {
 public:
  Fitting(const detail::CompileForTeam& compile, const std::function<void(Model&)>& model, const FitOptions& options,
          Place place)
      : compile_(compile),
        options_(options),
        place_(place),
        joint_(model, place),
        size_(joint_.dimension),
        seed_(options.seed) {}

  std::shared_ptr<const detail::FitState> run() {
    Ascent ascent(joint_, chosen_spread(), compile_, options_, true, place_);
    progress_.is_on = options_.show_progress && ascent.is_writer() && isatty(STDERR_FILENO) == 1;
    find_start(ascent);
    climb(ascent);
    for (std::string& warning : ascent.model_warnings()) state_->warnings.push_back(std::move(warning));
    describe(ascent);
    return state_;
  }

 private:
  std::uint64_t fresh_seed() { return seed_ = detail::next_seed(seed_); }

  std::unique_ptr<Spread> chosen_spread() {
    constexpr int usually_dense = 128, most_dense = 1024, highest_rank = 256;
    const auto require_option = [&](bool holds, const char* name, int value, std::string_view must_be) {
      if (!holds)
        throw Error(fmt::format("{}: vi::fit: {} is {}; it must be {}.", place_.text(), name, value, must_be));
    };
    require_option(options_.rank >= 1 && options_.rank <= highest_rank, "rank", options_.rank,
                   fmt::format("from 1 to {}", highest_rank));
    require_option(options_.max_steps >= 1, "max_steps", options_.max_steps, "at least 1");
    require_option(options_.threads >= 0, "threads", options_.threads, "at least 0");
    if (options_.guide == Guide::full_rank || (options_.guide == Guide::automatic && size_ <= usually_dense)) {
      require_option(size_ <= most_dense, "the size of the latents", size_,
                     fmt::format("at most {} for a full-rank guide. Use Guide::low_rank", most_dense));
      state_->guide = "full-rank";
      first_samples_ = std::max(first_samples_, std::bit_ceil(2 * static_cast<std::uint64_t>(size_)));
      return dense_spread(size_, place_);
    }
    const bool is_diagonal = options_.guide == Guide::mean_field;
    state_->guide = is_diagonal ? "mean-field" : "low-rank";
    return diagonal_spread(size_, is_diagonal ? 0 : std::min(options_.rank, size_), place_);
  }

  /// Covariates in large units overflow unless a start is near 0, and a bound from the data may need one far from it.
  static double reach_of_start(int failures, bool is_last) {
    const int round = (failures + 1) / 2;
    if (failures % 2 == 0 && (failures > 0 || !is_last)) return 1 + round;
    return std::pow(1e-3, is_last ? 2 : std::min(round, 3));
  }

  void find_start(Ascent& main) {
    constexpr int starts = 4, most_tries = 24, steps = 30, samples = 8, judging_samples = 64;
    Ascent trial(joint_, diagonal_spread(size_, 0, place_), compile_, options_, false, place_);
    const std::uint64_t judging_seed = fresh_seed();
    double best = -HUGE_VAL;
    std::string failure;
    int found = 0;
    for (int attempt = 0; attempt < most_tries && found < starts; ++attempt) {
      try {
        const double reach = reach_of_start(attempt - found, found + 1 == starts);
        trial.start(2 * reach * scattered(size_, ~fresh_seed()), Column::Constant(size_, 0.1 * std::min(reach, 1.0)));
        static_cast<void>(trial.elbo(samples, fresh_seed()));
        for (int step = 0; step < steps; ++step) {
          trial.step(samples, fresh_seed(), 1);
          progress_.show(fmt::format("start {} of {}, ELBO {:.6g}", found + 1, starts, trial.value));
        }
        const double reached = trial.elbo(judging_samples, judging_seed);
        if (reached > best) main.start(trial.mean, trial.spread().deviations());
        best = std::max(best, reached);
        ++found;
      } catch (const Error& error) {
        if (failure.empty()) failure = error.what();
      }
    }
    if (found > 0) return;
    throw Error(fmt::format("{}: vi::fit could not start: the model failed at each of {} points. At the first: {}",
                            place_.text(), most_tries, failure));
  }

  /// Returns the length of the mean gradient, in the guide's units and for each coordinate.
  double run_stage(Ascent& ascent, std::uint64_t samples) {
    constexpr int steps = 24, whole_steps = 4;
    Column slope = Column::Zero(size_);
    for (int step = 1; step <= steps; ++step, ++state_->steps) {
      if (state_->steps == options_.max_steps) return HUGE_VAL;
      ascent.step(samples, fresh_seed(), std::min(1.0, static_cast<double>(whole_steps) / step));
      if (2 * step > steps && ascent.gradient.size() > 0) slope += ascent.gradient * 2 / steps;
      progress_.show(fmt::format("step {}, {} samples, ELBO {:.6g}", state_->steps, samples, ascent.value));
    }
    return std::sqrt(slope.dot(ascent.spread().times_covariance(slope)) / size_);
  }

  void climb(Ascent& ascent) {
    constexpr double typical_change = 0.04, largest_change = 0.12, steepest = 0.1;
    constexpr std::uint64_t most_samples = 1 << 14;
    std::uint64_t samples = first_samples_;
    Column changes;
    for (int tries_with_most = 0; tries_with_most < 3 && state_->steps < options_.max_steps;) {
      const Column mean = ascent.mean, deviations = ascent.spread().deviations();
      const bool is_first = state_->steps == 0;
      ascent.failures = 0;
      const double slope = run_stage(ascent, samples);
      const Column now = ascent.spread().deviations();
      changes = ((ascent.mean - mean).array() / now.array()).abs().max((now.array() / deviations.array()).log().abs());
      state_->converged = !is_first && ascent.failures == 0 && slope <= steepest &&
                          changes.maxCoeff() <= largest_change && changes.norm() <= typical_change * std::sqrt(size_);
      if (state_->converged) return;
      if (changes.maxCoeff() > 1) continue;  // it is still on its way, which needs no more samples
      tries_with_most += samples == most_samples ? 1 : 0;
      samples = std::min(2 * samples, most_samples);
    }
    Eigen::Index worst = 0;
    const double change = changes.maxCoeff(&worst);
    state_->warnings.push_back(
        ascent.failures > 0
            ? "The fit did not converge, since the model fails in some of the guide's draws. Give each latent the "
              "bounds that the model needs. " +
                  ascent.last_failure
            : fmt::format("The fit did not converge in {} steps: the last of them moved {} by {:.2g} deviations. Raise "
                          "max_steps, or check that the data and the priors pin it down.",
                          state_->steps, joint_.owner_of(static_cast<int>(worst)), change));
  }

  void describe(const Ascent& ascent) {
    detail::FitState& s = *state_;
    s.names = joint_.names;
    s.seed = ~fresh_seed();
    s.threads = options_.threads;
    s.values = std::make_unique<detail::Simulation>([&] { return joint_.values(ascent.draw().offset); }, place_);
    const auto with_densities = [&] {
      const auto [free, log_guide] = ascent.draw();
      const Vector values = joint_.values(free);
      return concat(values, {joint_.log_density(free, true), log_guide});
    };
    s.with_densities = std::make_unique<detail::Simulation>(with_densities, place_);

    s.sorted.resize(s.values->width());
    s.for_each_row(*s.values, std::clamp((1 << 25) / s.values->width(), 100, 4000), 0,
                   [&](std::span<const double> row) {
                     for (std::size_t k = 0; k < row.size(); ++k) s.sorted[k].push_back(row[k]);
                   });
    for (std::vector<double>& column : s.sorted)
      std::ranges::sort(column, [](double a, double b) { return std::strong_order(a, b) < 0; });
    judge_weights();
  }

  void judge_weights() {
    constexpr int draws = 2000;
    constexpr double highest_sound = 0.7;
    detail::FitState& s = *state_;
    std::vector<double> log_weights;
    s.for_each_row(*s.with_densities, draws, 0,
                   [&](std::span<const double> row) { log_weights.push_back(row.last(2)[0] - row.back()); });
    const Eigen::Map<const Column> logs(log_weights.data(), draws);
    s.elbo = {logs.mean(), (logs.array() - logs.mean()).matrix().norm() / std::sqrt(draws * (draws - 1.0)), draws - 1};
    s.pareto_k = logs.allFinite() ? pareto_shape(log_weights) : HUGE_VAL;
    const Column weights = (logs.array() - logs.maxCoeff()).exp();
    const bool are_even =
        weights.sum() * weights.sum() > 0.9 * draws * weights.squaredNorm();  // then their tail has no mass
    if (s.pareto_k <= highest_sound || are_even) return;
    s.warnings.push_back(
        fmt::format("Pareto k is {:.2f}, which is above {}: the {} guide misses some of the posterior, so its means "
                    "may be off and its deviations too narrow. {}",
                    s.pareto_k, highest_sound, s.guide,
                    std::string_view(s.guide) == "full-rank"
                        ? "If one latent is the scale of others, write those as loc + scale * standard latents."
                        : "Try Guide::full_rank."));
  }

  const detail::CompileForTeam& compile_;
  const FitOptions& options_;
  Place place_;
  detail::Joint joint_;
  int size_;
  std::uint64_t seed_, first_samples_ = 32;
  ProgressLine progress_;
  std::shared_ptr<detail::FitState> state_ = std::make_shared<detail::FitState>();
};

}  // namespace

Fit fit(const std::function<void(Model&)>& model, const FitOptions& options, Place place) {
  const auto compile_here = [](const std::function<void()>& objective, const CompileOptions& chosen) {
    return detail::alone_with(detail::compile(objective, chosen));
  };
  return detail::fit_with(compile_here, model, options, place);
}

}  // namespace montegrad::vi

montegrad::vi::Fit montegrad::detail::fit_with(const CompileForTeam& compile,
                                               const std::function<void(vi::Model&)>& model,
                                               const vi::FitOptions& options, Place place) {
  return within_memory([&] { return Access::make<vi::Fit>(vi::Fitting(compile, model, options, place).run()); });
}
