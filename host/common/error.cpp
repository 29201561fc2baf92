#include "montegrad/error.hpp"

#include <filesystem>

namespace montegrad {

std::string Place::text() const { return std::filesystem::path(file).filename().string() + ":" + std::to_string(line); }

}  // namespace montegrad
