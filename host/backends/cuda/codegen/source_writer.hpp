#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

namespace montegrad::cuda {

/// Lines of C++, indented by the blocks that are open.
class SourceWriter {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> pattern, Args&&... args) {
    text_.append(2 * depth_, ' ').append(fmt::format(pattern, std::forward<Args>(args)...)) += '\n';
  }
  template <class... Args>
  void open(fmt::format_string<Args...> pattern, Args&&... args) {
    line("{} {{", fmt::format(pattern, std::forward<Args>(args)...));
    ++depth_;
  }
  void close(const char* after = "") {
    --depth_;
    line("}}{}", after);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace montegrad::cuda
