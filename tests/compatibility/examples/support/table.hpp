#pragma once

#include <string>
#include <vector>

namespace examples {

struct Table {
  double at(int row, int col) const { return values.at(static_cast<std::size_t>(row) * cols + col); }
  Table columns(const std::vector<int>& chosen) const;

  int rows = 0;
  int cols = 0;
  std::vector<double> values;  // row-major
};

/// One of the data sets that come with the examples, such as "digits.csv".
Table bundled_table(const std::string& name);

struct Classified {
  Table features;
  std::vector<double> labels;
};

/// The 569 tumours: 30 standardised features and a column of ones. A label of 1 is benign.
Classified breast_cancer();

}  // namespace examples
