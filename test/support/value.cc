#include "test/support/value.h"

#include <algorithm>
#include <bit>
#include <ostream>
#include <stdexcept>
#include <utility>

namespace shmtrace::test {

Value Value::of_bool(bool value) {
  Value made = of_unsigned(value ? 1 : 0);
  made.kind_ = Kind::kBool;
  return made;
}

Value Value::of_signed(int64_t value) {
  Value made = of_unsigned(uint64_t(value));
  made.negative_ = value < 0;
  return made;
}

Value Value::of_unsigned(uint64_t value) {
  Value made;
  made.kind_ = Kind::kInteger;
  made.bits_ = value;
  return made;
}

Value Value::of_float(double value) {
  Value made = of_unsigned(std::bit_cast<uint64_t>(value));
  made.kind_ = Kind::kFloat;
  return made;
}

Value Value::of_string(std::string value) {
  Value made;
  made.kind_ = Kind::kString;
  made.string_ = std::move(value);
  return made;
}

Value Value::of_array(std::vector<Value> items) {
  Value made;
  made.kind_ = Kind::kArray;
  made.items_ = std::move(items);
  return made;
}

Value Value::of_object(std::vector<std::string> keys, std::vector<Value> items) {
  Value made = of_array(std::move(items));
  made.kind_ = Kind::kObject;
  made.keys_ = std::move(keys);
  return made;
}

void Value::require(Kind kind, const char* name) const {
  if (kind_ != kind) throw std::runtime_error(text() + " is not " + name);
}

bool Value::boolean() const {
  require(Kind::kBool, "true or false");
  return bits_ != 0;
}

int64_t Value::integer() const {
  require(Kind::kInteger, "an integer");
  return int64_t(bits_);
}

uint64_t Value::unsigned_integer() const {
  if (negative_) throw std::runtime_error(text() + " is negative");
  return uint64_t(integer());
}

double Value::number() const {
  if (kind_ == Kind::kInteger) return negative_ ? double(int64_t(bits_)) : double(bits_);
  require(Kind::kFloat, "a number");
  return std::bit_cast<double>(bits_);
}

const std::string& Value::string() const {
  require(Kind::kString, "a string");
  return string_;
}

const std::vector<Value>& Value::items() const {
  if (kind_ != Kind::kObject) require(Kind::kArray, "an array or an object");
  return items_;
}

const std::vector<std::string>& Value::keys() const {
  require(Kind::kObject, "an object");
  return keys_;
}

Numbers Value::integers() const {
  Numbers numbers;
  for (const Value& item : items()) numbers.push_back(item.integer());
  return numbers;
}

bool Value::has(std::string_view key) const {
  return std::find(keys().begin(), keys().end(), key) != keys().end();
}

const Value& Value::operator[](std::string_view key) const {
  const auto found = std::find(keys().begin(), keys().end(), key);
  if (found == keys_.end()) throw std::runtime_error("there is no '" + std::string(key) + "' in " + text());
  return items_[size_t(found - keys_.begin())];
}

const Value& Value::at(size_t index) const {
  if (index >= size())
    throw std::runtime_error("there is no item " + std::to_string(index) + " in " + text());
  return items_[index];
}

std::string Value::text() const {
  if (kind_ == Kind::kNull) return "null";
  if (kind_ == Kind::kBool) return bits_ != 0 ? "true" : "false";
  if (kind_ == Kind::kInteger) return negative_ ? std::to_string(int64_t(bits_)) : std::to_string(bits_);
  if (kind_ == Kind::kFloat) return std::to_string(std::bit_cast<double>(bits_));
  if (kind_ == Kind::kString) return '"' + string_ + '"';
  const bool is_object = kind_ == Kind::kObject;
  std::string joined(1, is_object ? '{' : '[');
  for (size_t i = 0; i < items_.size(); ++i) {
    if (i > 0) joined += ", ";
    if (is_object) joined += keys_[i] + ": ";
    joined += items_[i].text();
  }
  return joined + (is_object ? '}' : ']');
}

std::ostream& operator<<(std::ostream& stream, const Value& value) { return stream << value.text(); }

}  // namespace shmtrace::test
