// The cases of truth/jumps.csv, as models. truth/make_jumps.py defines each.
#pragma once

#include <map>

#include "tests/support/support.hpp"

namespace support {

/// The inputs that the table has no first derivative in are constants.
class JumpCase {
 public:
  explicit JumpCase(const std::string& name);

  Model model();
  /// For the model: a parameter, or a constant.
  Real operator()(const std::string& name, double value);

  /// In the order of `exact`.
  Params params() const;
  /// The value, and then the gradient.
  std::vector<double> exact() const;

  struct Second {
    mg::Param<Real> row, column;
    double exact;
  };
  std::vector<Second> second_derivatives() const;

 private:
  std::string name_;
  std::map<std::string, double> rows_;
  std::map<std::string, mg::Param<Real>> params_;
};

}  // namespace support
