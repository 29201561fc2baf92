// A random model, as data that either world can run.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <montegrad/montegrad.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tests/random_models/operations.hpp"

namespace random_models {

namespace mg = montegrad;

constexpr int parameters = 16;  // four scalars, a vector and a matrix
constexpr int rows = 27;        // of data: more than one block of the CPU's row loops
enum class Form : std::uint8_t { operation, fold, fold_until, sum_of, tabulate, row_sum, arm };

/// Values are numbered slots. A loop's state is two Reals, a Vector, an Int and a Bool.
struct Statement {
  Form form = Form::operation;
  int op = 0, out = 0, steps = 0;
  int poison = 0;  // what the state holds in an arm that is not selected, or a step after the last: see `spoiled`
  int inner = 0;   // the first slot of the body's state, which the index and a row of data follow
  std::vector<int> in, next;
  std::array<double, 2> keep{};  // how much of each Real of the state is added to its next value
  double c = 0;
  mg::Estimator estimator = mg::Estimator::automatic;
  int baseline = -1, log_prob = -1;  // slots
  bool pathwise = false;             // in the oracle
  bool adds_log_prob = false, path_derivative = false;
  bool off = false;  // by shrinking
  std::vector<Statement> body;
};

/// Which draws a model has. The oracle is exact on the first two.
enum class Family : std::uint8_t {
  finite,
  normal,  // finite and normal draws with no kink after them, for quadrature
  any,
  moved,  // with jumps that parameters move, which the oracle cannot differentiate
};

struct Model {
  Family family = Family::finite;
  std::vector<Statement> body;
  std::vector<int> costs;
  std::string types;  // of each slot
  std::vector<double> theta, data;
  int sampling = 0, baseline = 0;
  bool float64 = false, all_scored = false, control = false, boundary = false;
};

/// The first slots: four parameters, a vector of them, a datum, a row of data, two constants, and a draw that has a
/// control variate.
constexpr std::string_view input_types = "RRRRVRVIBR";
constexpr int first_datum = 5, false_slot = 8, controlled_slot = 9;
/// An input of this type that no parameter moves.
inline int fixed_input(char type) { return static_cast<int>(input_types.find(type, first_datum)); }

Model generate(unsigned seed, Family family);
std::string print(const Model& model);
/// Simplifies the model for as long as it still fails.
Model shrink(Model model, const std::function<bool(const Model&)>& fails);

}  // namespace random_models
