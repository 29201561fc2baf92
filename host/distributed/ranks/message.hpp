#pragma once

#include <string>
#include <string_view>

#include "host/distributed/share_state.hpp"

namespace montegrad::ranks {

/// A share, without its inputs' values, for another rank. Ranks run one build on one kind of machine, so fields go as
/// their raw bytes.
std::string encode(const detail::ShareState& share);
detail::ShareState decode(std::string_view message);

}  // namespace montegrad::ranks
