// What the builder does to a node before it adds it: simplifying, sharing and hoisting.
#include "host/ir/builder.hpp"

#include <gtest/gtest.h>

#include "host/ir/print.hpp"

namespace {

namespace ir = montegrad::ir;
using ir::Id;
using ir::Op;

class Simplifier : public testing::Test {
 protected:
  Id input(int length, bool is_param = false) {
    const int number = ir::append(b.edit_symbols().inputs, {.length = length, .is_param = is_param});
    return b.make(Op::input, ir::Type::real, length, {}, ir::with::input(number));
  }
  Id random(int length = 1) { return b.make(Op::read, ir::Type::real, length, {zero}, ir::with::stream(streams_++)); }
  std::string printed(Id result) {
    b.make(Op::write, {result}, ir::with::stream(0));
    return "\n" + ir::print(b.graph());
  }

  ir::Builder b{std::make_shared<ir::Symbols>(), ir::Builder::Mode::optimise};
  Id zero = b.constant(0), one = b.constant(1);
  Id row = b.make(Op::sample_index, {});

 private:
  int streams_ = 0;
};

TEST_F(Simplifier, FoldsConstantsAndSharesEqualNodes) {
  EXPECT_EQ(b.mul(b.add(one, one), b.constant(3)), b.constant(6));
  const Id x = random();
  EXPECT_EQ(b.make(Op::exp, {x}), b.make(Op::exp, {x}));
  EXPECT_NE(b.make(Op::exp, {x}), b.make(Op::exp, {random()}));
  EXPECT_EQ(b.select(b.boolean(false), one, x), x);
}

TEST_F(Simplifier, AppliesIdentities) {
  const Id x = random(), y = random();
  for (const Id same : {b.add(zero, x), b.sub(x, zero), b.mul(x, one), b.neg(b.neg(x)), b.make(Op::pow, {x, one})})
    EXPECT_EQ(same, x);
  EXPECT_EQ(b.add(x, b.neg(y)), b.sub(x, y));
  EXPECT_EQ(b.make(Op::pow, {x, b.constant(2)}), b.mul(x, x));
  EXPECT_EQ(b.div(x, b.constant(4)), b.mul(x, b.constant(0.25)));
  EXPECT_EQ(b.make(Op::guarded_mul, {zero, x}), zero);
}

TEST_F(Simplifier, KeepsWhatANaNOrRoundingWouldChange) {
  const Id x = random();
  EXPECT_EQ(b[b.mul(zero, x)].op, Op::mul);
  EXPECT_EQ(b[b.sub(x, x)].op, Op::sub);
  EXPECT_EQ(b[b.div(x, b.constant(3))].op, Op::div);
}

TEST_F(Simplifier, LooksUpAFunctionOfASmallTable) {
  EXPECT_EQ(printed(b.make(Op::exp, {b.load(input(6), row, 2, 2)})), R"(
v0 = sample_index
v1[6] = input input=0
v2[6] = exp v1
v3[2] = load v2 v0 stride=2
write v3 stream=0
)");
}

TEST_F(Simplifier, ComputesAFunctionOfALargeParameterInTheSample) {
  EXPECT_EQ(printed(b.make(Op::exp, {b.load(input(5000, true), row, 1, 1)})), R"(
v0 = sample_index
v1[5000] = input input=0
v2 = load v1 v0 stride=1
v3 = exp v2
write v3 stream=0
)");
}

TEST_F(Simplifier, SeesThroughLoads) {
  const Id x = random(2), y = random(2);
  EXPECT_EQ(b.load(b.make(Op::concat, {x, y}), b.integer(1), 2, 2), y);
  EXPECT_EQ(printed(b.load(b.load(random(12), row, 4, 4), b.integer(3), 1, 1)), R"(
v0 = sample_index
v1[12] = read 0 stream=2
v2 = int_mul v0 4
v3 = int_add v2 3
v4 = load v1 v3 stride=1
write v4 stream=0
)");
}

TEST_F(Simplifier, WritesMostOfAnArrayOnce) {
  EXPECT_EQ(printed(b.make(Op::scatter_add, {b.zeros(5), b.integer(1), random(3)}, ir::with::stride(1))), R"(
v0[3] = read 0 stream=0
v1[5] = concat 0 v0 0
write v1 stream=0
)");
}

TEST_F(Simplifier, HoistsWhatALoopDoesNotChange) {
  const Id x = random();
  b.open_loop(3);
  const Id state = b.carry(one);
  b.set_next(state, b.mul(state, b.make(Op::exp, {x})));
  b.close_loop();
  EXPECT_EQ(printed(b.result(state)), R"(
v0 = read 0 stream=0
v1 = exp v0
v2 = loop over v3 < 3
  v4 = carried 1 v5
  v5 = mul v4 v1
v6 = result v4 v2
write v6 stream=0
)");
}

}  // namespace
