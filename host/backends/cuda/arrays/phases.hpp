// Sorts an array program into phases, in each of which every thread can work without waiting for another.
#pragma once

#include <map>

#include "host/arrays/program.hpp"

namespace montegrad::cuda {

using arrays::Size;

/// An instruction, or one pass of one.
struct Statement {
  enum class Pass : std::uint8_t {
    whole,
    product,  // a reduction by tiles, which has whole blocks to itself
    note_terms,
    add_terms,
    take_terms,  // these three make a scatter whose terms may meet. Their last operand is their cells
  };
  arrays::Instruction instruction;
  Pass pass = Pass::whole;
  /// The points, each of which gets a thread. The other dimensions of the instruction are that thread's loop.
  arrays::Shape points{1, 1, 1, 1};
  std::array<int, arrays::rank> order{};  // of those dimensions, from the one along which neighbouring threads lie

  /// A long sum is cut into parts, which go along this dimension of the points. A later statement adds them up.
  int split = ir::none;
  Size part_depth = 0;
  bool interleaves = false;             // a part takes every so many terms, and not a run
  int rows_each = 1, columns_each = 1;  // of a product, for one thread

  /// The dimensions of a reduction that are summed, and those that only operand `k` varies along.
  std::vector<int> summed() const;
  std::vector<int> own_to(std::size_t k) const;
  Size size_of(const std::vector<int>& dimensions) const;
};

/// Statements on the same points, which a thread runs in turn, or one product.
struct Task {
  std::vector<Statement> statements;
  Size blocks() const;
};

/// Tasks that may run side by side, or else a loop.
struct Phase {
  std::vector<Task> tasks;
  const arrays::Instruction* loop = nullptr;
  std::vector<Phase> body;
  /// One block runs it, with no launch of its own: it is small, or only the GPU knows how many steps it has.
  bool is_in_one_block = false;
};

struct Phases {
  explicit Phases(const arrays::Program& program);

  std::vector<Phase> phases;
  arrays::Buffers buffers;  // the program's, and more scratch
  Size scratch_bytes = 0;
  std::map<int, int> mentions;  // of each buffer
};

}  // namespace montegrad::cuda
