// Builds one row of JSON Lines:
//
//   std::string out;
//   JsonLine(out).add("pid", 42).add("name", name).add("enabled", true).end();
#pragma once

#include <cmath>
#include <concepts>
#include <string>
#include <string_view>

#include "base/escape.h"
#include "base/number.h"

namespace shmtrace::base {

/// A bool, a number or text. JSON has no NaN or infinity, so those become strings.
template <typename T>
void append_json(std::string& out, const T& value) {
  if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::integral<T>) {
    append_number(out, value);
  } else if constexpr (std::floating_point<T>) {
    if (std::isfinite(value)) {
      append_number(out, value);
    } else if (std::isnan(value)) {
      out += "\"NaN\"";
    } else {
      out += value < 0 ? "\"-Infinity\"" : "\"Infinity\"";
    }
  } else {
    append_json_string(out, value);
  }
}

/// `append_item(item)` appends one to `out`.
template <typename Items, typename AppendItem>
void append_json_array(std::string& out, const Items& items, AppendItem append_item) {
  out += '[';
  for (const auto& item : items) {
    if (out.back() != '[') out += ',';
    append_item(item);
  }
  out += ']';
}

class JsonLine {
 public:
  /// Appends to `out`.
  explicit JsonLine(std::string& out) : out_(out) { out_ += '{'; }

  template <typename T>
  JsonLine& add(std::string_view name, const T& value) {
    append_json(key(name), value);
    return *this;
  }

  /// An array of objects. `fill(object, item)` adds the members of one.
  template <typename Items, typename Fill>
  JsonLine& add_objects(std::string_view name, const Items& items, Fill fill) {
    append_json_array(key(name), items, [&](const auto& item) {
      JsonLine object(out_);
      fill(object, item);
      object.close();
    });
    return *this;
  }

  /// Starts a member. The caller appends its value to the result.
  std::string& key(std::string_view name) {
    if (out_.back() != '{') out_ += ',';
    append_json_string(out_, name);
    return out_ += ':';
  }

  /// Members go into a nested object until close().
  JsonLine& open(std::string_view name) {
    key(name) += '{';
    return *this;
  }
  JsonLine& close() {
    out_ += '}';
    return *this;
  }

  /// Ends the row, with a newline.
  void end() { close().out_ += '\n'; }

 private:
  std::string& out_;
};

}  // namespace shmtrace::base
