#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

#include "tests/simulator/ptx/module.hpp"

namespace ptxsim {

/// Reads PTX as words, strings and single marks. The token after the last is empty.
class Tokens {
 public:
  explicit Tokens(const Module& module) : module_(module), rest_(module.text) { next(); }

  const std::string& peek() const { return token_; }
  /// Of the token last taken.
  u32 line() const { return taken_line_; }

  std::string next() {
    taken_line_ = line_;
    skip_blanks();
    std::size_t length = rest_.empty() ? 0 : 1;
    if (rest_.starts_with('"')) {
      length = rest_.find('"', 1) + 1;
    } else if (length != 0 && is_word(rest_[0])) {
      // Directives may touch, as in .reg.b32.
      while (length < rest_.size() && is_word(rest_[length]) && !(rest_[0] == '.' && rest_[length] == '.')) ++length;
    }
    std::string taken = std::move(token_);
    token_ = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    next();
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) unsupported();
  }

  bool at_number() const { return token_ == "-" || std::isdigit(token_[0]) != 0; }
  /// An integer, or the bits of a float written as 0f... or 0d...
  u64 number() {
    if (accept("-")) return -number();
    const std::string word = next();
    const bool is_float = word.size() > 2 && std::string_view("fFdD").find(word[1]) != std::string_view::npos;
    char* end = nullptr;
    const u64 value = std::strtoull(word.c_str() + (is_float ? 2 : 0), &end, is_float ? 16 : 0);
    if (*end != '\0' && *end != 'U') unsupported();
    return value;
  }

  [[noreturn]] void unsupported() const {
    fail("unsupported PTX at line " + std::to_string(line()) + ": " + module_.source_line(line()));
  }

 private:
  static bool is_word(char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '$' || c == '%'; }

  void skip_blanks() {
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (std::isspace(rest_[0]) != 0) {
        line_ += rest_[0] == '\n' ? 1 : 0;
        rest_.remove_prefix(1);
      } else {
        return;
      }
    }
  }

  const Module& module_;
  std::string_view rest_;
  std::string token_;
  u32 line_ = 1, taken_line_ = 1;
};

}  // namespace ptxsim
