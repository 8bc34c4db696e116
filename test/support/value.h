// A value read from JSON or from babeltrace2.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::test {

using Numbers = std::vector<int64_t>;

/// Asking for the wrong kind, or for a member or item that is missing, throws.
class Value {
 public:
  enum class Kind : uint8_t { kNull, kBool, kInteger, kFloat, kString, kArray, kObject };

  Value() = default;
  static Value of_bool(bool value);
  static Value of_signed(int64_t value);
  static Value of_unsigned(uint64_t value);
  static Value of_float(double value);
  static Value of_string(std::string value);
  static Value of_array(std::vector<Value> items);
  static Value of_object(std::vector<std::string> keys, std::vector<Value> items);

  Kind kind() const { return kind_; }

  bool boolean() const;
  int64_t integer() const;  ///< Values from 2^63 up wrap; unsigned_integer() has them.
  uint64_t unsigned_integer() const;
  double number() const;  ///< A float or an integer.
  const std::string& string() const;

  /// Of an array, or of an object in the order of keys().
  const std::vector<Value>& items() const;
  const std::vector<std::string>& keys() const;
  Numbers integers() const;
  size_t size() const { return items().size(); }
  bool has(std::string_view key) const;
  const Value& operator[](std::string_view key) const;
  const Value& at(size_t index) const;

  /// Like JSON, but with nothing escaped: `{a: [1, "x"]}`.
  std::string text() const;

 private:
  void require(Kind kind, const char* name) const;

  Kind kind_ = Kind::kNull;
  bool negative_ = false;
  uint64_t bits_ = 0;
  std::string string_;
  std::vector<std::string> keys_;
  std::vector<Value> items_;
};

std::ostream& operator<<(std::ostream& stream, const Value& value);

/// Both throw on anything but strict JSON in valid UTF-8.
Value parse_json(std::string_view text);
std::vector<Value> parse_json_lines(std::string_view text);

/// The rows that have `text` under `key`.
std::vector<Value> rows_with(const std::vector<Value>& rows, std::string_view key, std::string_view text);

}  // namespace shmtrace::test
