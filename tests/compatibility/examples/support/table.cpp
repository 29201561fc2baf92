#include "table.hpp"

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace examples {

Table Table::columns(const std::vector<int>& chosen) const {
  Table part{rows, static_cast<int>(chosen.size()), {}};
  for (int row = 0; row < rows; ++row) {
    for (const int col : chosen) part.values.push_back(at(row, col));
  }
  return part;
}

Table bundled_table(const std::string& name) {
  const char* moved = std::getenv("MONTEGRAD_EXAMPLE_DATA");  // NOLINT(concurrency-mt-unsafe)
  const std::string path = std::string(moved != nullptr ? moved : MONTEGRAD_EXAMPLE_DATA) + "/" + name;
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) throw std::runtime_error("Cannot read " + path);
  Table table;
  for (; std::getline(file, line); ++table.rows) {
    std::istringstream cells(line);
    for (std::string cell; std::getline(cells, cell, ',');) table.values.push_back(std::stod(cell));
    if (table.rows == 0) table.cols = static_cast<int>(table.values.size());
  }
  return table;
}

Classified breast_cancer() {
  Classified data{bundled_table("breast_cancer.csv"), {}};
  Table& x = data.features;
  const auto cell = [&](int row, int col) -> double& { return x.values[static_cast<std::size_t>(row) * x.cols + col]; };
  for (int row = 0; row < x.rows; ++row) {
    data.labels.push_back(cell(row, x.cols - 1));
    cell(row, x.cols - 1) = 1;
  }
  for (int col = 0; col + 1 < x.cols; ++col) {
    double mean = 0;
    double variance = 0;
    for (int row = 0; row < x.rows; ++row) mean += cell(row, col) / x.rows;
    for (int row = 0; row < x.rows; ++row) variance += std::pow(cell(row, col) - mean, 2) / x.rows;
    for (int row = 0; row < x.rows; ++row) cell(row, col) = (cell(row, col) - mean) / std::sqrt(variance);
  }
  return data;
}

}  // namespace examples
