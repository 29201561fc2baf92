// Operations on whole matrices, which are by rows.
#pragma once

#include "host/arrays/writer.hpp"

namespace montegrad::arrays {

View transposed(Writer& w, const View& matrix, Size rows, Size cols);
View factorised(Writer& w, const View& matrix, Size side);
View solved(Writer& w, const View& lower, const View& right, Size side, Size cols, bool is_transposed);

}  // namespace montegrad::arrays
