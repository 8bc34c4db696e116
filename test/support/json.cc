// The harness's only use of nlohmann/json, which is slow to compile.
#include <nlohmann/json.hpp>

#include "test/support/text.h"
#include "test/support/value.h"

namespace shmtrace::test {
namespace {

using Json = nlohmann::ordered_json;

Value convert(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return Value::of_bool(json.get<bool>());
  if (json.is_number_unsigned()) return Value::of_unsigned(json.get<uint64_t>());
  if (json.is_number_integer()) return Value::of_signed(json.get<int64_t>());
  if (json.is_number_float()) return Value::of_float(json.get<double>());
  if (json.is_string()) return Value::of_string(json.get<std::string>());
  std::vector<std::string> keys;
  std::vector<Value> items;
  for (auto it = json.begin(); it != json.end(); ++it) {
    if (json.is_object()) keys.push_back(it.key());
    items.push_back(convert(*it));
  }
  if (json.is_array()) return Value::of_array(std::move(items));
  return Value::of_object(std::move(keys), std::move(items));
}

}  // namespace

Value parse_json(std::string_view text) {
  try {
    return convert(Json::parse(text));
  } catch (const Json::exception& error) {
    throw std::runtime_error(std::string(error.what()) + " in: " + std::string(text.substr(0, 1000)));
  }
}

std::vector<Value> parse_json_lines(std::string_view text) {
  std::vector<Value> rows;
  for (const std::string& line : split_lines(text)) rows.push_back(parse_json(line));
  return rows;
}

std::vector<Value> rows_with(const std::vector<Value>& rows, std::string_view key, std::string_view text) {
  std::vector<Value> found;
  for (const Value& row : rows) {
    if (row.has(key) && row[key].kind() == Value::Kind::kString && row[key].string() == text) {
      found.push_back(row);
    }
  }
  return found;
}

}  // namespace shmtrace::test
