#pragma once

#include "host/composite/directions.hpp"

namespace montegrad::composite {

/// Computes the results that are functions of means, with their derivatives by the chain rule.
class Derived {
 public:
  /// `first_order` and `second_order` are the parts of those results.
  Derived(const Survey& survey, const std::vector<Part>& first_order, const std::vector<SecondOrder>& second_order,
          Snapshots inputs);

  /// Adds them to a table that has its sampled results. A batch gets the jackknife's pseudo-value, so errors and
  /// covariances follow as for any mean. Returns false if some batch could not be left out.
  bool add_to(detail::ResultTable& table, std::vector<std::string>& warnings);

 private:
  /// From the means of a table's columns to what is to be added to them.
  std::vector<double> at(const std::vector<double>& means, std::vector<std::string>* warnings);
  void add_first_order(const Part& part, std::vector<std::string>* warnings);
  void add_second_order(const Part& part, const Direction& direction);

  const Survey& survey_;
  const std::vector<Part>& first_order_;
  const std::vector<SecondOrder>& second_order_;
  Snapshots inputs_;
  std::vector<const Result*> mean_of_input_;
  std::span<const double> means_;
  std::vector<double> added_;
};

}  // namespace montegrad::composite
