#include "host/ir/verify.hpp"

#include <stdexcept>

#include "host/ir/operands.hpp"
#include "tests/support/graphs.hpp"

namespace {

namespace ir = mg::ir;

class Verify : public testing::Test {
 protected:
  static ir::Id id_of(const ir::Graph& graph, ir::Op op) {
    return static_cast<ir::Id>(std::ranges::find(graph.nodes, op, &ir::Node::op) - graph.nodes.begin());
  }
  ir::Id id_of(ir::Op op) const { return id_of(sound, op); }

  /// What `verify` says once the first node with this operation is changed.
  std::string complaint(ir::Op op, const std::function<void(ir::Node&)>& change) const {
    ir::Graph graph = sound;
    change(graph.nodes.at(id_of(op)));
    try {
      ir::verify(graph);
    } catch (const std::logic_error& error) {
      const std::string text = error.what();
      return text.substr(text.find("with ") + 5);
    }
    return "";
  }

  ir::Graph sound = support::trace_of([] {
    const Vector x = mg::standard_normal(3);
    const Vector y = matvec(mg::Matrix(2, 3, mg::standard_uniform(6)), x);
    return exp(mg::fold(4, dot(y, y), [&](Int, Real state) { return sin(state) + x[2]; }));
  });
};

TEST_F(Verify, PassesASoundGraph) {
  EXPECT_EQ(complaint(ir::Op::exp, [](ir::Node&) {}), "");
}

TEST_F(Verify, CountsOperands) {
  EXPECT_EQ(complaint(ir::Op::dot, [](ir::Node& n) { n.operands.pop_back(); }), "the wrong number of operands");
}

TEST_F(Verify, RefusesAnOperandThatIsLaterOrInsideALoop) {
  const std::string unseen = "an operand that it cannot see";
  EXPECT_EQ(complaint(ir::Op::dot, [&](ir::Node& n) { n.operands[0] = id_of(ir::Op::exp); }), unseen);
  EXPECT_EQ(complaint(ir::Op::exp, [&](ir::Node& n) { n.operands[0] = id_of(ir::Op::sin); }), unseen);
}

TEST_F(Verify, ChecksShapesTypesAndAttributes) {
  const std::string wrong = "the wrong shape or attribute";
  EXPECT_EQ(complaint(ir::Op::matvec, [](ir::Node& n) { n.length = 3; }), wrong);
  EXPECT_EQ(complaint(ir::Op::dot, [&](ir::Node& n) { n.operands[0] = id_of(ir::Op::noise); }), wrong);
  EXPECT_EQ(complaint(ir::Op::carried, [&](ir::Node& n) { n.operands[1] = id_of(ir::Op::noise); }), wrong);
  EXPECT_EQ(complaint(ir::Op::exp, [](ir::Node& n) { n.type = ir::Type::integer; }), wrong);
  EXPECT_EQ(complaint(ir::Op::load, [](ir::Node& n) { n.attribute = ir::with::stride(2); }), wrong);
  EXPECT_EQ(complaint(ir::Op::load, [](ir::Node& n) { n.attribute = ir::with::width(1); }), wrong);
  EXPECT_EQ(complaint(ir::Op::noise, [](ir::Node& n) { n.attribute = ir::with::site(9); }), wrong);
}

TEST(Node, IsReadOnlyAsWhatItIs) {
  const ir::Node load{.op = ir::Op::load, .attribute = ir::with::stride(4), .operands = {0, 1}};
  EXPECT_EQ(load.stride(), 4);
  EXPECT_THROW(load.width(), std::logic_error);
  EXPECT_THROW(load.as<ir::Density>(), std::logic_error);
  EXPECT_EQ((ir::Node{.op = ir::Op::attach, .operands = {5, 6, 7}}.as<ir::Attach>().slope), 7);
}

}  // namespace
