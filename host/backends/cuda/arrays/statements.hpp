#pragma once

#include "host/backends/cuda/arrays/phases.hpp"
#include "host/backends/cuda/codegen/source_writer.hpp"

namespace montegrad::cuda {

/// Where the buffers that outlast a call are, in bytes from the start of their kind. A single constant has no place.
struct Places {
  Places(const arrays::Buffers& buffers, const ir::Symbols& symbols);

  std::map<int, Size> of_buffer;  // kept and constant
  Size kept_bytes = 0, constant_bytes = 0;
  std::vector<Size> of_input;  // and then their end
};
std::vector<Size> place_inputs(const ir::Symbols& symbols);

/// Writes the code of tasks, which find their block's number in `block`. Dimension d of a point is `id`.
class TaskWriter : public SourceWriter {
 protected:
  TaskWriter(const Phases& phases, const Places& places, const ir::Symbols& symbols)
      : p(phases), places_(places), symbols_(symbols) {}

  void write_task(const Task& task);
  /// Declares the indices of these dimensions, the first of which is the fastest, from one number.
  void unpack(const std::string& number, const std::vector<int>& dimensions, const arrays::Shape& extent);
  std::string read(const arrays::View& view, const std::string& shift = "") const;
  void write(const arrays::View& view, const std::string& value);

  const Phases& p;
  /// What stands for the counter of each loop that is open, by its buffer.
  std::map<int, std::string> counters;

 private:
  std::string type_of(const arrays::View& view) const;
  std::string offset(const arrays::View& view, const std::string& shift) const;
  std::string element(const arrays::View& view, const std::string& shift = "") const;
  void define(const arrays::View& view, const std::string& value);
  void write_statement(const Statement& s);
  void write_map(const arrays::Instruction& ins);
  void write_sum(const Statement& s);
  void write_product(const Statement& s);
  void write_scatter(const Statement& s);
  std::string noise(const arrays::Instruction& ins) const;
  std::string joined(const arrays::Instruction& ins, const std::string& sum) const;

  const Places& places_;
  const ir::Symbols& symbols_;
  /// In the task at hand: what the thread has computed, and how often each buffer is mentioned.
  std::vector<std::pair<arrays::View, std::string>> known_;
  std::map<int, int> mentions_;
  int names_ = 0;
};

}  // namespace montegrad::cuda
