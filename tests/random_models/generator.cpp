#include <algorithm>
#include <optional>
#include <random>
#include <ranges>
#include <set>

#include "tests/random_models/model.hpp"

namespace random_models {

namespace {

/// A normal draw has about as many nodes as this many finite ones have outcomes.
constexpr int quadrature_cost = 4;

class Generator {
 public:
  Generator(unsigned seed, Family family) : random_(seed), m_{.family = family} {}

  Model model() {
    for (int k = 0; k < parameters; ++k) m_.theta.push_back(constant());
    for (int k = 0; k < 4 * rows; ++k) m_.data.push_back(constant());
    m_.sampling = below(3), m_.baseline = below(4), m_.float64 = chance(0.5);
    m_.all_scored = chance(0.1), m_.control = m_.family == Family::any && chance(0.3);
    enumerates_ = chance(0.35), reckless_ = chance(m_.family == Family::moved ? 0.5 : 0.15), m_.boundary = chance(0.4);
    if (enumerates_ && m_.baseline == 2) m_.baseline = 0;
    draw_rate_ = std::array{0.1, 0.25, 0.35, 0.5}[below(4)];
    draws_left_ = m_.family >= Family::any ? 14 : m_.family == Family::normal ? 11 : 8;
    for (int k = 0; k < std::ssize(input_types); ++k) visible_.push_back(slot(input_types[k], k < first_datum));
    for (int k = 0; k < std::ssize(visible_); ++k) used_.insert(k);
    for (const char type : {'B', 'I'}) {
      if (chance(0.7)) m_.body.push_back(step(1, 0, type));
    }
    if (m_.family == Family::normal) m_.body.push_back(step(1, 0, 'R', Kind::normal));
    std::ranges::move(block(3 + below(8), 0, 1), std::back_inserter(m_.body));
    for (const char type : std::string("RRRVIB")) m_.costs.push_back(pick(type));
    return m_;
  }

 private:
  int below(std::size_t n) { return static_cast<int>(random_() % n); }
  bool chance(double p) { return below(1000) < 1000 * p; }
  double constant() { return (below(2000000) - 999999.5) / 1e6; }
  int slot(char type, bool moved) {
    m_.types += type;
    moved_.push_back(moved && (type == 'R' || type == 'V'));
    return static_cast<int>(moved_.size()) - 1;
  }
  int pick(char type) {
    std::vector<int> fits;
    for (const int s : visible_) {
      if (m_.types[s] == std::toupper(type) && (std::isupper(type) || !moved_[s] || reckless_)) fits.push_back(s);
    }
    if (fits.size() > 1 && chance(0.85))
      std::erase_if(fits, [&](int s) { return s >= first_datum && s <= false_slot && s != fits.back(); });
    if (fits.size() > 1 && !m_.control) std::erase(fits, controlled_slot);
    const auto unused = std::ranges::find_if(std::views::reverse(fits), [&](int s) { return !used_.contains(s); });
    return *used_.insert(unused != fits.rend() && chance(0.8) ? *unused : fits[below(fits.size())]).first;
  }

  std::vector<Statement> block(int length, int depth, int repeats) {
    std::vector<Statement> body;
    const std::size_t first = visible_.size();
    while (length-- > 0)
      body.push_back(depth < 3 && repeats < 20 && chance(0.2) ? loop(depth, repeats) : step(repeats));
    // Most of what nothing has used yet is folded into one Real.
    for (std::size_t k = first, end = visible_.size(); k < end; ++k) {
      if (!used_.contains(visible_[k]) && chance(0.85)) body.push_back(step(repeats, m_.types[visible_[k]]));
    }
    return body;
  }

  bool is_in_family(Kind kind, int repeats) const {
    if (kind == Kind::moved) return m_.family == Family::moved;
    if (m_.family >= Family::any || kind == Kind::smooth || kind == Kind::finite || kind == Kind::count) return true;
    if (m_.family == Family::finite) return kind == Kind::rough;
    return kind == Kind::normal && repeats * quadrature_cost <= draws_left_;
  }

