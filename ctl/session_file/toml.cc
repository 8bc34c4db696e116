// Parses and quotes with toml++.
#include "ctl/session_file/toml.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace shmtrace::ctl {
namespace {

// The parser limits the depth.
TomlValue copy_of(const toml::node& node, std::string_view key) {
  using enum TomlValue::Kind;
  TomlValue value{kOther, node.source().begin.line, std::string(key), {}, {}};
  if (const auto* text = node.as_string()) {
    value.kind = kString;
    value.text = text->get();
  } else if (const auto* integer = node.as_integer()) {
    value.kind = kInteger;
    value.text = std::to_string(integer->get());
  } else if (const auto* boolean = node.as_boolean()) {
    value.kind = kBoolean;
    value.text = boolean->get() ? "true" : "false";
  } else if (const auto* array = node.as_array()) {
    value.kind = kArray;
    for (const toml::node& item : *array) value.items.push_back(copy_of(item, {}));
  } else if (const auto* table = node.as_table()) {
    value.kind = kTable;
    for (const auto& [name, item] : *table) value.items.push_back(copy_of(item, name.str()));
    std::ranges::sort(value.items, {}, &TomlValue::line);
  }
  return value;
}

}  // namespace

TomlValue parse_toml(std::string_view text, const std::string& name) try {
  return copy_of(toml::parse(text), {});
} catch (const toml::parse_error& error) {
  throw std::invalid_argument(name + ":" + std::to_string(error.source().begin.line) +
                              ": this is not TOML in UTF-8: " + std::string(error.description()));
}

std::optional<std::string> toml_string(const std::string& text) try {
  // Single quotes spare a filter or a command its backslashes.
  const bool has_escapes = text.find_first_of("\"\\") != std::string::npos;
  const toml::value<std::string> value(text);
  std::ostringstream out;
  out << toml::toml_formatter(
      value, toml::format_flags::allow_unicode_strings |
                 (has_escapes ? toml::format_flags::allow_literal_strings : toml::format_flags::none));
  const bool reads_back = parse_toml("key = " + out.str(), "").items.at(0).text == text;
  return reads_back ? std::optional(out.str()) : std::nullopt;
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

}  // namespace shmtrace::ctl
