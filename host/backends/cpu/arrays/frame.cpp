#include "host/backends/cpu/arrays/frame.hpp"

namespace montegrad::cpu {

Address::Address(const arrays::View& view, const arrays::Buffers& buffers, const CellOf& cell_of) : first_(view.first) {
  using Home = arrays::Buffer::Home;
  using kernels::simd::Element;
  const auto start_of = [&](int number) {
    const arrays::Buffer& buffer = buffers[number];
    const Size offset = buffer.home == Home::argument ? buffer.place * buffer.element_bytes() : buffer.place;
    return Start{cell_of(number), static_cast<std::size_t>(buffer.home), offset, buffer.element_bytes()};
  };
  for (const arrays::View::Term& term : view.terms) terms_.emplace_back(start_of(term.buffer), term.stride);
  if (view.is_ramp()) return;
  buffer_ = start_of(view.buffer);
  const arrays::Buffer& buffer = buffers[view.buffer];
  is_padded_ = !buffer.is_the_callers();
  total_bytes = buffer.length * buffer.element_bytes();
  element = buffer.type == ir::Type::real ? (buffer.wide ? Element::float64 : Element::float32)
                                          : (buffer.wide ? Element::int64 : Element::int32);
}

}  // namespace montegrad::cpu