  /// It may be told a type to consume, or a type and kind to draw.
  Statement step(int repeats, char consumes = 0, char drawn = 0, std::optional<Kind> kind = {}) {
    Statement s{.c = constant()};
    const bool draws = drawn != 0 || (consumes == 0 && repeats <= draws_left_ && chance(draw_rate_));
    const auto fits = [&](const Operation& op) {
      const bool joins = op.result == 'R' && op.operands.size() > 1 && op.operands.find(consumes) != std::string::npos;
      return draws == op.is_draw() && is_in_family(op.kind, repeats) && (consumes == 0 || joins) &&
             (drawn == 0 || op.result == drawn) && op.kind == kind.value_or(op.kind) &&
             (arms_ == 0 || !op.text.starts_with("w.cost"));
    };
    const bool wants_jump = m_.family == Family::moved && !draws && consumes == 0 && chance(0.3);
    do s.op = below(operations.size());
    while (!fits(operations[s.op]) || (wants_jump && operations[s.op].kind != Kind::moved));
    const Operation& op = operations[s.op];
    if (draws) draws_left_ -= repeats * (m_.family == Family::normal && op.kind == Kind::normal ? quadrature_cost : 1);
    bool moved = false;
    for (const char type : op.operands) moved = moved_[s.in.emplace_back(pick(type))] || moved;
    if (draws) {
      s.pathwise = op.kind == Kind::moving || (op.is_real_draw() && !reckless_ && chance(0.5));
      // In an arm, the checks of an enumerated draw or a baseline fire even if it is not selected. Those are left out.
      if (op.kind == Kind::finite && enumerates_ && arms_ == 0 && repeats <= 4 && chance(0.6))
        s.estimator = mg::Estimator::enumerate;
      if (op.is_real_draw() && chance(0.2)) s.estimator = mg::Estimator::score;
      if (!enumerates_ && arms_ == 0 && chance(0.1)) s.baseline = pick('R');
      s.adds_log_prob = arms_ == 0 && op.text.find("exceeds") == std::string::npos && chance(0.2);
      s.path_derivative = s.adds_log_prob && op.kind != Kind::moving && chance(0.4);
      moved = s.pathwise || op.text.ends_with("- r0");
    }
    visible_.push_back(s.out = slot(op.result, moved || op.text.find("matrix") != std::string::npos));
    if (s.adds_log_prob && chance(0.5)) visible_.push_back(s.log_prob = slot('R', true)), s.adds_log_prob = false;
    return s;
  }

  Statement loop(int depth, int repeats) {
    using enum Form;
    Statement s{.form = std::array{fold, fold, fold_until, fold_until, sum_of, tabulate, row_sum, arm, arm}[below(9)]};
    s.poison = below(4);
    s.steps = s.form == arm        ? 1
              : s.form == tabulate ? 3
              : s.form == row_sum  ? std::array{5, 24, rows}[below(3)]
                                   : 1 + below(3);
    const bool has_state = s.form == fold || s.form == fold_until;
    std::string types = "RRVIB";
    if (chance(0.4)) types[1] = 'r';
    for (const char type : types) s.in.push_back(pick(type));
    if (s.form == fold_until && chance(0.7)) s.in[4] = false_slot;  // so that the loop starts
    const std::vector<int> outside = visible_;
    s.inner = static_cast<int>(moved_.size());
    for (const char type : types) {
      const int id = slot(static_cast<char>(std::toupper(type)), std::isupper(type));
      if (s.form == arm || (has_state && chance(0.6))) visible_.push_back(id);
    }
    visible_.push_back(slot('I', false));
    s.in.push_back(pick('V'));
    const int product = slot('R', true), label = slot('R', false);
    if (s.form == row_sum) visible_.insert(visible_.end(), {label, product});
    arms_ += s.form == arm;
    s.body = block(1 + below(s.form == row_sum ? 3 : 5), depth + 1, repeats * s.steps);
    arms_ -= s.form == arm;
    for (const char type : types) s.next.push_back(pick(type));
    for (double& keep : s.keep) keep = std::array{0.0, 1.0, 1.0, 0.5, -1.0}[below(5)];
    visible_ = outside;
    s.out = static_cast<int>(moved_.size());
    if (!has_state) types = s.form == tabulate ? "V" : "R";
    for (const char type : types) {
      const int id = slot(static_cast<char>(std::toupper(type)), std::isupper(type));
      if (types.size() == 1 || chance(0.7)) visible_.push_back(id);
    }
    return s;
  }

  std::mt19937 random_;
  Model m_;
  std::vector<int> visible_;
  std::set<int> used_;
  std::vector<bool> moved_;  // a parameter may reach it with no draw between
  bool enumerates_ = false;
  bool reckless_ = false;  // lets parameters reach jumps
  double draw_rate_ = 0;
  int arms_ = 0;        // a cost added inside an arm would count whether or not that was selected
  int draws_left_ = 0;  // few enough to enumerate, if they are finite
};

}  // namespace

Model generate(unsigned seed, Family family) { return Generator(seed, family).model(); }

}  // namespace random_models
