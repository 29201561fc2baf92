#include <sstream>

#include "tests/random_models/model.hpp"

namespace random_models {

namespace {

std::string list(const std::vector<int>& slots) {
  std::string text;
  for (const int k : slots) text += " s" + std::to_string(k);
  return text;
}

void print_operation(std::ostream& out, const Statement& s) {
  out << operations[s.op].text << " of" << list(s.in) << ", c " << s.c
      << std::array{"", "", ", score", ", enumerate"}.at(static_cast<int>(s.estimator));
  if (s.baseline >= 0) out << ", baseline" << list({s.baseline});
  if (s.adds_log_prob) out << ", adds its log_prob";
  if (s.log_prob >= 0) out << ", log_prob in" << list({s.log_prob});
  if (s.path_derivative) out << ", path_derivative";
}

void print_loop(std::ostream& out, const Statement& s) {
  out << std::array{"", "fold", "fold_until", "sum", "tabulate", "rows", "arm"}.at(static_cast<int>(s.form)) << '('
      << s.steps << ") from" << list(s.in) << "; state from s" << s.inner << ", index s" << s.inner + 5 << "; next"
      << list(s.next) << "; keep " << s.keep[0] << ' ' << s.keep[1] << "; poison " << s.poison;
}

void print_block(std::ostream& out, const std::vector<Statement>& body, const std::string& indent) {
  for (const Statement& s : body) {
    out << indent << 's' << s.out << " = ";
    if (s.off) {
      out << "skipped, of" << list(s.in) << '\n';
      continue;
    }
    s.form == Form::operation ? print_operation(out, s) : print_loop(out, s);
    print_block(out << '\n', s.body, indent + "    ");
  }
}

}  // namespace

std::string print(const Model& model) {
  std::ostringstream out;
  print_block(out, model.body, "");
  out << "costs" << list(model.costs) << "; sampling " << model.sampling << ", baseline " << model.baseline
      << ", float64 " << model.float64 << ", all scored " << model.all_scored << ", control " << model.control
      << ", boundary " << model.boundary << '\n';
  return out.str();
}

}  // namespace random_models
