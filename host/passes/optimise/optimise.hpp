// The passes that change only speed and rounding.
#pragma once

#include "host/ir/graph.hpp"

namespace montegrad::passes {

/// Turns a sum over the elements of `matvec(x, w)`, for long data x, into a loop over its rows.
ir::Graph roll_rows(ir::Graph graph);

/// Turns a loop over `dot(x[i], w)` into one over blocks of rows, so that it runs as small matrix products.
ir::Graph block_row_loops(const ir::Graph& graph);

/// Moves what the steps of a recurrence add to the totals into a loop of its own, whose steps are independent.
ir::Graph split_recurrences(ir::Graph graph);

/// Sums what a loop's steps add to a total in each sample, and adds that once, which saves sums across samples.
ir::Graph carry_totals(ir::Graph graph);

/// Joins a product to the sum or accumulation that is its only use.
ir::Graph fuse_products(const ir::Graph& graph);

/// Makes the accuracy of a sum in a sample independent of its length. No Rewriter may follow it.
ir::Graph split_long_sums(ir::Graph graph);

/// Reorders the nodes so that cheap ones come in long runs, which the CPU fuses. It changes no bit.
ir::Graph gather_cheap_work(ir::Graph graph);

/// Replaces `transpose`, `cholesky` and `solve` by loops, where the matrix's side is less than `least_whole`.
ir::Graph expand_matrices(const ir::Graph& graph, int least_whole);
/// The side of the largest that any of those takes, or 0.
int largest_matrix(const ir::Graph& graph);

}  // namespace montegrad::passes
