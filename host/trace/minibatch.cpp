// Row k is (shuffle(k) + shift) modulo the rows. The shuffle is a permutation, so no row comes twice, and the shift
// makes every row equally likely.
#include "montegrad/minibatch.hpp"

#include <fmt/core.h>

#include "host/ir/limits.hpp"
#include "host/trace/tracer.hpp"
#include "montegrad/loops.hpp"

namespace montegrad {

using trace::Id;
using trace::Op;
using trace::Tracer;

Minibatch::Minibatch(int rows, int size, Place place) : rows_(rows), size_(size) {
  Tracer& t = Tracer::at(place);
  if (size < 1 || size > rows || rows > ir::limits::array_length) {
    t.fail(
        fmt::format("a Minibatch of {} out of {} rows was asked for; it must have from 1 row to all, out of at most "
                    "{}. Check their order.",
                    size, rows, ir::limits::array_length));
  }
  if (t.sampling != ir::none) t.fail("a Minibatch was made inside a draw(); it must be outside. Make it in the model.");
  if (t.takes_all_rows) return;
  ir::Builder& b = t.b;
  ir::Symbols& symbols = b.edit_symbols();
  const int site = ir::append(symbols.sites, {.packing = kernels::Packing::batches, .base = symbols.next_quad++});
  const Id uniforms = b.make(Op::noise, ir::Type::real, 4, {}, ir::with::site(site));
  constexpr int half = 1 << 15;  // of 30 bits, which is more than a float32 uniform has
  const Id halves = b.make(Op::to_int, {b.mul(uniforms, b.constant(half))}, ir::with::seam(ir::Seam::smooth));
  const auto bits = [&](int first) {
    return b.affine(b.load(halves, b.integer(first), 1, 1), half, b.load(halves, b.integer(first + 1), 1, 1));
  };
  key_ = t.wrap<Int>(bits(0));
  shift_ = t.wrap<Int>(bits(2));
}

Int Minibatch::row(Int k, Place place) const {
  const Int checked =
      require(k, k >= 0 && k < size_, k,
              {"the place in a Minibatch", fmt::format("from 0 to {}", size_ - 1), "Check the loop's count."}, place);
  Tracer& t = Tracer::at(place);
  if (t.takes_all_rows)
    t.fail(
        "vi::fit was given a Minibatch's row; it ends on all the rows, so it needs the whole sum. Use for_each or "
        "sum.");
  const Id rows = t.b.integer(rows_);
  const Id shuffled = t.b.make(Op::shuffle, {t.node(checked), rows, t.node(key_)});
  return t.wrap<Int>(t.b.make(Op::int_mod, {t.b.make(Op::int_add, {shuffled, t.node(shift_)}), rows}));
}

Real Minibatch::sum(const std::function<Real(Int)>& body, Place place) const {
  Tracer& t = Tracer::at(place);
  if (t.takes_all_rows) return montegrad::sum(rows_, body, place);
  const trace::Scoped scaled(t.cost_scale, t.cost_scale * scale());
  return montegrad::sum(size_, [&](Int k) { return scale() * body(row(k, place)); }, place);
}

}  // namespace montegrad
