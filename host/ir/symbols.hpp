// What nodes refer to by number. Graphs share these tables until a pass adds to them, which copies them first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/noise.hpp"
#include "kernels/slice.hpp"
#include "montegrad/error.hpp"
#include "montegrad/options.hpp"

namespace montegrad::ir {

struct InputInfo {
  std::string name;
  Place place;
  int length = 1;
  bool is_param = false;
};

/// One place in a model that consumes noise. Its quad at loop indices i is number
/// base + sum(i[k] * strides[k]), plus a quarter of the element, or of the last index under Packing::steps.
struct NoiseSite {
  bool normal = false;
  kernels::Packing packing = kernels::Packing::samples;
  std::uint64_t base = 0;
  std::vector<std::uint64_t> strides;
  int draw = -1;              // the draw that it serves, if any
  bool in_rejection = false;  // inside a sampler's own early-ending loop
  bool picks_jump = false;    // it is the library's, and no part of the model

  bool is_shared() const { return packing == kernels::Packing::batches; }
};

/// A rule on a traced value. It fails as "place: subject is VALUE in sample N; it must be rule. remedy".
struct CheckInfo {
  Place place;
  std::string subject, rule, remedy;
  /// The last two never fail: their condition is false where a draw was clamped inside its support.
  enum class Kind : std::uint8_t { always, if_moved, clamped_at_zero, clamped_at_one } kind = Kind::always;
  bool rules_out_infinity = false;
};

/// The earliest check, which is the likely cause of any others, has the largest code.
constexpr int code_of_check(int number) { return kernels::max_code - number; }

struct DrawInfo {
  std::string distribution;
  Place place;
  Estimator requested = Estimator::automatic;
  Estimator chosen = Estimator::automatic;
  bool discrete = false;  // or drawn with the help of a discrete draw
  int outcomes = 0;       // of a discrete draw that takes the values 0, 1, ...; 0 if unbounded or unknown
  bool has_critic = false;
  bool fit_critic = false;
  Scoring scoring = Scoring::plain;
  int group = -1;             // whose `regrouped` mark has a better gradient for it
  bool has_own_term = false;  // so it gets no score, though it is a constant to what follows
};

/// A mean over samples that is reported without a gradient.
struct TallyInfo {
  int length = 1;
  std::string warning;            // given if the mean is not zero
  int only_if_common_with = -1;   // another tally; then both must be large enough to show beside the errors
  double least_share = 0;         // and at least this
  bool only_if_constant = false;  // then the warning is given if every batch has the same mean
};

/// A run of columns in a row of totals.
struct Slot {
  int offset = 0;
  int length = 0;
  bool holds_costs = false;
  bool is_negated = false;  // whether costs count with the opposite sign
};

/// Which operand of a min or max has the derivative where the two are equal.
enum class Ties : std::uint8_t { constant_side, halved, first_side };

struct Symbols {
  Precision precision = Precision::float32;
  Ties ties = Ties::constant_side;
  std::vector<InputInfo> inputs;
  std::vector<std::shared_ptr<const std::vector<double>>> tables;
  std::vector<NoiseSite> sites;
  std::uint64_t next_quad = 0;  // the first that no site has
  std::vector<CheckInfo> checks;
  std::vector<DrawInfo> draws;
  std::vector<TallyInfo> tallies;
  std::vector<Slot> slots;
  std::vector<Place> controls;
  int tangents = 0;

  /// The model's own, then one for each control variate or, in forward mode, for its tangent in each parameter element.
  int objectives() const { return 1 + static_cast<int>(controls.size()) + tangents; }
  /// Unrolled loops repeat a warning many times; one tally serves them all.
  int tally_for(const std::string& warning) {
    const auto found = std::ranges::find(tallies, warning, &TallyInfo::warning) - tallies.begin();
    if (found == std::ssize(tallies)) tallies.push_back({.warning = warning});
    return static_cast<int>(found);
  }
  bool has_minibatch() const { return std::ranges::any_of(sites, &NoiseSite::is_shared); }
  int row_width() const { return slots.empty() ? 0 : slots.back().offset + slots.back().length; }
};

/// Appends to a table and returns the new entry's number.
template <class T>
int append(std::vector<T>& table, T entry) {
  table.push_back(std::move(entry));
  return static_cast<int>(table.size()) - 1;
}

}  // namespace montegrad::ir
