#pragma once

#include <map>

#include "host/passes/logs/scaled.hpp"

namespace montegrad::passes {

/// Builds 1 + x and 1 - x without the addition, where the form of x allows: 1 - sigmoid(a) is sigmoid(-a).
class Complements {
 public:
  Complements(Builder& out, ScaledForms& forms) : out_(out), forms_(forms) {}

  /// For a held draw. Either log may be `none`.
  void declare(Id x, Id log_of_one_minus, Id log_of_one_plus) { declared_[x] = {log_of_one_minus, log_of_one_plus}; }
  void declare_one_minus(Id x, Id complement) { known_[{x, -1}] = complement; }
  /// 1 + sign * x, or `none`.
  Id find(Id x, int sign);

 private:
  Id derive(const Node& x, int sign);
  Id as_written(Id x, int sign);
  Id of_parts(const Node& x, int sign);
  Id of_half(Id x);
  Id of_product(const Node& x);
  Id of_mixture(const Node& x);
  bool is_probability(Id x, int depth = 6) const;
  Id one() { return out_.constant(1); }
  Id call(Op op, double factor, Id x) { return out_.make(op, {out_.mul(out_.constant(factor), x)}); }

  Builder& out_;
  ScaledForms& forms_;
  std::unordered_map<Id, std::pair<Id, Id>> declared_;
  std::map<std::pair<Id, int>, Id> known_;
  int depth_ = 0;
};

}  // namespace montegrad::passes
