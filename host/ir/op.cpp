#include "host/ir/op.hpp"

#include <tuple>
#include <utility>

namespace montegrad::ir {
namespace {

template <Type T>
using Native = std::tuple_element_t<static_cast<int>(T), std::tuple<double, int, bool>>;

template <Type T, class F, std::size_t... K>
void apply(F f, int length, const Strided* x, double* out, std::index_sequence<K...> /*operands*/) {
  for (std::ptrdiff_t i = 0; i < length; ++i) out[i] = f(static_cast<Native<T>>(x[K].data[i * x[K].step])...);
}

}  // namespace

void evaluate(Op op, int length, const Strided* operands, double* out) {
  switch (op) {
#define MONTEGRAD_CASE(name, arity, operand, result, ...)                                                  \
  case Op::name:                                                                                           \
    return apply<Type::operand>([](auto... x) { return kernels::ops::name(x...); }, length, operands, out, \
                                std::make_index_sequence<arity>());
    MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_CASE)
    default:
      return apply<Type::real>([](double c, double a, double b) { return c != 0 ? a : b; }, length, operands, out,
                               std::make_index_sequence<3>());
  }
}

}  // namespace montegrad::ir
