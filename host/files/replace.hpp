#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace montegrad::files {

using Write = std::function<void(std::string_view)>;

/// Makes `path` hold what `fill` writes. If anything fails, or the process dies, the old file is left whole.
void replace(const std::filesystem::path& path, const std::function<void(const Write&)>& fill);

}  // namespace montegrad::files
