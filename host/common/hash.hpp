#pragma once

#include <string>
#include <string_view>

namespace montegrad {

/// 128 bits of XXH3, as 32 hexadecimal digits. It is the same on every machine.
std::string hash(std::string_view bytes);

}  // namespace montegrad
