// A facade over toml++, which is too slow to compile more than once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::ctl {

struct TomlValue {
  enum class Kind : uint8_t { kString, kInteger, kBoolean, kArray, kTable, kOther };

  Kind kind = Kind::kOther;
  uint32_t line = 0;
  std::string key;               ///< Empty in an array.
  std::string text;              ///< A string's value, an integer in decimal, or "true" or "false".
  std::vector<TomlValue> items;  ///< In the order of the file.
};

/// Throws std::invalid_argument, with a message that starts with "NAME:LINE: ".
TomlValue parse_toml(std::string_view text, const std::string& name);

/// The text in quotes. Nothing if it is not UTF-8, which is all that TOML can hold.
std::optional<std::string> toml_string(const std::string& text);

}  // namespace shmtrace::ctl
